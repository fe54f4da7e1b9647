// RUN: xdsl-opt %s -p tenfold-compile-model -t tenfold-llvm | filecheck %s --check-prefix=MODEL
// RUN: xdsl-opt %s -p tenfold-compile -t tenfold-llvm | filecheck %s --check-prefix=PROGRAM

// As a model, each layer is a function, and the third argument is the arena.
// MODEL:      define {{.*}}@kernel.main(ptr {{[^,]*}}, ptr {{[^,]*}}, ptr {{[^,]*}}%arena
// MODEL:      define {{.*}}@kernel.main_product(
// MODEL:      define {{.*}}@kernel.main_y(

// PROGRAM-NOT: main_
// PROGRAM:     define {{.*}}@kernel.main(ptr {{[^,]*}}, ptr {{[^,]*}})
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %product = nn.matmul "product"(%x, %x) : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = nn.softmax "y"(%product) {axes = array<i64: 1>} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  func.return %y : tensor<4x4xf32>
}
