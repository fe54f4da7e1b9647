// RUN: xdsl-opt %s --split-input-file -p nn-make-tables | filecheck %s

// Any function becomes a table.
// CHECK-LABEL: @table
// CHECK-NEXT:  te.constant "y.table"
// CHECK-SAME:  tensor<256xi8>
// CHECK-NEXT:  nn.lookup "y"(%x, %y_table)
// CHECK-NEXT:  func.return
func.func @table(%x: tensor<4xi8>) -> tensor<4xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
  %t = nn.elementwise "t"(%a = %d) : tensor<4xf32> {
    %r = math.tanh %a : f32
    te.yield %r : f32
  }
  %y = qnn.quantize "y"(%t) {output_scale = dense<0.01> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<4xf32>) -> tensor<4xi8>
  func.return %y : tensor<4xi8>
}

// -----

// A Relu on one scale is a clip.
// CHECK-LABEL: @clip
// CHECK-NEXT:  nn.elementwise "y"
// CHECK:       arith.maxsi
// CHECK-NOT:   qnn.
func.func @clip(%x: tensor<4xi8>) -> tensor<4xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
  %p = nn.elementwise "p"(%a = %d) : tensor<4xf32> {
    %zero = arith.constant 0.0 : f32
    %less = arith.cmpf ogt, %zero, %a : f32
    %r = arith.select %less, %zero, %a : f32
    te.yield %r : f32
  }
  %y = qnn.quantize "y"(%p) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<4xf32>) -> tensor<4xi8>
  func.return %y : tensor<4xi8>
}

// -----

// A pair that changes nothing goes, with its layer.
// CHECK-LABEL: @pair
// CHECK-NEXT:  nn.concat "y"(%x, %x)
func.func @pair(%x: tensor<4xi8>) -> tensor<8xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
  %q = qnn.quantize "q"(%d) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX", tenfold.layer = "L"} : (tensor<4xf32>) -> tensor<4xi8>
  %y = nn.concat "y"(%q, %q) {axis = 0} : (tensor<4xi8>, tensor<4xi8>) -> tensor<8xi8>
  func.return %y : tensor<8xi8>
}

// -----

// A change of scale stays.
// CHECK-LABEL: @rescale
// CHECK-NEXT:  qnn.dequantize
// CHECK-NEXT:  qnn.quantize
func.func @rescale(%x: tensor<4xi8>) -> tensor<4xi8> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
  %y = qnn.quantize "y"(%d) {output_scale = dense<0.3> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<4xf32>) -> tensor<4xi8>
  func.return %y : tensor<4xi8>
}
