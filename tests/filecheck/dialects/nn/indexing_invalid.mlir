// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: shape must be 1 int32 numbers
func.func @f() {
  %y = nn.iota "y"() {shape = array<i64: 2, 2>} : () -> tensor<2x2xi64>
  func.return
}

// -----

// CHECK: an empty axis has nothing to repeat
func.func @f(%x: tensor<0xf32>) {
  %y = nn.extend "y"(%x) {mode = "edge", before = array<i64: 1>, after = array<i64: 0>} : (tensor<0xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: a row of indices has 3 coordinates, and the data has 2 axes for them
func.func @f(%x: tensor<8x4xf32>, %i: tensor<3xi64>) {
  %y = nn.gather_nd "y"(%x, %i) : (tensor<8x4xf32>, tensor<3xi64>) -> tensor<f32>
  func.return
}

// -----

// CHECK: must share their first 1 axes
func.func @f(%x: tensor<8x4xf32>, %i: tensor<3x1xi64>) {
  %y = nn.gather_nd "y"(%x, %i) {batch_dims = 1} : (tensor<8x4xf32>, tensor<3x1xi64>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: the updates have the shape [8, 4], and must have [3, 4]
func.func @f(%x: tensor<8x4xf32>, %i: tensor<3x1xi64>) {
  %y = nn.scatter_nd "y"(%x, %i, %x) : (tensor<8x4xf32>, tensor<3x1xi64>, tensor<8x4xf32>) -> tensor<8x4xf32>
  func.return
}

// -----

// CHECK: updates of shape [8, 4] do not fit
func.func @f(%x: tensor<8x4xf32>, %i: tensor<i64>, %u: tensor<3x4xf32>) {
  %y = nn.scatter_along "y"(%u, %i, %x) {axis = 1} : (tensor<3x4xf32>, tensor<i64>, tensor<8x4xf32>) -> tensor<3x4xf32>
  func.return
}
