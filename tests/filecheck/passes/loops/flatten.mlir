// RUN: xdsl-opt %s --split-input-file -p loops-flatten | filecheck %s

// A fused index rejoins, and each buffer gets one view.
// CHECK-LABEL: @fused
// CHECK-NEXT:  %a_flat = memref.reinterpret_cast %a to offset: [0], sizes: [60], strides: [1]
// CHECK-NEXT:  affine.for %f = 0 to 60
// CHECK-NEXT:    %x = memref.load %a_flat[%f]
// CHECK-NEXT:    %y = arith.addf %x, %x
// CHECK-NEXT:    memref.store %y, %a_flat[%f]
// CHECK:       native.call_packed "look"(%a) : (memref<6x10xf32>)
func.func @fused(%a: memref<6x10xf32>) {
  affine.for %f = 0 to 60 {
    %i = affine.apply affine_map<(f) -> (f floordiv 10)>(%f)
    %j = affine.apply affine_map<(f) -> (f mod 10)>(%f)
    %x = memref.load %a[%i, %j] : memref<6x10xf32>
    %y = arith.addf %x, %x : f32
    memref.store %y, %a[%i, %j] : memref<6x10xf32>
  }
  native.call_packed "look"(%a) : (memref<6x10xf32>) -> ()
  func.return
}

// -----

// It rejoins with symbolic sizes too, also in a buffer whose size is only asserted to be equal.
// CHECK-LABEL: @symbolic
// CHECK:       cf.assert
// CHECK:       affine.for %f
// CHECK-NEXT:    %x = memref.load %a_flat[%f]
// CHECK-NEXT:    memref.store %x, %b_flat[%f]
func.func @symbolic(%a: memref<?x?xi8>, %b: memref<?x?xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %a, %c0 : memref<?x?xi8>
  %n = memref.dim %a, %c1 : memref<?x?xi8>
  %columns = memref.dim %b, %c1 : memref<?x?xi8>
  %same = arith.cmpi eq, %columns, %n : index
  cf.assert %same, "columns differ"
  %size = arith.muli %m, %n : index
  scf.for %f = %c0 to %size step %c1 {
    %i = arith.divsi %f, %n : index
    %j = arith.remsi %f, %n : index
    %x = memref.load %a[%i, %j] : memref<?x?xi8>
    memref.store %x, %b[%i, %j] : memref<?x?xi8>
  }
  func.return
}

// -----

// Any rebuild drops empty loops, decided branches and dead values, and inlines a single trip.
// The two zeros are different constants.
// CHECK-LABEL: @tidied
// CHECK-DAG:   %plus = arith.constant 0.0
// CHECK-DAG:   %minus = arith.constant -0.0
// CHECK-NOT:   affine.for
// CHECK-NOT:   scf.if
// CHECK-NOT:   memref.load
// CHECK:       memref.store %plus, %a_flat[%c15]
// CHECK-NEXT:  memref.store %minus, %a_flat[%c15]
// CHECK-NEXT:  func.return
func.func @tidied(%a: memref<4x4xf32>) {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  %c2 = arith.constant 2 : index
  affine.for %i = 5 to 5 {
    memref.store %plus, %a[%i, %i] : memref<4x4xf32>
  }
  affine.for %i = 3 to 4 {
    %unused = memref.load %a[%c2, %i] : memref<4x4xf32>
    %late = arith.cmpi sgt, %i, %c2 : index
    scf.if %late {
      memref.store %plus, %a[%i, %i] : memref<4x4xf32>
      memref.store %minus, %a[%i, %i] : memref<4x4xf32>
    } else {
      memref.store %plus, %a[%c2, %c2] : memref<4x4xf32>
    }
  }
  func.return
}
