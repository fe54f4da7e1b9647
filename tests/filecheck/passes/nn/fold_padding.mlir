// RUN: xdsl-opt %s --split-input-file -p nn-fold-padding | filecheck %s

// CHECK-LABEL: @zeros
// CHECK-NOT:     nn.pad
// CHECK:         nn.conv "y"(%x, %w) {{.*}}padding = array<i64: 3, 1, 1, 2>
func.func @zeros(%x: tensor<1x4x4x2xf32>, %w: tensor<3x3x2x5xf32>) -> tensor<1x6x5x5xf32> {
  %fill = te.constant "fill" dense<0.0> : tensor<f32>
  %p = nn.pad "p"(%x, %fill) {before = array<i64: 0, 2, 0, 0>, after = array<i64: 0, 0, 1, 0>} : (tensor<1x4x4x2xf32>, tensor<f32>) -> tensor<1x6x5x2xf32>
  %y = nn.conv "y"(%p, %w) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x6x5x2xf32>, tensor<3x3x2x5xf32>) -> tensor<1x6x5x5xf32>
  func.return %y : tensor<1x6x5x5xf32>
}

// -----

// A max pool pads with the least value, so zeros stay a stage of their own.
// CHECK-LABEL: @pool
// CHECK:         nn.pad
// CHECK:         nn.pool "y"(%p)
func.func @pool(%x: tensor<1x4x3x2xf32>) -> tensor<1x2x2x2xf32> {
  %fill = te.constant "fill" dense<0.0> : tensor<f32>
  %p = nn.pad "p"(%x, %fill) {before = array<i64: 0, 0, 0, 0>, after = array<i64: 0, 0, 1, 0>} : (tensor<1x4x3x2xf32>, tensor<f32>) -> tensor<1x4x4x2xf32>
  %y = nn.pool "y"(%p) {kind = "max", axes = array<i64: 1, 2>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32>
  func.return %y : tensor<1x2x2x2xf32>
}
