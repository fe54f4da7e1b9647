// RUN: xdsl-opt %s -p 'model-select-outputs{names=hidden,y},model-prepare' | filecheck %s
// RUN: not xdsl-opt %s -p 'model-select-outputs{names=hiden}' 2>&1 | filecheck %s --check-prefix=UNKNOWN

// The inner layer comes in the layout of its file, with its quantisation.
// CHECK-LABEL: func.func @main
// CHECK-SAME:    -> (tensor<6xi8> {tenfold.name = "hidden", tenfold.scale = 5.000000e-01 : f32, tenfold.zero_point = 3 : i64}, tensor<2x3xi8> {tenfold.name = "y"})
// CHECK:         %[[MOVED:.*]] = nn.transpose "h.transposed"(%h)
// CHECK-NEXT:    %[[FLAT:.*]] = nn.reshape "h.reshaped"(%[[MOVED]])
// CHECK:         func.return %[[FLAT]], %y
// UNKNOWN: the model has no layer 'hiden'; did you mean 'hidden'?
func.func @main(%x: tensor<2x3xi8>) -> tensor<2x3xi8> {
  %h = nn.transpose "h"(%x) {order = array<i64: 1, 0>, tenfold.layer = "hidden", tenfold.scale = 0.5 : f32, tenfold.zero_point = 3, tenfold.file_order = array<i64: 1, 0>, tenfold.file_shape = array<i64: 6>} : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %y = nn.transpose "y"(%h) {order = array<i64: 1, 0>, tenfold.layer = "y"} : (tensor<3x2xi8>) -> tensor<2x3xi8>
  func.return %y : tensor<2x3xi8>
}
