// RUN: xdsl-opt %s --split-input-file -p nn-move-quantization | filecheck %s

// The pool and the pad work on bytes, and the pad fills with the zero point.
// CHECK-LABEL: @bytes
// CHECK-NEXT:  nn.pool "p"(%x)
// CHECK-NEXT:  te.constant "y.fill" dense<3>
// CHECK-NEXT:  nn.pad "y"(%p, %y_fill)
// CHECK-NEXT:  qnn.dequantize
// CHECK-NEXT:  func.return
func.func @bytes(%x: tensor<1x1x4x4xi8>) -> tensor<1x1x2x3xf32> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>} : (tensor<1x1x4x4xi8>) -> tensor<1x1x4x4xf32>
  %p = nn.pool "p"(%d) {kind = "max", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x1x4x4xf32>) -> tensor<1x1x2x2xf32>
  %zero = te.constant "zero" dense<0.0> : tensor<f32>
  %y = nn.pad "y"(%p, %zero) {before = array<i64: 0, 0, 0, 1>, after = array<i64: 0, 0, 0, 0>} : (tensor<1x1x2x2xf32>, tensor<f32>) -> tensor<1x1x2x3xf32>
  func.return %y : tensor<1x1x2x3xf32>
}

// -----

// Under a negative scale the greatest byte is the least number. The pool stays, and has no levels
// to give as a layer.
// CHECK-LABEL: @falling
// CHECK-NEXT:  qnn.dequantize "d"(%x)
// CHECK-NEXT:  nn.pool "p"(%d) {kind
func.func @falling(%x: tensor<1x1x4x4xi8>) -> tensor<1x1x2x2xf32> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<-0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x1x4x4xi8>) -> tensor<1x1x4x4xf32>
  %p = nn.pool "p"(%d) {kind = "max", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, tenfold.layer = "L", tenfold.as_levels} : (tensor<1x1x4x4xf32>) -> tensor<1x1x2x2xf32>
  %y = nn.elementwise "y"(%a = %p) : tensor<1x1x2x2xf32> {
    %zero = arith.constant 0.0 : f32
    %less = arith.cmpf ogt, %zero, %a : f32
    %r = arith.select %less, %zero, %a : f32
    te.yield %r : f32
  }
  func.return %y : tensor<1x1x2x2xf32>
}

// -----

// The layer passes to the levels.
// CHECK-LABEL: @levels
// CHECK-NEXT:  nn.pool "p"(%x) {tenfold.layer = "L", kind
// CHECK-NEXT:  qnn.dequantize
func.func @levels(%x: tensor<1x1x4x4xi8>) -> tensor<1x1x2x2xf32> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x1x4x4xi8>) -> tensor<1x1x4x4xf32>
  %p = nn.pool "p"(%d) {kind = "max", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, tenfold.layer = "L", tenfold.as_levels} : (tensor<1x1x4x4xf32>) -> tensor<1x1x2x2xf32>
  %y = nn.elementwise "y"(%a = %p) : tensor<1x1x2x2xf32> {
    %zero = arith.constant 0.0 : f32
    %less = arith.cmpf ogt, %zero, %a : f32
    %r = arith.select %less, %zero, %a : f32
    te.yield %r : f32
  }
  func.return %y : tensor<1x1x2x2xf32>
}

// -----

// Each part is quantised by itself.
// CHECK-LABEL: @parts
// CHECK-NEXT:  qnn.quantize "y"(%u)
// CHECK-NEXT:  qnn.quantize "y"(%v)
// CHECK-NEXT:  nn.concat "y"
// CHECK-SAME:  -> tensor<5xi8>
func.func @parts(%u: tensor<2xf32>, %v: tensor<3xf32>) -> tensor<5xi8> {
  %j = nn.concat "j"(%u, %v) {axis = 0} : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %y = qnn.quantize "y"(%j) {output_scale = dense<0.5> : tensor<f32>, output_zero_point = dense<0> : tensor<i32>, rounding = "ONNX"} : (tensor<5xf32>) -> tensor<5xi8>
  func.return %y : tensor<5xi8>
}

// -----

// Each reader dequantises for itself.
// CHECK-LABEL: @shared
// CHECK-NEXT:  [[second:%.*]] = qnn.dequantize "d"(%x)
// CHECK-NEXT:  [[first:%.*]] = qnn.dequantize "d"(%x)
// CHECK-NEXT:  nn.softmax "y"([[first]])
// CHECK-NEXT:  nn.top_k "z"([[second]])
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @shared(%x: tensor<4xi8>) -> (tensor<4xf32>, tensor<1xi64>) {
    %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>
    %y = nn.softmax "y"(%d) {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
    %z = nn.top_k "z"(%d) {axis = 0} : (tensor<4xf32>) -> tensor<1xi64>
    func.return %y, %z : tensor<4xf32>, tensor<1xi64>
  }
}

// -----

// 1.5 is the level 4, so the border is of integers. 0.25 is no level.
// CHECK-LABEL: @pad_with_a_level
// CHECK:       te.constant "p.fill" dense<4> : tensor<i8>
// CHECK-NEXT:  nn.pad "p"(%x, %p_fill)
// CHECK:       nn.pad "q"({{.*}} -> tensor<3xf32>
func.func @pad_with_a_level(%x: tensor<2xi8>) -> (tensor<3xf32>, tensor<3xf32>) {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<1> : tensor<i32>} : (tensor<2xi8>) -> tensor<2xf32>
  %level = te.constant "level" dense<1.5> : tensor<f32>
  %p = nn.pad "p"(%d, %level) {before = array<i64: 1>, after = array<i64: 0>} : (tensor<2xf32>, tensor<f32>) -> tensor<3xf32>
  %other = te.constant "other" dense<0.25> : tensor<f32>
  %q = nn.pad "q"(%d, %other) {before = array<i64: 1>, after = array<i64: 0>} : (tensor<2xf32>, tensor<f32>) -> tensor<3xf32>
  func.return %p, %q : tensor<3xf32>, tensor<3xf32>
}

// -----

// The rows of a table are gathered as bytes, each with its scale.
// CHECK-LABEL: @table
// CHECK:       nn.gather "y"(%x, %i) {{.*}} -> tensor<1x3xi8>
// CHECK:       nn.gather "y"({{.*}} -> tensor<1x1xf32>
// CHECK-NOT:   qnn.dequantize
func.func @table(%x: tensor<2x3xi8>, %i: tensor<1xi32>) -> tensor<1x3xf32> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<[0.5, 0.25]> : tensor<2xf32>, input_zero_point = dense<0> : tensor<i32>, axis = 0} : (tensor<2x3xi8>) -> tensor<2x3xf32>
  %y = nn.gather "y"(%d, %i) {axis = 0} : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<1x3xf32>
  func.return %y : tensor<1x3xf32>
}
