// RUN: xdsl-opt %s -p loops-pad-tiles | filecheck %s

// The tests of the extent stand outside the loop over terms. Spare rows read the last real one.
// CHECK:      scf.if
// CHECK-NEXT:   affine.for %k = 0 to 100
// CHECK-NEXT:     affine.for %[[ROW:.*]] = 0 to 6
// CHECK:      scf.if
// CHECK:        affine.for %[[ROW:row.*]] = 0 to 5
// CHECK:          arith.minsi
// CHECK:          memref.store %{{.*}}, %sums[%[[ROW]]]
// CHECK:        affine.for %{{.*}} = 0 to 2
func.func @tile(%x: memref<?x100xf32>, %sums: memref<6xf32>, %rows: index) {
  affine.for %k = 0 to 100 {
    affine.for %row = 0 to min affine_map<()[s0] -> (s0, 6)>()[%rows] {
      %term = memref.load %x[%row, %k] : memref<?x100xf32>
      %old = memref.load %sums[%row] : memref<6xf32>
      %new = arith.addf %old, %term : f32
      memref.store %new, %sums[%row] : memref<6xf32>
    } {tenfold.loop = "unroll", tenfold.room = 6}
  }
  func.return
}
