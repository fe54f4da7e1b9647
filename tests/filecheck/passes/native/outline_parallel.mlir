// RUN: xdsl-opt %s --split-input-file -p native-outline-parallel | filecheck %s

// Constants and views are repeated, the rest is captured, and the inner loop becomes serial.
// CHECK-LABEL: func.func private @captures_parallel_0(%begin: index, %end: index, %v: vector<4xf32>, %a: memref<8x4xf32> {llvm.noalias})
// CHECK:         %flat = memref.reinterpret_cast %a
// CHECK:         affine.for %i = %begin to %end {
// CHECK-NOT:     tenfold.loop
// CHECK:       func.func @captures(
// CHECK:         native.parallel_for @captures_parallel_0[%{{.*}}](%v, %a) : (vector<4xf32>, memref<8x4xf32>)
func.func @captures(%a: memref<8x4xf32>, %v: vector<4xf32>) {
  %flat = memref.reinterpret_cast %a to offset: [0], sizes: [32], strides: [1] : memref<8x4xf32> to memref<32xf32>
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 2 {
      %at = affine.apply affine_map<(d0, d1) -> (d0 * 8 + d1 * 4)>(%i, %j)
      vector.store %v, %flat[%at] : memref<32xf32>, vector<4xf32>
    } {tenfold.loop = "parallel"}
  } {tenfold.loop = "parallel"}
  func.return
}

// -----

// Only the allocation whose size is the same in every iteration is made once for the range.
// CHECK-LABEL: func.func private @allocations_parallel_0(
// CHECK-NEXT:    %twice = arith.addi %n, %n
// CHECK-NEXT:    %fixed = memref.alloc(%twice)
// CHECK-NEXT:    affine.for %i = %begin to %end {
// CHECK-NEXT:      %growing = memref.alloc(%i)
// CHECK-NEXT:      memref.dealloc %growing
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.dealloc %fixed
func.func @allocations(%n: index) {
  affine.for %i = 0 to %n {
    %twice = arith.addi %n, %n : index
    %fixed = memref.alloc(%twice) : memref<?xf32>
    %growing = memref.alloc(%i) : memref<?xf32>
    memref.dealloc %growing : memref<?xf32>
    memref.dealloc %fixed : memref<?xf32>
  } {tenfold.loop = "parallel"}
  func.return
}

// -----

// The pool counts iterations from 0, and the new function takes a name that is free.
// CHECK-LABEL: func.func private @strided_parallel_1(
// CHECK:           %i = affine.apply affine_map<(d0, d1) -> (((d0 * 3) + d1))>
// CHECK:       func.func @strided(
// CHECK:         %[[COUNT:.*]] = arith.ceildivsi
// CHECK-NEXT:    native.parallel_for @strided_parallel_1[%[[COUNT]]]
func.func private @strided_parallel_0()
func.func @strided(%n: index) {
  affine.for %i = 5 to %n step 3 {
  } {tenfold.loop = "parallel"}
  func.return
}
