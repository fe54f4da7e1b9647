// RUN: xdsl-opt %s --split-input-file -p nn-narrow-products | filecheck %s

// A zero point for each row is taken out of the sums, times the total of each unit's weights.
// CHECK-LABEL: @rows
// CHECK:       te.constant "y.sum.weights" dense<{{\[\[}}1, 2]]> : tensor<1x2xi8>
// CHECK-NEXT:  qnn.dense "y.sum"(%x
// CHECK-NEXT:  te.constant "y.table" dense<3> : tensor<1xi32>
// CHECK-NEXT:  nn.elementwise "y"({{.*}} = %y_sum, {{.*}} = %z,
func.func @rows(%x: tensor<3x2xui8>, %z: tensor<3x1xui8>) -> tensor<3x1xi32> {
  %c = nn.elementwise "c"(%q = %x, %zero = %z) : tensor<3x2xi32> {
    %0 = arith.extui %q : i8 to i32
    %1 = arith.extui %zero : i8 to i32
    %2 = arith.subi %0, %1 : i32
    te.yield %2 : i32
  }
  %w = te.constant "w" dense<[[1], [2]]> : tensor<2x1xi32>
  %y = nn.matmul "y"(%c, %w) : (tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<3x1xi32>
  func.return %y : tensor<3x1xi32>
}

// -----

// The border holds the zero point, so the convolution itself pads no more.
// CHECK-LABEL: @border
// CHECK-NEXT:  nn.pad "y.padded"(%x, %z)
// CHECK:       qnn.conv2d "y.sum"(%y_padded
// CHECK-NOT:   padding
// CHECK:       func.return
func.func @border(%x: tensor<1x2x2x1xi8>, %z: tensor<i8>) -> tensor<1x2x2x1xi32> {
  %c = nn.elementwise "c"(%q = %x, %zero = %z) : tensor<1x2x2x1xi32> {
    %0 = arith.extsi %q : i8 to i32
    %1 = arith.extsi %zero : i8 to i32
    %2 = arith.subi %0, %1 : i32
    te.yield %2 : i32
  }
  %w = te.constant "w" dense<2> : tensor<1x3x3x1xi32>
  %y = nn.conv "y"(%c, %w) {data_layout = "NHWC", kernel_layout = "OHWI", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x2x1xi32>, tensor<1x3x3x1xi32>) -> tensor<1x2x2x1xi32>
  func.return %y : tensor<1x2x2x1xi32>
}

// -----

// A zero point that differs along the sum cannot leave it.
// CHECK-LABEL: @columns
// CHECK:       nn.matmul "y"(%c, %w)
func.func @columns(%x: tensor<3x2xi8>, %z: tensor<2xi8>) -> tensor<3x1xi32> {
  %c = nn.elementwise "c"(%q = %x, %zero = %z) : tensor<3x2xi32> {
    %0 = arith.extsi %q : i8 to i32
    %1 = arith.extsi %zero : i8 to i32
    %2 = arith.subi %0, %1 : i32
    te.yield %2 : i32
  }
  %w = te.constant "w" dense<[[1], [2]]> : tensor<2x1xi32>
  %y = nn.matmul "y"(%c, %w) : (tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<3x1xi32>
  func.return %y : tensor<3x1xi32>
}

// -----

// Weights that span no more than a byte become int8. Their offset is paid by the sums of the rows.
// CHECK-LABEL: @offset
// CHECK:       te.constant "y.sum.weights" dense<{{\[\[}}-128, 72]]> : tensor<1x2xi8>
// CHECK:       nn.reduce "y.rows"(%c)
// CHECK-NEXT:  te.constant "y.table" dense<129>
func.func @offset(%x: tensor<3x2xi8>) -> tensor<3x1xi32> {
  %c = nn.elementwise "c"(%q = %x) : tensor<3x2xi32> {
    %0 = arith.extsi %q : i8 to i32
    te.yield %0 : i32
  }
  %w = te.constant "w" dense<[[1], [201]]> : tensor<2x1xi32>
  %y = nn.matmul "y"(%c, %w) : (tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<3x1xi32>
  func.return %y : tensor<3x1xi32>
}
