// RUN: xdsl-opt %s --split-input-file -p nn-canonicalize | filecheck %s

// Arithmetic and moves of constants are folded. Weights stay integers, and exp is left to
// compiled code, whose bits NumPy does not have.
// CHECK-LABEL: @constants
// CHECK:       te.constant "t" dense<{{\[\[}}1.000000e+00], [4.000000e+00]]>
// CHECK-NEXT:  te.constant "w"
// CHECK-NEXT:  qnn.dequantize "d"(%w)
// CHECK-NEXT:  nn.elementwise "e"
func.func @constants(%x: tensor<2x1xf32>) -> tensor<6x1xf32> {
  %c = te.constant "c" dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %s = nn.elementwise "s"(%a = %c, %b = %c) : tensor<1x2xf32> {
    %r = arith.mulf %a, %b : f32
    te.yield %r : f32
  }
  %t = nn.transpose "t"(%s) {order = array<i64: 1, 0>} : (tensor<1x2xf32>) -> tensor<2x1xf32>
  %w = te.constant "w" dense<3> : tensor<2x1xi8>
  %d = qnn.dequantize "d"(%w) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<2x1xi8>) -> tensor<2x1xf32>
  %e = nn.elementwise "e"(%a = %t) : tensor<2x1xf32> {
    %r = math.exp %a : f32
    te.yield %r : f32
  }
  %y = nn.concat "y"(%x, %d, %e) {axis = 0} : (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<6x1xf32>
  func.return %y : tensor<6x1xf32>
}

// -----

// The quantiser goes ahead of the transpose and the merged reshapes, and takes its layer along.
// CHECK-LABEL: @views
// CHECK-NEXT:  qnn.quantize "q"(%x) {tenfold.layer = "L", tenfold.file_order = array<i64: 1, 0>, tenfold.file_shape = array<i64: 6>
// CHECK-NEXT:  nn.transpose
// CHECK-NEXT:  nn.reshape
// CHECK-NEXT:  nn.concat
func.func @views(%x: tensor<2x3xf32>) -> tensor<12xi8> {
  %t = nn.transpose "t"(%x) {order = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %r = nn.reshape "r"(%t) {shape = array<i64: 1, 6>} : (tensor<3x2xf32>) -> tensor<1x6xf32>
  %s = nn.reshape "s"(%r) {shape = array<i64: 6>} : (tensor<1x6xf32>) -> tensor<6xf32>
  %q = qnn.quantize "q"(%s) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX", tenfold.layer = "L"} : (tensor<6xf32>) -> tensor<6xi8>
  %y = nn.concat "y"(%q, %q) {axis = 0} : (tensor<6xi8>, tensor<6xi8>) -> tensor<12xi8>
  func.return %y : tensor<12xi8>
}

// -----

// A parameter follows its elements.
// CHECK-LABEL: @parameter
// CHECK-NEXT:  te.constant "y.table" dense<{{\[\[}}1.000000e+00], [2.000000e+00]]>
// CHECK-NEXT:  nn.elementwise "y"(%a = %x, %b = %y_table)
// CHECK:       nn.transpose "t"
func.func @parameter(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %c = te.constant "c" dense<[1.0, 2.0]> : tensor<2xf32>
  %t = nn.transpose "t"(%x) {order = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %y = nn.elementwise "y"(%a = %t, %b = %c) : tensor<3x2xf32> {
    %r = arith.mulf %a, %b : f32
    te.yield %r : f32
  }
  func.return %y : tensor<3x2xf32>
}

// -----

// An op that the schedule names stays as it is.
// CHECK-LABEL: @scheduled
// CHECK-NEXT:  nn.reshape "r"(%x)
// CHECK-NEXT:  qnn.quantize "y"(%r)
func.func @scheduled(%x: tensor<2x3xf32>) -> tensor<6xi8> {
  %r = nn.reshape "r"(%x) {shape = array<i64: 6>} : (tensor<2x3xf32>) -> tensor<6xf32>
  %y = qnn.quantize "y"(%r) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<6xf32>) -> tensor<6xi8>
  %i = sched.axis %y index = 0
  func.return %y : tensor<6xi8>
}
