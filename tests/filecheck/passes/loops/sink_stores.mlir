// RUN: xdsl-opt %s --split-input-file -p loops-sink-stores | filecheck %s

// CHECK-LABEL: @sum
// CHECK:       %[[CELL:.*]] = memref.alloca() : memref<f32>
// CHECK:       affine.for
// CHECK-NOT:   %out
// CHECK:       memref.store %new, %[[CELL]][]
// CHECK-NEXT:  }
// CHECK-NEXT:  %[[TOTAL:.*]] = memref.load %[[CELL]][]
// CHECK-NEXT:  memref.store %[[TOTAL]], %out[%i]
func.func @sum(%out: memref<4xf32>, %i: index, %x: f32, %ok: i1) {
  memref.store %x, %out[%i] : memref<4xf32>
  affine.for %k = 0 to 9 {
    cf.assert %ok, "check"
    %old = memref.load %out[%i] : memref<4xf32>
    %new = arith.addf %old, %x : f32
    memref.store %new, %out[%i] : memref<4xf32>
  }
  func.return
}

// -----

// Another element of the buffer may be the same one.
// CHECK-LABEL: @aliased
// CHECK-NOT:   memref.alloca
func.func @aliased(%out: memref<4xf32>, %i: index, %x: f32, %ok: i1) {
  memref.store %x, %out[%i] : memref<4xf32>
  affine.for %k = 0 to 4 {
    cf.assert %ok, "check"
    %old = memref.load %out[%k] : memref<4xf32>
    memref.store %old, %out[%i] : memref<4xf32>
  }
  func.return
}
