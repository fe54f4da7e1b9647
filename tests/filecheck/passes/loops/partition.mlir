// RUN: xdsl-opt %s --split-input-file -p loops-partition | filecheck %s

// Under two levels of splits, the only tail there can be is 1003 % 64 = 43 long.
// CHECK-LABEL: @two_levels
// CHECK:       affine.for %a = 0 to 4
// CHECK-NEXT:    affine.for %b = 0 to min
// CHECK-NEXT:      affine.for %j = 0 to 64 {
// CHECK:         affine.for %b_1 =
// CHECK-NEXT:      affine.for %j_1 = 0 to 43 {
// CHECK-NOT:   affine.for
func.func @two_levels(%out: memref<1003xf32>, %x: f32) {
  affine.for %a = 0 to 4 {
    affine.for %b = 0 to 4 {
      affine.for %j = 0 to min affine_map<(a, b) -> (64, 1003 - 256 * a - 64 * b)>(%a, %b) {
        %at = affine.apply affine_map<(a, b, j) -> (256 * a + 64 * b + j)>(%a, %b, %j)
        memref.store %x, %out[%at] : memref<1003xf32>
      } {tenfold.loop = "vectorize"}
    }
  }
  func.return
}

// -----

// A parallel loop stays one loop.
// CHECK-LABEL: @parallel
// CHECK:       affine.for %o = 0 to 3
// CHECK:         scf.if
// CHECK-NEXT:      affine.for %j = 0 to 8 {
// CHECK:         } else {
// CHECK-NEXT:      affine.for %j_1 = 0 to 5 {
// CHECK:       } {tenfold.loop = "parallel"}
// CHECK-NEXT:  func.return
func.func @parallel(%out: memref<21xf32>, %x: f32) {
  affine.for %o = 0 to 3 {
    affine.for %j = 0 to min affine_map<(o) -> (8, 21 - 8 * o)>(%o) {
      %at = affine.apply affine_map<(o, j) -> (8 * o + j)>(%o, %j)
      memref.store %x, %out[%at] : memref<21xf32>
    } {tenfold.loop = "vectorize"}
  } {tenfold.loop = "parallel"}
  func.return
}

// -----

// Padding: the loop that slides the window is split, and its interior has no condition.
// CHECK-LABEL: @padded
// CHECK:       scf.if
// CHECK:       affine.for %x = 1 to 55 {
// CHECK-NEXT:    affine.for %{{r.*}} = 0 to 3 {
// CHECK-NOT:       scf.if
// CHECK:           memref.store
// CHECK:       scf.if
func.func @padded(%a: memref<56xf32>, %out: memref<56xf32>) {
  %c0 = arith.constant 0 : index
  %c56 = arith.constant 56 : index
  %zero = arith.constant 0.0 : f32
  affine.for %x = 0 to 56 {
    affine.for %r = 0 to 3 {
      %at = affine.apply affine_map<(x, r) -> (x + r - 1)>(%x, %r)
      %before = arith.cmpi slt, %at, %c0 : index
      %after = arith.cmpi sge, %at, %c56 : index
      %outside = arith.ori %before, %after : i1
      %term = scf.if %outside -> (f32) {
        scf.yield %zero : f32
      } else {
        %read = memref.load %a[%at] : memref<56xf32>
        scf.yield %read : f32
      }
      %total = memref.load %out[%x] : memref<56xf32>
      %new = arith.addf %total, %term : f32
      memref.store %new, %out[%x] : memref<56xf32>
    }
  }
  func.return
}

// -----

// With a symbolic size, full tiles are constant and the tail keeps a run-time extent.
// CHECK-LABEL: @symbolic
// CHECK:       affine.for %j = 0 to 8 {
// CHECK:       affine.for %j_1 = 0 to affine_map
// CHECK-NOT:   affine.for
func.func @symbolic(%out: memref<?xf32>, %x: f32, %n: index) {
  affine.for %o = 0 to affine_map<(n) -> (n ceildiv 8)>(%n) {
    affine.for %j = 0 to min affine_map<(n, o) -> (8, n - 8 * o)>(%n, %o) {
      %at = affine.apply affine_map<(o, j) -> (8 * o + j)>(%o, %j)
      memref.store %x, %out[%at] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
  }
  func.return
}

// -----

// Both sides of a concatenation get a steady state. Only the step that straddles them is guarded.
// CHECK-LABEL: @concatenated
// CHECK:       affine.for %o = 0 to 5 {
// CHECK-NOT:     scf.if
// CHECK:         memref.store %x
// CHECK:       scf.if
// CHECK:       affine.for %o_1 = 6 to 100 {
// CHECK-NOT:     scf.if
// CHECK:         memref.store %y
func.func @concatenated(%out: memref<800xf32>, %x: f32, %y: f32) {
  %c43 = arith.constant 43 : index
  affine.for %o = 0 to 100 {
    affine.for %j = 0 to 8 {
      %at = affine.apply affine_map<(o, j) -> (8 * o + j)>(%o, %j)
      %first = arith.cmpi slt, %at, %c43 : index
      scf.if %first {
        memref.store %x, %out[%at] : memref<800xf32>
      } else {
        memref.store %y, %out[%at] : memref<800xf32>
      }
    } {tenfold.loop = "vectorize"}
  }
  func.return
}
