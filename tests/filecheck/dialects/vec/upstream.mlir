// REQUIRES: mlir
// RUN: xdsl-opt --print-op-generic %s | filecheck %s --check-prefix=GENERIC
// RUN: xdsl-opt %S/ops.mlir | MLIR_VERIFY | filecheck %s

// Once renamed, every op is one that MLIR accepts.
// CHECK: arith.extsi
// CHECK: vector.scatter

// Operands are in MLIR's order.
// GENERIC: "vec.gather"(%a, %o, %i, %m, %v)
// GENERIC: "vec.scatter"(%a, %o, %i, %m, %g)
func.func @f(%a: memref<?xf32>, %o: index, %i: vector<4xi32>, %m: vector<4xi1>, %v: vector<4xf32>) {
  %g = vec.gather %a[%o] [%i], %m, %v : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vec.scatter %a[%o] [%i], %m, %g : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  func.return
}
