// RUN: xdsl-opt %s --split-input-file -p nn-to-bnn | filecheck %s

// The sign of the second channel goes into its weights.
// CHECK-LABEL: @layer
// CHECK-NEXT:  bnn.window %x
// CHECK-NEXT:  bnn.matvec dot bit
// CHECK-SAME:  weights dense<{{\[\[}}1, -1], [1, -1]]>
// CHECK-NEXT:  bnn.threshold s32
// CHECK-SAME:  thresholds dense<{{\[\[}}-1], [1]]>
// CHECK-NEXT:  bnn.max_pool
// CHECK-NEXT:  nn.elementwise
func.func @layer(%x: tensor<1x2x2x2xi1>) -> tensor<1x1x1x2xi8> {
  %v = nn.elementwise "v"(%a = %x) : tensor<1x2x2x2xi8> {
    %up = arith.constant 1 : i8
    %down = arith.constant -1 : i8
    %r = arith.select %a, %up, %down : i8
    te.yield %r : i8
  }
  %w = te.constant "w" dense<[[[[1, -1]]], [[[-1, 1]]]]> : tensor<2x1x1x2xi8>
  %s = qnn.conv2d "s"(%v, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>, data_layout = "NHWC", kernel_layout = "OHWI"} : (tensor<1x2x2x2xi8>, tensor<2x1x1x2xi8>) -> tensor<1x2x2x2xi32>
  %t = nn.threshold "t"(%s) {thresholds = dense<[[0, 2]]> : tensor<1x2xi32>, signs = dense<[1, -1]> : tensor<2xi32>} : (tensor<1x2x2x2xi32>) -> tensor<1x2x2x2xi1>
  %u = nn.elementwise "u"(%a = %t) : tensor<1x2x2x2xi8> {
    %up = arith.constant 1 : i8
    %down = arith.constant -1 : i8
    %r = arith.select %a, %up, %down : i8
    te.yield %r : i8
  }
  %y = nn.pool "y"(%u) {kind = "max", axes = array<i64: 1, 2>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x2x2x2xi8>) -> tensor<1x1x1x2xi8>
  func.return %y : tensor<1x1x1x2xi8>
}

// -----

// Nothing bounds these bytes.
// CHECK-LABEL: @bytes
// CHECK:       qnn.dense
func.func @bytes(%x: tensor<1x2xi8>) -> tensor<1x2xi32> {
  %w = te.constant "w" dense<1> : tensor<2x2xi8>
  %y = qnn.dense "y"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2xi8>, tensor<2x2xi8>) -> tensor<1x2xi32>
  func.return %y : tensor<1x2xi32>
}
