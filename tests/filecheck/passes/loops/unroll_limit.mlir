// RUN: xdsl-opt %s --split-input-file -p loops-unroll | filecheck %s

// A loop that would be too much code stays a loop.
// CHECK-LABEL: @long
// CHECK-NEXT:  affine.for %i = 0 to 1000000000 {
// CHECK-NOT:   tenfold.loop
func.func @long(%out: memref<?xf32>, %x: f32) {
  affine.for %i = 0 to 1000000000 {
    memref.store %x, %out[%i] : memref<?xf32>
  } {tenfold.loop = "unroll"}
  func.return
}

// -----

// The whole nest counts, and the inner loop is still unrolled.
// CHECK-LABEL: @nested
// CHECK:       affine.for %outer = 0 to 60000 {
// CHECK-NOT:   affine.for
// CHECK:       memref.store
// CHECK:       memref.store
func.func @nested(%out: memref<?x?xf32>, %x: f32) {
  affine.for %outer = 0 to 60000 {
    affine.for %inner = 0 to 2 {
      memref.store %x, %out[%outer, %inner] : memref<?x?xf32>
    } {tenfold.loop = "unroll"}
  } {tenfold.loop = "unroll"}
  func.return
}
