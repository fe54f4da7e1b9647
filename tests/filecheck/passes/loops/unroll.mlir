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
