// RUN: xdsl-opt %s --split-input-file -p nn-sink-transposes | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p nn-sink-transposes,nn-sink-transposes | filecheck %s

// The transposes meet below the pad and the slice, and cancel. The reduction needs none.
// CHECK-LABEL: @cancel
// CHECK-NEXT:  nn.pad "b"(%x, %fill) {before = array<i64: 0, 1>, after = array<i64: 2, 0>}
// CHECK-NEXT:  nn.slice "c"(%b) {axes = array<i64: 1>
// CHECK-NEXT:  nn.reduce "e"(%c) {kind = "max", axes = array<i64: 0>
// CHECK-NEXT:  func.return
func.func @cancel(%x: tensor<2x3xi8>, %fill: tensor<i8>) -> tensor<2xi8> {
  %a = nn.transpose "a"(%x) {order = array<i64: 1, 0>} : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %b = nn.pad "b"(%a, %fill) {before = array<i64: 1, 0>, after = array<i64: 0, 2>} : (tensor<3x2xi8>, tensor<i8>) -> tensor<4x4xi8>
  %c = nn.slice "c"(%b) {axes = array<i64: 0>, starts = array<i64: 1>, steps = array<i64: 1>, counts = array<i64: 2>} : (tensor<4x4xi8>) -> tensor<2x4xi8>
  %d = nn.transpose "d"(%c) {order = array<i64: 1, 0>} : (tensor<2x4xi8>) -> tensor<4x2xi8>
  %e = nn.reduce "e"(%d) {kind = "max", axes = array<i64: 0>} : (tensor<4x2xi8>) -> tensor<2xi8>
  func.return %e : tensor<2xi8>
}

// -----

// The layer runs on the stored tensor, and the transpose goes into the order of the weights.
// CHECK-LABEL: @flatten
// CHECK:       %c = nn.lookup "c"(%x, %table) {tenfold.layer = "c", tenfold.file_order = array<i64: 0, 2, 1>, tenfold.file_shape = array<i64: 1, 3, 2>}
// CHECK-NEXT:  nn.reshape "c.reshaped"(%c)
// CHECK-NEXT:  te.constant "w" dense<{{\[\[}}0], [2], [4], [1], [3], [5]]>
// CHECK-NEXT:  nn.matmul
func.func @flatten(%x: tensor<1x2x3xi8>, %table: tensor<256xi8>) -> tensor<1x1xi8> {
  %w = te.constant "w" dense<[[0], [1], [2], [3], [4], [5]]> : tensor<6x1xi8>
  %a = nn.transpose "a"(%x) {order = array<i64: 0, 2, 1>} : (tensor<1x2x3xi8>) -> tensor<1x3x2xi8>
  %c = nn.lookup "c"(%a, %table) {tenfold.layer = "c"} : (tensor<1x3x2xi8>, tensor<256xi8>) -> tensor<1x3x2xi8>
  %b = nn.reshape "b"(%c) {shape = array<i64: 1, 6>} : (tensor<1x3x2xi8>) -> tensor<1x6xi8>
  %d = nn.matmul "d"(%b, %w) : (tensor<1x6xi8>, tensor<6x1xi8>) -> tensor<1x1xi8>
  func.return %d : tensor<1x1xi8>
}

// -----

// A transpose that is a layer stays. A result that no longer moves still has an op of its own.
// CHECK-LABEL: @kept
// CHECK-NEXT:  %a = nn.transpose "a"(%x)
// CHECK-NEXT:  nn.softmax "b"(%a)
// CHECK-NEXT:  nn.reshape "d"(%x)
// CHECK-NEXT:  func.return
func.func @kept(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<2x3xf32>) {
  %a = nn.transpose "a"(%x) {order = array<i64: 1, 0>, tenfold.layer = "a"} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %b = nn.softmax "b"(%a) {axes = array<i64: 1>} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %c = nn.transpose "c"(%x) {order = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %d = nn.transpose "d"(%c) {order = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  func.return %b, %d : tensor<3x2xf32>, tensor<2x3xf32>
}
