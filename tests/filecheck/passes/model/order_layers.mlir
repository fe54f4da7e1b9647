// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-order-layers | filecheck %s

// Each wide tensor is narrowed before the other is made.
// CHECK:  nn.layer "a"
// CHECK:  nn.layer "c"
// CHECK:  nn.layer "b"
// CHECK:  nn.layer "d"
func.func @main(%x: tensor<2x2xf32>, %u: tensor<2x99xf32>, %v: tensor<2x99xf32>, %w: tensor<99x2xf32>) -> tensor<2x2xf32> {
  %a = nn.matmul "a"(%x, %u) : (tensor<2x2xf32>, tensor<2x99xf32>) -> tensor<2x99xf32>
  %b = nn.matmul "b"(%x, %v) : (tensor<2x2xf32>, tensor<2x99xf32>) -> tensor<2x99xf32>
  %c = nn.matmul "c"(%a, %w) : (tensor<2x99xf32>, tensor<99x2xf32>) -> tensor<2x2xf32>
  %d = nn.matmul "d"(%b, %w) : (tensor<2x99xf32>, tensor<99x2xf32>) -> tensor<2x2xf32>
  %y = nn.matmul "y"(%c, %d) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}
