// RUN: xdsl-opt %s --split-input-file -p loops-flatten,loops-vectorize,loops-unroll,loops-transpose-gathers | filecheck %s

// Four columns of four rows: four loads and two rounds of four shuffles.
// CHECK-LABEL:   @square
// CHECK-NOT:     vec.gather
// CHECK-COUNT-4: vector.load
// CHECK:         vector.shuffle {{.*}} [0, 1, 4, 5]
// CHECK-NEXT:    vector.shuffle {{.*}} [2, 3, 6, 7]
// CHECK:         vector.shuffle {{.*}} [0, 4, 2, 6]
// CHECK-NEXT:    vector.shuffle {{.*}} [1, 5, 3, 7]
// CHECK-NOT:     vec.gather
func.func @square(%a: memref<4x100xf32>, %b: memref<4x4xf32>) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 4 {
      %x = memref.load %a[%j, %i] : memref<4x100xf32>
      memref.store %x, %b[%i, %j] : memref<4x4xf32>
    } {tenfold.loop = "vectorize"}
  } {tenfold.loop = "unroll"}
  func.return
}

// -----

// Each step writes what the next one reads, so the loads stay where they are.
// CHECK-LABEL:   @in_place
// CHECK-COUNT-4: vec.gather
func.func @in_place(%a: memref<4x100xf32>) {
  affine.for %i = 0 to 4 {
    %next = affine.apply affine_map<(d0) -> (d0 + 1)> (%i)
    affine.for %j = 0 to 4 {
      %x = memref.load %a[%j, %i] : memref<4x100xf32>
      memref.store %x, %a[%j, %next] : memref<4x100xf32>
    } {tenfold.loop = "vectorize"}
  } {tenfold.loop = "unroll"}
  func.return
}
