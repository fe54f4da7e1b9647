// RUN: xdsl-opt %s --split-input-file -p loops-unroll,native-outline-parts | filecheck %s

// 33 nests. A buffer that two parts use stays with the caller, and one that a single part uses
// moves. The loaded value reaches the later parts through the stack.
// CHECK-LABEL: func.func private @nests_part_0(
// CHECK-SAME:    attributes {no_inline}
// CHECK:         %own = memref.alloc()
// CHECK:         %x = memref.load %own
// CHECK:         memref.store %x,
// CHECK:         memref.dealloc %own
// CHECK-LABEL: func.func private @nests_part_2(
// CHECK-SAME:    %shared: memref<8xf32> {llvm.noalias}
// CHECK:         %[[X:.*]] = memref.load
// CHECK:         memref.store %[[X]], %shared
// CHECK-NOT:     memref.dealloc
// CHECK-LABEL: func.func @nests(
// CHECK-NEXT:    memref.alloca() : memref<1xf32>
// CHECK-NEXT:    %shared = memref.alloc()
// CHECK-NEXT:    func.call @nests_part_0(
// CHECK-NEXT:    func.call @nests_part_1(
// CHECK-NEXT:    func.call @nests_part_2(
// CHECK-NEXT:    memref.dealloc %shared
// CHECK-NEXT:    func.return
func.func @nests(%a: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %shared = memref.alloc() : memref<8xf32>
  %own = memref.alloc() : memref<8xf32>
  %first = memref.load %a[%c0] : memref<8xf32>
  memref.store %first, %own[%c0] : memref<8xf32>
  %x = memref.load %own[%c0] : memref<8xf32>
  memref.dealloc %own : memref<8xf32>
  affine.for %copy = 0 to 33 {
    affine.for %i = 0 to 8 {
      memref.store %x, %shared[%i] : memref<8xf32>
    }
  } {tenfold.loop = "unroll"}
  memref.dealloc %shared : memref<8xf32>
  func.return
}

// -----

// 32 nests stay where they are.
// CHECK-NOT:   _part_
// CHECK:       func.func @few(
// CHECK-NOT:   func.call
func.func @few(%a: memref<8xf32>, %x: f32) {
  affine.for %copy = 0 to 32 {
    affine.for %i = 0 to 8 {
      memref.store %x, %a[%i] : memref<8xf32>
    }
  } {tenfold.loop = "unroll"}
  func.return
}
