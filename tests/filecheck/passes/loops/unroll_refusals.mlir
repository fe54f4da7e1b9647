// RUN: REFUSALS %s -p loops-unroll | filecheck %s

// CHECK: cannot unroll loop 'i': its 1,000,000,000 iterations {{.*}} the limit is 100,000. Split it
func.func @long(%out: memref<?xf32>, %x: f32) {
  affine.for %i = 0 to 1000000000 {
    memref.store %x, %out[%i] : memref<?xf32>
  } {tenfold.loop = "unroll"}
  func.return
}

// -----

// The whole nest counts.
// CHECK: cannot unroll loop 'outer': its 1,000 iterations would make about 1,00{{.}},000 operations
func.func @nested(%out: memref<?x?xf32>, %x: f32) {
  affine.for %outer = 0 to 1000 {
    affine.for %inner = 0 to 1000 {
      memref.store %x, %out[%outer, %inner] : memref<?x?xf32>
    } {tenfold.loop = "unroll"}
  } {tenfold.loop = "unroll"}
  func.return
}
