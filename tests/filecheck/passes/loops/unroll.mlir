// RUN: xdsl-opt %s --split-input-file -p loops-unroll | filecheck %s

// An extent that depends on the unrolled counter becomes a constant.
// CHECK-LABEL: @extents
// CHECK-NEXT:  affine.for %j = 0 to 8 {
// CHECK:       affine.for %j_1 = 0 to 3 {
func.func @extents(%out: memref<11xf32>, %x: f32) {
  affine.for %o = 0 to 2 {
    affine.for %j = 0 to min affine_map<(o) -> (8, 11 - 8 * o)>(%o) {
      %at = affine.apply affine_map<(o, j) -> (8 * o + j)>(%o, %j)
      memref.store %x, %out[%at] : memref<11xf32>
    } {tenfold.loop = "vectorize"}
  } {tenfold.loop = "unroll"}
  func.return
}

// -----

// A small limit gives guarded copies. No limit gives a serial loop.
// CHECK-LABEL: @not_constant
// CHECK:       scf.if
// CHECK-NEXT:    memref.store %x, %out[%c0]
// CHECK:       scf.if
// CHECK-NEXT:    memref.store %x, %out[%c1]
// CHECK:       affine.for %any
// CHECK-NOT:   "unroll"
func.func @not_constant(%out: memref<?xf32>, %x: f32, %n: index) {
  affine.for %few = 0 to min affine_map<(n) -> (2, n)>(%n) {
    memref.store %x, %out[%few] : memref<?xf32>
  } {tenfold.loop = "unroll"}
  affine.for %any = 0 to affine_map<(n) -> (n)>(%n) {
    memref.store %x, %out[%any] : memref<?xf32>
  } {tenfold.loop = "unroll"}
  func.return
}

// -----

// Copies share a load, unless its memory may be written in between or by a later iteration.
// CHECK-LABEL: @shared_loads
// CHECK:       memref.load %a[%n]
// CHECK-NEXT:  memref.load %tile[%n]
// CHECK-NOT:   memref.load %a
// CHECK:       memref.load %tile[%n]
// CHECK:       affine.for %later
// CHECK-NEXT:    memref.load %a[%n]
func.func @shared_loads(%a: memref<4xf32>, %n: index) {
  %tile = memref.alloca() : memref<4xf32>
  affine.for %i = 0 to 2 {
    %x = memref.load %a[%n] : memref<4xf32>
    %y = memref.load %tile[%n] : memref<4xf32>
    %z = arith.addf %x, %y : f32
    memref.store %z, %tile[%i] : memref<4xf32>
  } {tenfold.loop = "unroll"}
  affine.for %later = 0 to 4 {
    %x = memref.load %a[%n] : memref<4xf32>
    affine.for %i = 0 to 2 {
      %z = arith.addf %x, %x : f32
      memref.store %z, %a[%i] : memref<4xf32>
    } {tenfold.loop = "unroll"}
  }
  func.return
}
