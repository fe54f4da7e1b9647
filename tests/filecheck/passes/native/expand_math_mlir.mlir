// REQUIRES: mlir
// RUN: xdsl-opt %S/expand_math.mlir --split-input-file -p native-expand-math | MLIR_VERIFY | filecheck %s

// CHECK: @scalar_exp
// CHECK: @square
