// RUN: xdsl-opt %s --split-input-file -p qnn-shorten-rescales | filecheck %s

// The product gains a bias, and the rescale becomes a line in floats, whose bits give the byte.
// CHECK-LABEL: @x86
// CHECK:         qnn.dense "a"(%x, %w, %a_bias)
// CHECK:         arith.sitofp
// CHECK:         math.fma
// CHECK:         arith.bitcast
// CHECK-NOT:     qnn.requantize
builtin.module attributes {tenfold.target = "x86-64-v3 -num-cores=1"} {
  func.func @x86(%x: tensor<2x4xi8>) -> tensor<2x3xi8> {
    %w = te.constant "w" dense<100> : tensor<3x4xi8>
    %a = qnn.dense "a"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<3x4xi8>) -> tensor<2x3xi32>
    %y = qnn.requantize "y"(%a) {input_scale = dense<3.0e-03> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>, output_scale = dense<1.0> : tensor<f32>, output_zero_point = dense<-5> : tensor<i32>} : (tensor<2x3xi32>) -> tensor<2x3xi8>
    func.return %y : tensor<2x3xi8>
  }
}

// -----

// Arm has a rounding multiply.
// CHECK-LABEL: @arm
// CHECK:         qnn.requantize
builtin.module attributes {tenfold.target = "cortex-a76"} {
  func.func @arm(%x: tensor<2x4xi8>) -> tensor<2x3xi8> {
    %w = te.constant "w" dense<100> : tensor<3x4xi8>
    %a = qnn.dense "a"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<3x4xi8>) -> tensor<2x3xi32>
    %y = qnn.requantize "y"(%a) {input_scale = dense<3.0e-03> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>, output_scale = dense<1.0> : tensor<f32>, output_zero_point = dense<-5> : tensor<i32>} : (tensor<2x3xi32>) -> tensor<2x3xi8>
    func.return %y : tensor<2x3xi8>
  }
}
