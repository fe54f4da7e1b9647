// RUN: xdsl-opt %s --split-input-file -p nn-fuse-products | filecheck %s

// The float bias is rounded to the scale of the sums, and the Relu becomes a clip.
// CHECK-LABEL: @conv
// CHECK-NEXT:  nn.transpose
// CHECK:       te.constant "c.sum.bias" dense<4> : tensor<1xi32>
// CHECK-NEXT:  qnn.conv2d "c.sum"
// CHECK-SAME:  data_layout = "NHWC", kernel_layout = "OHWI"
// CHECK-NEXT:  qnn.requantize "y"
// CHECK-SAME:  clip = array<i64: -5, 127>
// CHECK-NEXT:  nn.transpose
// CHECK-NEXT:  func.return
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @conv(%x: tensor<1x2x3x3xi8>) -> tensor<1x1x3x3xi8> {
    %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2x3x3xi8>) -> tensor<1x2x3x3xf32>
    %w = te.constant "w" dense<2> : tensor<1x2x1x1xi8>
    %k = qnn.dequantize "k"(%w) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2x1x1xi8>) -> tensor<1x2x1x1xf32>
    %bias = te.constant "bias" dense<1.1> : tensor<1xf32>
    %c = nn.conv "c"(%d, %k, %bias) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x2x3x3xf32>, tensor<1x2x1x1xf32>, tensor<1xf32>) -> tensor<1x1x3x3xf32>
    %p = nn.elementwise "p"(%a = %c) : tensor<1x1x3x3xf32> {
      %zero = arith.constant 0.0 : f32
      %less = arith.cmpf ogt, %zero, %a : f32
      %r = arith.select %less, %zero, %a : f32
      te.yield %r : f32
    }
    %y = qnn.quantize "y"(%p) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<-5> : tensor<i32>, rounding = "ONNX"} : (tensor<1x1x3x3xf32>) -> tensor<1x1x3x3xi8>
    func.return %y : tensor<1x1x3x3xi8>
  }
}

// -----

// Floats that are used twice are computed, from the exact sums.
// CHECK-LABEL: @shared
// CHECK:       qnn.dense "m.sum"(%x
// CHECK:       nn.elementwise "m"
// CHECK:       qnn.quantize "y"(%m)
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @shared(%x: tensor<1x2xi8>) -> (tensor<1x1xf32>, tensor<1x1xi8>) {
    %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi8>) -> tensor<1x2xf32>
    %w = te.constant "w" dense<[[1], [2]]> : tensor<2x1xi8>
    %k = qnn.dequantize "k"(%w) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<2x1xi8>) -> tensor<2x1xf32>
    %m = nn.matmul "m"(%d, %k) : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf32>
    %y = qnn.quantize "y"(%m) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<1x1xf32>) -> tensor<1x1xi8>
    func.return %m, %y : tensor<1x1xf32>, tensor<1x1xi8>
  }
}

// -----

// A right side that is computed.
// CHECK-LABEL: @computed
// CHECK:       nn.matmul "m.sum"
// CHECK-SAME:  -> tensor<2x2xi32>
// CHECK-NEXT:  qnn.requantize "y"
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @computed(%x: tensor<2x2xi8>) -> tensor<2x2xi8> {
    %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>} : (tensor<2x2xi8>) -> tensor<2x2xf32>
    %m = nn.matmul "m"(%d, %d) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %y = qnn.quantize "y"(%m) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<2x2xf32>) -> tensor<2x2xi8>
    func.return %y : tensor<2x2xi8>
  }
}

// -----

// A module that asks for no runtime's arithmetic keeps its float sums.
// CHECK-LABEL: @unasked
// CHECK:       nn.matmul "m"(%d, %k)
func.func @unasked(%x: tensor<1x2xi8>) -> tensor<1x1xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi8>) -> tensor<1x2xf32>
  %w = te.constant "w" dense<[[1], [2]]> : tensor<2x1xi8>
  %k = qnn.dequantize "k"(%w) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<2x1xi8>) -> tensor<2x1xf32>
  %m = nn.matmul "m"(%d, %k) : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf32>
  %y = qnn.quantize "y"(%m) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<1x1xf32>) -> tensor<1x1xi8>
  func.return %y : tensor<1x1xi8>
}
