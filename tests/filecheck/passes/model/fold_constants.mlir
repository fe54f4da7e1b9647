// RUN: xdsl-opt %s -p model-fold-constants | filecheck %s

// The product of two constants is computed now. The broadcast would grow too much, so it stays.
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %w = te.constant "w"
// CHECK-NEXT:    te.constant "square" dense<{{\[\[}}7, 10], [15, 22]]>
// CHECK-NEXT:    nn.broadcast "many"(%w)
// CHECK-NEXT:    nn.matmul "y"
func.func @main(%x: tensor<1x2xi32>) -> (tensor<1x2xi32>, tensor<9000x2x2xi32>) {
  %w = te.constant "w" dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %square = nn.matmul "square"(%w, %w) : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  %many = nn.broadcast "many"(%w) {shape = array<i64: 9000, 2, 2>} : (tensor<2x2xi32>) -> tensor<9000x2x2xi32>
  %y = nn.matmul "y"(%x, %square) : (tensor<1x2xi32>, tensor<2x2xi32>) -> tensor<1x2xi32>
  func.return %y, %many : tensor<1x2xi32>, tensor<9000x2x2xi32>
}
