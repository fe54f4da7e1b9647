// tenfold IR, version 1
builtin.module {
  func.func @tensors(%x: tensor<2x4xi32>, %q: tensor<2x4xi8>, %f: tensor<2x4xf32>, %image: tensor<1x2x3x3xi8>) {
    %y0 = qnn.fixed_point_multiply "y"(%x) {multiplier = 1288490189 : i64, shift = -2 : i64} : (tensor<2x4xi32>) -> tensor<2x4xi32>
    %y1 = qnn.fixed_point_multiply_per_axis "y"(%x, %x, %x) {axes = array<i64: 0, 1>} : (tensor<2x4xi32>, tensor<2x4xi32>, tensor<2x4xi32>) -> tensor<2x4xi32>
    %y2 = qnn.requantize "y"(%x) {input_scale = dense<0.12345678901230001> : tensor<f64>, input_zero_point = dense<[1, 2]> : tensor<2xi32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>, axis = 0 : i64, rounding = "TFLITE_DOUBLE"} : (tensor<2x4xi32>) -> tensor<2x4xi8>
    %y3 = qnn.quantize "y"(%f) {output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xf32>) -> tensor<2x4xi8>
    %y4 = qnn.dequantize "y"(%q) {input_scale = dense<5.000000e-01> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>) -> tensor<2x4xf32>
    %y5 = qnn.add "y"(%q, %q) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi8>
    %y6 = qnn.subtract "y"(%q, %q) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi8>
    %y7 = qnn.mul "y"(%q, %q) {lhs_scale = dense<5.000000e-01> : tensor<f32>, lhs_zero_point = dense<3> : tensor<i32>, rhs_scale = dense<5.000000e-01> : tensor<f32>, rhs_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x4xi8>
    %y8 = qnn.concatenate "y"(%q, %q) {input_scales = dense<[5.000000e-01, 2.500000e-01]> : tensor<2xf32>, input_zero_points = dense<0> : tensor<2xi32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>, axis = 0 : i64} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<4x4xi8>
    %y9 = qnn.dense "y"(%q, %q) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<2x4xi8>) -> tensor<2x2xi32>
    %y10 = qnn.conv2d "y"(%image, %image) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x3x3xi8>, tensor<1x2x3x3xi8>) -> tensor<1x1x3x3xi32>
    func.return
  }
  func.func @lanes(%a: i32, %v: vector<8xi32>) {
    %0 = qnn.rescale "away" %a, %a, %a {shifts = array<i64: 33, 40>} : (i32, i32, i32) -> i32
    %1 = qnn.saturate %v {offset = 3 : i64, low = 0 : i64, high = 255 : i64} : (vector<8xi32>) -> vector<8xi8>
    %2 = qnn.dot "u8s8" %a, %a : (i32, i32) -> i32
    func.return
  }
}
