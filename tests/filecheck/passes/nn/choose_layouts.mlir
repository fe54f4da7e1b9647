// RUN: xdsl-opt %s --split-input-file -p nn-choose-layouts | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p nn-choose-layouts,nn-choose-layouts | filecheck %s

// One transpose goes in and one comes out. The pool follows, and the constant kernel is folded.
// CHECK-LABEL: @chain
// CHECK-NEXT:  %w = te.constant "w" dense<{{\[\[}}[1.000000e+00, 3.000000e+00], [2.000000e+00, 4.000000e+00]]]> : tensor<1x2x2xf32>
// CHECK-NEXT:  nn.transpose "x.transposed"(%x) {order = array<i64: 0, 2, 1>}
// CHECK-NEXT:  %a = nn.conv "a"{{.*}}tenfold.file_order = array<i64: 0, 2, 1>, tenfold.file_shape = array<i64: 1, 2, 8>, data_layout = "NWC", kernel_layout = "WIO"
// CHECK-NEXT:  nn.pool "b"(%a) {{.*}}axes = array<i64: 1>{{.*}} -> tensor<1x4x2xf32>
// CHECK-NEXT:  nn.transpose "b.transposed"(%b) {tenfold.layer = "b", {{.*}} : (tensor<1x4x2xf32>) -> tensor<1x2x4xf32>
// CHECK-NEXT:  func.return
func.func @chain(%x: tensor<1x2x8xf32>) -> tensor<1x2x4xf32> {
  %w = te.constant "w" dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : tensor<2x2x1xf32>
  %a = nn.conv "a"(%x, %w) {data_layout = "NCW", kernel_layout = "OIW", strides = array<i64: 1>, dilation = array<i64: 1>, padding = array<i64: 0, 0>, tenfold.layer = "a"} : (tensor<1x2x8xf32>, tensor<2x2x1xf32>) -> tensor<1x2x8xf32>
  %b = nn.pool "b"(%a) {kind = "max", axes = array<i64: 2>, window = array<i64: 2>, strides = array<i64: 2>, dilation = array<i64: 1>, padding = array<i64: 0, 0>, tenfold.layer = "b"} : (tensor<1x2x8xf32>) -> tensor<1x2x4xf32>
  func.return %b : tensor<1x2x4xf32>
}

// -----

// A pool on its own, and a convolution that a schedule names, stay as they are.
// CHECK-LABEL: @left_alone
// CHECK-NOT:   nn.transpose
// CHECK:       func.return
func.func @left_alone(%x: tensor<1x2x8xf32>, %w: tensor<2x2x1xf32>) -> tensor<1x2x4xf32> {
  %a = nn.pool "a"(%x) {kind = "max", axes = array<i64: 2>, window = array<i64: 2>, strides = array<i64: 2>, dilation = array<i64: 1>, padding = array<i64: 0, 0>} : (tensor<1x2x8xf32>) -> tensor<1x2x4xf32>
  %b = nn.conv "b"(%a, %w) {data_layout = "NCW", kernel_layout = "OIW", strides = array<i64: 1>, dilation = array<i64: 1>, padding = array<i64: 0, 0>} : (tensor<1x2x4xf32>, tensor<2x2x1xf32>) -> tensor<1x2x4xf32>
  %i = sched.axis %b index = 2
  sched.vectorize %b(%i)
  func.return %b : tensor<1x2x4xf32>
}

// -----

// A user chose the layout of this qnn.conv2d.
// CHECK-LABEL: @written
// CHECK-NOT:   nn.transpose
// CHECK:       func.return
func.func @written(%x: tensor<1x2x3x5xi8>, %w: tensor<4x2x1x1xi8>) -> tensor<1x4x3x5xi32> {
  %y = qnn.conv2d "y"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2x3x5xi8>, tensor<4x2x1x1xi8>) -> tensor<1x4x3x5xi32>
  func.return %y : tensor<1x4x3x5xi32>
}

// -----

// An importer wrote these two. Moving the kernel's axes of size 1 is only a reshape.
// CHECK-LABEL: @imported
// CHECK:       nn.reshape "w.transposed"(%w) {shape = array<i64: 4, 1, 1, 2>}
// CHECK:       qnn.conv2d {{.*}}data_layout = "NHWC", kernel_layout = "OHWI"
builtin.module attributes {tenfold.match = "onnxruntime"} {
  func.func @imported(%x: tensor<1x2x3x5xi8>, %w: tensor<4x2x1x1xi8>) -> (tensor<1x4x3x5xi32>, tensor<1x4x3x5xi32>) {
    %y = qnn.conv2d "y"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2x3x5xi8>, tensor<4x2x1x1xi8>) -> tensor<1x4x3x5xi32>
    %z = qnn.conv2d "z"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<1x2x3x5xi8>, tensor<4x2x1x1xi8>) -> tensor<1x4x3x5xi32>
    func.return %y, %z : tensor<1x4x3x5xi32>, tensor<1x4x3x5xi32>
  }
}

// -----

// One output channel would use one lane, so the lanes run along the row.
// CHECK-LABEL: @few_outputs
// CHECK:       nn.conv "y"{{.*}}data_layout = "NCW"
func.func @few_outputs(%x: tensor<1x40x4xf32>, %w: tensor<9x4x1xf32>) -> tensor<1x32x1xf32> {
  %y = nn.conv "y"(%x, %w) {kernel_layout = "WIO", data_layout = "NWC", strides = array<i64: 1>, dilation = array<i64: 1>, padding = array<i64: 0, 0>} : (tensor<1x40x4xf32>, tensor<9x4x1xf32>) -> tensor<1x32x1xf32>
  func.return %y : tensor<1x32x1xf32>
}
