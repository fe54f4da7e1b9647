// RUN: xdsl-opt %s --split-input-file -p nn-fuse-qdq | filecheck %s

// The side that is repeated along the last axis comes second.
// CHECK-LABEL: @add
// CHECK-NEXT:  qnn.add "y"(%v, %u)
// CHECK-NEXT:  func.return
func.func @add(%u: tensor<3x1xi8>, %v: tensor<3x4xi8>) -> tensor<3x4xi8> {
  %d = qnn.dequantize "d"(%u) {input_scale = dense<0.25> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x1xi8>) -> tensor<3x1xf32>
  %e = qnn.dequantize "e"(%v) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x4xi8>) -> tensor<3x4xf32>
  %s = nn.elementwise "s"(%a = %d, %b = %e) : tensor<3x4xf32> {
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  %y = qnn.quantize "y"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<3x4xf32>) -> tensor<3x4xi8>
  func.return %y : tensor<3x4xi8>
}

// -----

// onnxruntime has no kernel for a scale in a list.
// CHECK-LABEL: @listed
// CHECK:       qnn.quantize "y"(%s)
func.func @listed(%u: tensor<3x1xi8>, %v: tensor<3x4xi8>) -> tensor<3x4xi8> {
  %d = qnn.dequantize "d"(%u) {input_scale = dense<0.25> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>, tenfold.in_lists} : (tensor<3x1xi8>) -> tensor<3x1xf32>
  %e = qnn.dequantize "e"(%v) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x4xi8>) -> tensor<3x4xf32>
  %s = nn.elementwise "s"(%a = %d, %b = %e) : tensor<3x4xf32> {
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  %y = qnn.quantize "y"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<3x4xf32>) -> tensor<3x4xi8>
  func.return %y : tensor<3x4xi8>
}

// -----

// Another rounding asks for none of this.
// CHECK-LABEL: @other_rounding
// CHECK:       qnn.quantize "y"(%s)
func.func @other_rounding(%u: tensor<3x1xi8>, %v: tensor<3x4xi8>) -> tensor<3x4xi8> {
  %d = qnn.dequantize "d"(%u) {input_scale = dense<0.25> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x1xi8>) -> tensor<3x1xf32>
  %e = qnn.dequantize "e"(%v) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x4xi8>) -> tensor<3x4xf32>
  %s = nn.elementwise "s"(%a = %d, %b = %e) : tensor<3x4xf32> {
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  %y = qnn.quantize "y"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "TONEAREST"} : (tensor<3x4xf32>) -> tensor<3x4xi8>
  func.return %y : tensor<3x4xi8>
}

// -----

// Softmax runs on the bytes.
// CHECK-LABEL: @softmax
// CHECK-NEXT:  qnn.softmax "y"(%x)
// CHECK-NEXT:  func.return
func.func @softmax(%x: tensor<4xi8>) -> tensor<4xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
  %s = nn.softmax "s"(%d) {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  %y = qnn.quantize "y"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<4xf32>) -> tensor<4xi8>
  func.return %y : tensor<4xi8>
}

// -----

// In the file, a Flatten stood between, so onnxruntime runs it in floats.
// CHECK-LABEL: @ungrouped
// CHECK:       qnn.quantize "y"(%s)
func.func @ungrouped(%x: tensor<4xi8>) -> tensor<4xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
  %s = nn.softmax "s"(%d) {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  %y = qnn.quantize "y"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX", tenfold.ungrouped} : (tensor<4xf32>) -> tensor<4xi8>
  func.return %y : tensor<4xi8>
}

// -----

// A pool adds the zero point before it rounds.
// CHECK-LABEL: @pool
// CHECK:       nn.pool "p"(%d)
// CHECK-NEXT:  nn.elementwise "y"
// CHECK:       arith.addf
// CHECK-NEXT:  math.roundeven
func.func @pool(%x: tensor<1x1x2x4xi8>) -> tensor<1x1x1x2xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x1x2x4xi8>) -> tensor<1x1x2x4xf32>
  %p = nn.pool "p"(%d) {kind = "average", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x1x2x4xf32>) -> tensor<1x1x1x2xf32>
  %y = qnn.quantize "y"(%p) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>, rounding = "ONNX"} : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x2xi8>
  func.return %y : tensor<1x1x1x2xi8>
}

// -----

// A mean is an exact sum, and its count goes into the output's scale.
// CHECK-LABEL: @mean
// CHECK:       nn.reduce "m.sum"
// CHECK-SAME:  kind = "sum"
// CHECK-NEXT:  qnn.requantize "y"
// CHECK-SAME:  output_scale = dense<2.000000e+00>
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @mean(%x: tensor<2x4xi8>) -> tensor<2xi8> {
    %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>) -> tensor<2x4xf32>
    %m = nn.reduce "m"(%d) {kind = "mean", axes = array<i64: 1>} : (tensor<2x4xf32>) -> tensor<2xf32>
    %y = qnn.quantize "y"(%m) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<2xf32>) -> tensor<2xi8>
    func.return %y : tensor<2xi8>
  }
}

// -----

// Only a call tells whether the last axis is long, and so which side comes second.
!image = tensor<3x?xi8, #te.sizes<["n"], n = 1 to 4>>
!reals = tensor<3x?xf32, #te.sizes<["n"], n = 1 to 4>>
// CHECK-LABEL: @open
// CHECK-NEXT:  nn.sizes "y.swaps"
// CHECK-NEXT:  qnn.add "y.swapped"(%v, %u)
// CHECK-NEXT:  qnn.add "y.in_order"(%u, %v)
// CHECK-NEXT:  nn.elementwise "y"
func.func @open(%u: tensor<3x1xi8>, %v: !image) -> !image {
  %d = qnn.dequantize "d"(%u) {input_scale = dense<0.25> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x1xi8>) -> tensor<3x1xf32>
  %e = qnn.dequantize "e"(%v) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (!image) -> !reals
  %s = nn.elementwise "s"(%a = %d, %b = %e) : !reals {
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  %y = qnn.quantize "y"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (!reals) -> !image
  func.return %y : !image
}
