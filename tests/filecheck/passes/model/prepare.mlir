// RUN: xdsl-opt %s -p model-prepare | filecheck %s

// "unused" goes, with its schedule. The layer's stage takes the layer's name, which no other keeps.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    tenfold.layers = ["layer"]
// CHECK:         te.compute "layer.part"
// CHECK-NOT:     unused
// CHECK:         %b = te.compute "layer"
// CHECK-NOT:     sched.unroll
// CHECK:         sched.vectorize %b
func.func @main(%x: tensor<4xi8>) -> tensor<4xi8> {
  %a = te.compute "layer" (%i) : tensor<4xi8> {
    %v = te.read %x[%i] : tensor<4xi8>
    te.yield %v : i8
  }
  %unused = te.compute "unused" (%i) {tenfold.layer = "unused"} : tensor<4xi8> {
    %v = te.read %a[%i] : tensor<4xi8>
    te.yield %v : i8
  }
  %b = te.compute "b" (%i) {tenfold.layer = "layer"} : tensor<4xi8> {
    %v = te.read %a[%i] : tensor<4xi8>
    te.yield %v : i8
  }
  %u = sched.axis %unused index = 0
  sched.unroll %unused(%u)
  %lane = sched.axis %b index = 0
  sched.vectorize %b(%lane)
  func.return %b : tensor<4xi8>
}
