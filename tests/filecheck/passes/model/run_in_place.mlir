// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-outline-layers,nn-to-te,model-run-in-place | filecheck %s

// Only "b" reads a dying tensor element by element.
// CHECK:       func.call @main_a(%x) :
// CHECK-NEXT:  func.call @main_b(%a) {tenfold.in_place = 0 : i64}
// CHECK-NEXT:  func.call @main_c(%b) :
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %a = nn.softmax "a"(%x) {axes = array<i64: 1>} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %b = nn.elementwise "b"(%e = %a) : tensor<4x4xf32> {
    %square = arith.mulf %e, %e : f32
    te.yield %square : f32
  }
  %c = nn.transpose "c"(%b) {order = array<i64: 1, 0>} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = nn.softmax "y"(%c) {axes = array<i64: 1>} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
