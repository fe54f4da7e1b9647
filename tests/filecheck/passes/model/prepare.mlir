// RUN: xdsl-opt %s -p model-prepare | filecheck %s

// "unused" goes, with its schedule, and the model is the only public function.
// CHECK:       func.func private @helper
// CHECK-LABEL: func.func @main
// CHECK-NOT:     unused
// CHECK:         %y = nn.transpose "y"
// CHECK-NOT:     sched.unroll
// CHECK:         sched.vectorize %y
func.func @helper() {
  func.return
}
func.func @main(%x: tensor<4xi8>) -> tensor<4xi8> {
  %unused = nn.transpose "unused"(%x) {order = array<i64: 0>} : (tensor<4xi8>) -> tensor<4xi8>
  %y = nn.transpose "y"(%x) {order = array<i64: 0>} : (tensor<4xi8>) -> tensor<4xi8>
  %u = sched.axis %unused index = 0
  sched.unroll %unused(%u)
  %lane = sched.axis %y index = 0
  sched.vectorize %y(%lane)
  func.return %y : tensor<4xi8>
}
