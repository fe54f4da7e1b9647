// RUN: xdsl-opt %s --split-input-file -p loops-fold-runs | filecheck %s

// CHECK-LABEL: @sum
// CHECK-NOT:   affine.for
// CHECK:       vector.load %parts[%c0] : memref<8xf32>, vector<8xf32>
// CHECK:       arith.addf {{.*}} : vector<4xf32>
// CHECK:       arith.addf {{.*}} : vector<2xf32>
// CHECK:       arith.addf {{.*}} : vector<1xf32>
// CHECK:       %new = arith.addf %total, {{.*}} : f32
// CHECK-NEXT:  memref.store %new, %out[%i]
func.func @sum(%parts: memref<8xf32>, %out: memref<4xf32>, %i: index) {
  affine.for %r = 0 to 8 {
    %total = memref.load %out[%i] : memref<4xf32>
    %term = memref.load %parts[%r] : memref<8xf32>
    %new = arith.addf %total, %term : f32
    memref.store %new, %out[%i] : memref<4xf32>
  } {tenfold.reduction}
  func.return
}

// -----

// Without the attribute the order stands, and a column is not a run.
// CHECK-LABEL: @left_alone
// CHECK:       affine.for %ordered
// CHECK:       affine.for %column
// CHECK-NOT:   vector
func.func @left_alone(%parts: memref<8x8xf32>, %out: memref<4xf32>, %i: index) {
  affine.for %ordered = 0 to 8 {
    %total = memref.load %out[%i] : memref<4xf32>
    %term = memref.load %parts[%i, %ordered] : memref<8x8xf32>
    %new = arith.addf %total, %term : f32
    memref.store %new, %out[%i] : memref<4xf32>
  }
  affine.for %column = 0 to 8 {
    %total = memref.load %out[%i] : memref<4xf32>
    %term = memref.load %parts[%column, %i] : memref<8x8xf32>
    %new = arith.addf %total, %term : f32
    memref.store %new, %out[%i] : memref<4xf32>
  } {tenfold.reduction}
  func.return
}
