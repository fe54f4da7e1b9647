// RUN: xdsl-opt %s -p nn-find-softmax | filecheck %s

builtin.module attributes {tenfold.match = "onnxruntime"} {
  // Both ends share their first steps, and none of those is left.
  // CHECK-LABEL: @both
  // CHECK-NEXT:  nn.softmax "y"(%x) {axes = array<i64: 1>}
  // CHECK-NEXT:  nn.log_softmax "z"(%x) {axes = array<i64: 1>}
  // CHECK-NEXT:  func.return
  func.func @both(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
    %top = nn.reduce "top"(%x) {kind = "max", axes = array<i64: 1>, keep_axes = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %shifted = nn.elementwise "shifted"(%a = %x, %b = %top) : tensor<2x3xf32> {
      %0 = arith.subf %a, %b : f32
      te.yield %0 : f32
    }
    %powers = nn.elementwise "powers"(%a = %shifted) : tensor<2x3xf32> {
      %0 = math.exp %a : f32
      te.yield %0 : f32
    }
    %total = nn.reduce "total"(%powers) {kind = "sum", axes = array<i64: 1>, keep_axes = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %y = nn.elementwise "y"(%a = %powers, %b = %total) : tensor<2x3xf32> {
      %0 = arith.divf %a, %b : f32
      te.yield %0 : f32
    }
    %log = nn.elementwise "log"(%a = %total) : tensor<2x1xf32> {
      %0 = math.log %a : f32
      te.yield %0 : f32
    }
    %z = nn.elementwise "z"(%a = %shifted, %b = %log) : tensor<2x3xf32> {
      %0 = arith.subf %a, %b : f32
      te.yield %0 : f32
    }
    func.return %y, %z : tensor<2x3xf32>, tensor<2x3xf32>
  }

  // The sum runs along another axis than the maximum.
  // CHECK-LABEL: @other_axis
  // CHECK-NOT:   nn.softmax
  func.func @other_axis(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %top = nn.reduce "top"(%x) {kind = "max", axes = array<i64: 1>, keep_axes = true} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %shifted = nn.elementwise "shifted"(%a = %x, %b = %top) : tensor<2x3xf32> {
      %0 = arith.subf %a, %b : f32
      te.yield %0 : f32
    }
    %powers = nn.elementwise "powers"(%a = %shifted) : tensor<2x3xf32> {
      %0 = math.exp %a : f32
      te.yield %0 : f32
    }
    %total = nn.reduce "total"(%powers) {kind = "sum", axes = array<i64: 0>, keep_axes = true} : (tensor<2x3xf32>) -> tensor<1x3xf32>
    %y = nn.elementwise "y"(%a = %powers, %b = %total) : tensor<2x3xf32> {
      %0 = arith.divf %a, %b : f32
      te.yield %0 : f32
    }
    func.return %y : tensor<2x3xf32>
  }
}
