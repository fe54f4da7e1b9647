// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

func.func @tensors(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %f: tensor<2x4xf32>, %image: tensor<1x2x3x3xi8>) {
  // CHECK: qnn.fixed_point_multiply "y"(%x) {{.*}}shift = -2{{.*}} -> tensor<2x4xi32>
  %y0 = qnn.fixed_point_multiply "y"(%x) {multiplier = 1288490189 : i64, shift = -2 : i64} : (tensor<2x4xi32>) -> tensor<2x4xi32>
  // CHECK: qnn.fixed_point_multiply_per_axis "y"(%x, %x, %x) {{.*}}array<i64: 0, 1>{{.*}} -> tensor<2x4xi32>
  %y1 = qnn.fixed_point_multiply_per_axis "y"(%x, %x, %x) {axes = array<i64: 0, 1>} : (tensor<2x4xi32>, tensor<2x4xi32>, tensor<2x4xi32>) -> tensor<2x4xi32>
  // CHECK: qnn.requantize "y"(%x) {{.*}}0.1234567890123{{.*}} -> tensor<2x4xi8>
  %y2 = qnn.requantize "y"(%x) {input_scale = dense<0.1234567890123> : tensor<f64>, input_zero_point = dense<[1, 2]> : tensor<2xi32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>, axis = 0, rounding = "TFLITE_DOUBLE"} : (tensor<2x4xi32>) -> tensor<2x4xi8>
  // CHECK: qnn.quantize "y"(%f) {{.*}}output_scale{{.*}} -> tensor<2x4xi8>
  %y3 = qnn.quantize "y"(%f) {output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xf32>) -> tensor<2x4xi8>
  // CHECK: qnn.dequantize "y"(%q) {{.*}}input_scale{{.*}} -> tensor<2x4xf32>
  %y4 = qnn.dequantize "y"(%q) {input_scale = dense<5.000000e-01> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>) -> tensor<2x4xf32>
  // CHECK: qnn.add "y"(%q, %q) {{.*}}rhs_scale{{.*}} -> tensor<2x4xi8>
  %y5 = qnn.add "y"(%q, %q) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi8>
  // CHECK: qnn.subtract "y"(%q, %q) {{.*}}rhs_scale{{.*}} -> tensor<2x4xi8>
  %y6 = qnn.subtract "y"(%q, %q) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi8>
  // CHECK: qnn.mul "y"(%q, %q) {{.*}}rhs_scale{{.*}} -> tensor<2x4xi8>
  %y7 = qnn.mul "y"(%q, %q) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi8>
  // CHECK: qnn.concatenate "y"(%q, %q) {{.*}}axis = 0{{.*}} -> tensor<4x4xi8>
  %y8 = qnn.concatenate "y"(%q, %q) {input_scales = dense<[0.5, 0.25]> : tensor<2xf32>, input_zero_points = dense<0> : tensor<2xi32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>, axis = 0} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<4x4xi8>
  // CHECK: qnn.dense "y"(%q, %q) {{.*}}kernel_zero_point{{.*}} -> tensor<2x2xi32>
  %y9 = qnn.dense "y"(%q, %q) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x2xi32>
  // CHECK: qnn.conv2d "y"(%image, %image) {{.*}}array<i64: 1, 1, 1, 1>{{.*}} -> tensor<1x1x3x3xi32>
  %y10 = qnn.conv2d "y"(%image, %image) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x3x3xi8>, tensor<1x2x3x3xi8>) -> tensor<1x1x3x3xi32>
  func.return
}

func.func @lanes(%a: i32, %v: vector<8xi32>) {
  // CHECK: qnn.rescale "away" %a, %a, %a {shifts = array<i64: 33, 40>} : (i32, i32, i32) -> i32
  %0 = qnn.rescale "away" %a, %a, %a {shifts = array<i64: 33, 40>} : (i32, i32, i32) -> i32
  // CHECK: qnn.saturate %v {{.*}} -> vector<8xi8>
  %1 = qnn.saturate %v {offset = 3, low = 0, high = 255} : (vector<8xi32>) -> vector<8xi8>
  // CHECK: qnn.dot "u8s8" %a, %a : (i32, i32) -> i32
  %2 = qnn.dot "u8s8" %a, %a : (i32, i32) -> i32
  func.return
}

func.func @tflite(%h: tensor<2x4xi16>, %q: tensor<2x4xi8>, %x: tensor<2x4xi32>) {
  // CHECK: qnn.interpolate "y"(%h) {{.*}}tensor<513xi16>{{.*}} -> tensor<2x4xi16>
  %y0 = qnn.interpolate "y"(%h) {table = dense<7> : tensor<513xi16>} : (tensor<2x4xi16>) -> tensor<2x4xi16>
  // CHECK: qnn.sigmoid "y"(%h) {{.*}}"tanh"{{.*}} -> tensor<2x4xi16>
  %y1 = qnn.sigmoid "y"(%h) {function = "tanh", multiplier = 20000, shift = 9} : (tensor<2x4xi16>) -> tensor<2x4xi16>
  // CHECK: qnn.log_softmax "y"(%q) {{.*}}array<i64: 1>{{.*}} -> tensor<2x4xi8>
  %y2 = qnn.log_softmax "y"(%q) {input_scale = dense<5.000000e-01> : tensor<f32>, axes = array<i64: 1>} : (tensor<2x4xi8>) -> tensor<2x4xi8>
  // CHECK: qnn.reduce_prod "y"(%x) {{.*}}shift = 20{{.*}} -> tensor<2xi32>
  %y3 = qnn.reduce_prod "y"(%x) {multiplier = 16384, shift = 20} : (tensor<2x4xi32>) -> tensor<2xi32>
  func.return
}
