// RUN: xdsl-opt %s --split-input-file -p model-name-layers,model-form-layers,model-concat-in-place | filecheck %s

// CHECK-LABEL: @parts
// CHECK:         nn.matmul "a"{{.*}}tenfold.part = array<i64: 26, 0, 13, 1>
// CHECK:         nn.matmul "b"{{.*}}tenfold.part = array<i64: 26, 8, 13, 1>
// CHECK:         nn.concat "y"{{.*}}tenfold.in_place
func.func @parts(%x: tensor<2x2xf32>, %u: tensor<2x8xf32>, %v: tensor<2x5xf32>) -> tensor<2x13xf32> {
  %a = nn.matmul "a"(%x, %u) : (tensor<2x2xf32>, tensor<2x8xf32>) -> tensor<2x8xf32>
  %b = nn.matmul "b"(%x, %v) : (tensor<2x2xf32>, tensor<2x5xf32>) -> tensor<2x5xf32>
  %y = nn.concat "y"(%a, %b) {axis = 1} : (tensor<2x8xf32>, tensor<2x5xf32>) -> tensor<2x13xf32>
  func.return %y : tensor<2x13xf32>
}

// -----

// An argument lies where the caller put it.
// CHECK-LABEL: @argument
// CHECK-NOT:     tenfold.in_place
func.func @argument(%x: tensor<2x2xf32>, %u: tensor<2x8xf32>) -> tensor<2x16xf32> {
  %a = nn.matmul "a"(%x, %u) : (tensor<2x2xf32>, tensor<2x8xf32>) -> tensor<2x8xf32>
  %y = nn.concat "y"(%a, %u) {axis = 1} : (tensor<2x8xf32>, tensor<2x8xf32>) -> tensor<2x16xf32>
  func.return %y : tensor<2x16xf32>
}
