// RUN: xdsl-opt %s -p model-outline-layers,model-split-layers | filecheck %s

// "a" is inlined, so it stays with its reader. "b" is stored whole, so a call ends there.
// CHECK-LABEL: func.func private @main_b(
// CHECK-NEXT:    nn.transpose "a"
// CHECK-NEXT:    nn.transpose "b"
// CHECK-NEXT:    sched.compute_inline
// CHECK-LABEL: func.func private @main_c(
// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    %[[B:.*]] = func.call @main_b(%x)
// CHECK-NEXT:    func.call @main_c(%[[B]])
func.func @main(%x: tensor<2x3xi8>) -> tensor<3x2xi8> {
  %y = nn.layer "c"(%in = %x) : tensor<3x2xi8> {
    %a = nn.transpose "a"(%in) {order = array<i64: 1, 0>, tenfold.layer = "a"} : (tensor<2x3xi8>) -> tensor<3x2xi8>
    %b = nn.transpose "b"(%a) {order = array<i64: 1, 0>, tenfold.layer = "b"} : (tensor<3x2xi8>) -> tensor<2x3xi8>
    %c = nn.transpose "c"(%b) {order = array<i64: 1, 0>, tenfold.layer = "c"} : (tensor<2x3xi8>) -> tensor<3x2xi8>
    sched.compute_inline %a
    te.yield %c : tensor<3x2xi8>
  }
  func.return %y : tensor<3x2xi8>
}
