// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: data must be int32, not int8
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.fixed_point_multiply "y"(%q) {multiplier = 1, shift = 0} : (tensor<2x4xi8>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: the result must be a tensor<2x4xi32>
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.fixed_point_multiply "y"(%x) {multiplier = 1, shift = 0} : (tensor<2x4xi32>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: expected 3 or 4 tensor(s)
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.fixed_point_multiply_per_axis "y"(%x) {axes = array<i64: 0>} : (tensor<2x4xi32>) -> tensor<2x4xi32>
  func.return
}

// -----

// CHECK: clip must be
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.requantize "y"(%x) {input_scale = dense<5.000000e-01> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>, clip = array<i64: 0, 200>} : (tensor<2x4xi32>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: data must be float32
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.quantize "y"(%x) {output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi32>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: out_dtype must be float32 or float16
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.dequantize "y"(%q) {input_scale = dense<5.000000e-01> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: rhs, like lhs, must be int8
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.add "y"(%q, %x) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi32>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: the weights need 4 constant extents
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.conv2d "y"(%q, %q) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi32>
  func.return
}

// -----

// CHECK: the rounding must be
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.rescale "even" %a, %a, %a : (i32, i32, i32) -> i32
  func.return
}

// -----

// CHECK: must be a range of 8-bit integers
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.saturate %a {offset = 0, low = -1, high = 200} : (i32) -> i8
  func.return
}

// -----

// CHECK: the packing must be
func.func @f(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %a: i32) {
  %y = qnn.dot "u8u8" %a, %a : (i32, i32) -> i32
  func.return
}

// -----

// CHECK: the table has shape [512], not [513]
func.func @f(%h: tensor<4xi16>) {
  %y = qnn.interpolate "y"(%h) {table = dense<7> : tensor<512xi16>} : (tensor<4xi16>) -> tensor<4xi16>
  func.return
}

// -----

// CHECK: function must be logistic or tanh, not erf
func.func @f(%h: tensor<4xi16>) {
  %y = qnn.sigmoid "y"(%h) {function = "erf"} : (tensor<4xi16>) -> tensor<4xi16>
  func.return
}

// -----

// CHECK: data must be int8 or uint8, not int16
func.func @f(%h: tensor<4xi16>) {
  %y = qnn.log_softmax "y"(%h) {input_scale = dense<5.000000e-01> : tensor<f32>, axes = array<i64: 0>} : (tensor<4xi16>) -> tensor<4xi16>
  func.return
}

// -----

// CHECK: shift must be from 1 to 62
func.func @f(%x: tensor<4xi32>) {
  %y = qnn.reduce_prod "y"(%x) {multiplier = 1, shift = 0} : (tensor<4xi32>) -> tensor<i32>
  func.return
}
