// RUN: xdsl-opt %s --split-input-file -p loops-widen-indices | filecheck %s

// The product passes 32 bits before it is divided. The loop's bounds prove that the other fits.
// CHECK-LABEL: @scaled
// CHECK:       %[[I:.*]] = arith.index_cast %i : index to i64
// CHECK:       %[[PRODUCT:.*]] = arith.muli %[[I]], %{{.*}} : i64
// CHECK:       %[[AT:.*]] = arith.floordivsi %[[PRODUCT]], %{{.*}} : i64
// CHECK-NEXT:  arith.index_cast %[[AT]] : i64 to index
// CHECK-NEXT:  affine.apply {{.*}}* 3) floordiv 4
builtin.module attributes {tenfold.target = "cortex-a9"} {
  func.func @scaled(%a: memref<100000xf32>) {
    affine.for %i = 0 to 100000 {
      %from = affine.apply affine_map<(d0) -> (d0 * 91873 floordiv 100000)> (%i)
      %to = affine.apply affine_map<(d0) -> (d0 * 3 floordiv 4)> (%i)
      %x = memref.load %a[%from] : memref<100000xf32>
      memref.store %x, %a[%to] : memref<100000xf32>
    }
    func.return
  }
}

// -----

// An int64 is compared whole, and only the address takes its low bits.
// CHECK-LABEL: @checked
// CHECK:       %at = arith.index_cast %id : i64 to index
// CHECK:       arith.cmpi ult, %id, %{{.*}} : i64
// CHECK:       memref.load %a[%at]
builtin.module attributes {tenfold.target = "cortex-m4"} {
  func.func @checked(%a: memref<10xf32>, %id: i64) -> f32 {
    %at = arith.index_cast %id : i64 to index
    %size = arith.constant 10 : index
    %inside = arith.cmpi ult, %at, %size : index
    cf.assert %inside, "outside"
    %x = memref.load %a[%at] : memref<10xf32>
    func.return %x : f32
  }
}

// -----

// Tiles of an array of any size need only 32 bits.
// CHECK-LABEL: @tiles
// CHECK-NOT:   i64
builtin.module attributes {tenfold.target = "cortex-a9"} {
  func.func @tiles(%a: memref<?x?xf32>, %x: f32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %a, %c0 : memref<?x?xf32>
    %columns = memref.dim %a, %c1 : memref<?x?xf32>
    %count = arith.muli %rows, %columns : index
    scf.for %f = %c0 to %count step %c1 {
      %row = arith.floordivsi %f, %columns : index
      memref.store %x, %a[%row, %c0] : memref<?x?xf32>
    }
    func.return
  }
}
