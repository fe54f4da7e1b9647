// RUN: xdsl-opt %s --split-input-file -p model-name-layers | filecheck %s

// Each op is a layer. A name that an input or an earlier layer has gets a number.
// CHECK-LABEL: @unnamed
// CHECK:         nn.softmax "x"{{.*}}tenfold.layer = "x_1"
// CHECK:         nn.softmax "y"{{.*}}tenfold.layer = "y"
func.func @unnamed(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = nn.softmax "x"(%x) {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  %b = nn.softmax "y"(%a) {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  func.return %b : tensor<4xf32>
}

// -----

// A file that names a layer keeps its own.
// CHECK-LABEL: @named
// CHECK-NOT:     tenfold.layer = "a"
// CHECK:         tenfold.layer = "both"
func.func @named(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = nn.softmax "a"(%x) {axes = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  %b = nn.softmax "b"(%a) {axes = array<i64: 0>, tenfold.layer = "both"} : (tensor<4xf32>) -> tensor<4xf32>
  func.return %b : tensor<4xf32>
}
