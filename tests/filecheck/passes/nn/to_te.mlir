// RUN: xdsl-opt %s --split-input-file -p nn-to-te | filecheck %s

// The last compute takes the op's name, axes, marks and schedule. The padding is a stage.
// CHECK-LABEL: @conv
// CHECK:       te.compute "y.padded"
// CHECK:       %y = te.compute "y" (%n, %c, %h, %w{{.*}}tenfold.layer = "layer"
// CHECK:         te.reduce
// CHECK:       sched.vectorize %y
func.func @conv(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>, %b: tensor<3xf32>) -> tensor<1x3x4x4xf32> {
  %y = nn.conv "y"(%x, %w, %b) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>, tenfold.layer = "layer"} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>, tensor<3xf32>) -> tensor<1x3x4x4xf32>
  %inner = sched.axis %y index = 3
  sched.vectorize %y(%inner)
  func.return %y : tensor<1x3x4x4xf32>
}

// -----

// A small window of floats is added in order, with no loop and no fused multiply-add.
// CHECK-LABEL: @average
// CHECK:       te.compute "y.sum"
// CHECK-NOT:   te.reduce
// CHECK-COUNT-3: arith.addf
// CHECK:       te.compute "y"
// CHECK-NOT:   fastmath
// CHECK:       func.return
func.func @average(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32> {
  %y = nn.pool "y"(%x) {kind = "average", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
  func.return %y : tensor<1x2x2x2xf32>
}

// -----

// Softmax subtracts the greatest element, and adds into 16 partial sums in binary64.
// CHECK-LABEL: @softmax
// CHECK:       te.compute "y.max"
// CHECK:       te.compute "y.exp"
// CHECK:       te.compute "y.partial" {{.*}} : tensor<2x16xf64>
// CHECK:       te.compute "y.share" {{.*}} : tensor<2x1xf32>
// CHECK:       te.compute "y" (
func.func @softmax(%m: tensor<2x40xf32>) -> tensor<2x40xf32> {
  %y = nn.softmax "y"(%m) {axes = array<i64: 1>} : (tensor<2x40xf32>) -> tensor<2x40xf32>
  func.return %y : tensor<2x40xf32>
}

// -----

// An axis that a reshape keeps needs no division.
// CHECK-LABEL: @reshape
// CHECK:       te.compute "y" (%i0, %i1, %i2)
// CHECK:         te.read %x[%{{.*}}, %i1, %{{.*}}, %{{.*}}]
func.func @reshape(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x16xf32> {
  %y = nn.reshape "y"(%x) {shape = array<i64: 1, 2, 16>} : (tensor<1x2x4x4xf32>) -> tensor<1x2x16xf32>
  func.return %y : tensor<1x2x16xf32>
}
