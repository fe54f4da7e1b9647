// RUN: xdsl-opt %s --split-input-file -p model-name-layers,model-form-layers,model-fuse-layers | filecheck %s

// The transpose joins the float product that reads it, and that joins the softmax.
// CHECK-LABEL: @floats
// CHECK-NEXT:    nn.layer "y"
// CHECK-NEXT:      nn.transpose "turned"
// CHECK-NEXT:      nn.matmul "product"
// CHECK-NEXT:      nn.softmax "y"
func.func @floats(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %turned = nn.transpose "turned"(%x) {order = array<i64: 1, 0>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %product = nn.matmul "product"(%turned, %x) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = nn.softmax "y"(%product) {axes = array<i64: 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// -----

// A quantised product stages its own input, so the reshape before it stays alone, to be a view.
// CHECK-LABEL: @bytes
// CHECK-NEXT:    nn.layer "turned"
// CHECK:         nn.layer "flat"
// CHECK:         nn.layer "y"
func.func @bytes(%x: tensor<2x2xi8>, %w: tensor<3x4xi8>) -> tensor<1x3xi32> {
  %turned = nn.transpose "turned"(%x) {order = array<i64: 1, 0>} : (tensor<2x2xi8>) -> tensor<2x2xi8>
  %flat = nn.reshape "flat"(%turned) {shape = array<i64: 1, 4>} : (tensor<2x2xi8>) -> tensor<1x4xi8>
  %y = qnn.dense "y"(%flat, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x4xi8>, tensor<3x4xi8>) -> tensor<1x3xi32>
  func.return %y : tensor<1x3xi32>
}
