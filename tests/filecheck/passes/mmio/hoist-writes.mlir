// RUN: xdsl-opt %s --split-input-file -p mmio-hoist-writes | filecheck %s

// Each write rises as far as its value allows.
// CHECK-LABEL: @nest
// CHECK-NEXT:  mmio.write %r[4], %a
// CHECK-NEXT:  affine.for %i
// CHECK-NEXT:    arith.index_cast
// CHECK-NEXT:    mmio.write %r[8], %b
// CHECK-NEXT:    affine.for %j
// CHECK-NEXT:      mmio.start
func.func @nest(%r: memref<4xi32>, %a: i32) {
  affine.for %i = 0 to 2 {
    %b = arith.index_cast %i : index to i32
    affine.for %j = 0 to 2 {
      mmio.write %r[4], %a : memref<4xi32>
      mmio.write %r[8], %b : memref<4xi32>
      mmio.start %r[0], %a uses [4, 8] : memref<4xi32>
    }
  }
  func.return
}

// -----

// The first start must see the old value, and the second loop may not run.
// CHECK-LABEL: @stays
// CHECK-NEXT:  affine.for
// CHECK-NEXT:    mmio.start
// CHECK-NEXT:    mmio.write
// CHECK-NEXT:  }
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    mmio.write
func.func @stays(%r: memref<4xi32>, %a: i32, %m: index, %n: index) {
  affine.for %i = 0 to 2 {
    mmio.start %r[0], %a uses [4] : memref<4xi32>
    mmio.write %r[4], %a : memref<4xi32>
  }
  scf.for %j = %m to %n step %m {
    mmio.write %r[8], %a : memref<4xi32>
  }
  func.return
}
