// RUN: xdsl-opt %s --split-input-file -p nn-find-thresholds | filecheck %s

// (s / 2 + 2) * 2 >= 0 from s = -4, and (s / 2 - 1) * -1 >= 0 from -s = -2.
// CHECK-LABEL: @bits
// CHECK:       qnn.dense
// CHECK-NEXT:  nn.threshold "y"(%s) {thresholds = dense<{{\[\[}}-4, -2]]> : tensor<1x2xi32>, signs = dense<[1, -1]>
// CHECK-NEXT:  func.return
builtin.module attributes {tenfold.match = "qonnx"} {
  func.func @bits(%x: tensor<1x2xi8>) -> tensor<1x2xi1> {
    %w = te.constant "w" dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
    %s = qnn.dense "s"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi8>, tensor<2x2xi8>) -> tensor<1x2xi32>
    %d = qnn.dequantize "d"(%s) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi32>) -> tensor<1x2xf32>
    %c = te.constant "c" dense<[2.0, -1.0]> : tensor<2xf32>
    %n = nn.elementwise "n"(%a = %d, %b = %c) : tensor<1x2xf32> {
      %t = arith.addf %a, %b : f32
      %r = arith.mulf %t, %b : f32
      te.yield %r : f32
    }
    %y = nn.elementwise "y"(%a = %n) : tensor<1x2xi1> {
      %zero = arith.constant 0.0 : f32
      %r = arith.cmpf oge, %a, %zero : f32
      te.yield %r : i1
    }
    func.return %y : tensor<1x2xi1>
  }
}

// -----

// A square is not monotonic.
// CHECK-LABEL: @square
// CHECK-NOT:   nn.threshold
// CHECK:       func.return
builtin.module attributes {tenfold.match = "qonnx"} {
  func.func @square(%x: tensor<1x2xi8>) -> tensor<1x2xi1> {
    %w = te.constant "w" dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
    %s = qnn.dense "s"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi8>, tensor<2x2xi8>) -> tensor<1x2xi32>
    %d = qnn.dequantize "d"(%s) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi32>) -> tensor<1x2xf32>
    %c = te.constant "c" dense<[2.0, -1.0]> : tensor<2xf32>
    %n = nn.elementwise "n"(%a = %d, %b = %c) : tensor<1x2xf32> {
      %t = arith.mulf %a, %a : f32
      %r = arith.subf %t, %b : f32
      te.yield %r : f32
    }
    %y = nn.elementwise "y"(%a = %n) : tensor<1x2xi1> {
      %zero = arith.constant 0.0 : f32
      %r = arith.cmpf oge, %a, %zero : f32
      te.yield %r : i1
    }
    func.return %y : tensor<1x2xi1>
  }
}

// -----

// Only QONNX asks for it.
// CHECK-LABEL: @unasked
// CHECK-NOT:   nn.threshold
// CHECK:       func.return
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @unasked(%x: tensor<1x2xi8>) -> tensor<1x2xi1> {
    %w = te.constant "w" dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
    %s = qnn.dense "s"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi8>, tensor<2x2xi8>) -> tensor<1x2xi32>
    %d = qnn.dequantize "d"(%s) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi32>) -> tensor<1x2xf32>
    %c = te.constant "c" dense<[2.0, -1.0]> : tensor<2xf32>
    %n = nn.elementwise "n"(%a = %d, %b = %c) : tensor<1x2xf32> {
      %r = arith.addf %a, %b : f32
      te.yield %r : f32
    }
    %y = nn.elementwise "y"(%a = %n) : tensor<1x2xi1> {
      %zero = arith.constant 0.0 : f32
      %r = arith.cmpf oge, %a, %zero : f32
      te.yield %r : i1
    }
    func.return %y : tensor<1x2xi1>
  }
}
