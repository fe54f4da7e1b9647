// RUN: xdsl-opt %s --split-input-file -p loops-plan-memory | filecheck %s

// A small buffer goes on the stack. A large one leaves the serial loop, but not the parallel one.
// One whose size changes stays.
// CHECK-LABEL: @placed
// CHECK-NEXT:  affine.for %p
// CHECK-NEXT:    %large = memref.alloc()
// CHECK-NEXT:    affine.for %i
// CHECK-NEXT:      %small = memref.alloca() {tenfold.name = "tile"}
// CHECK-NEXT:      %growing = memref.alloc(%i)
// CHECK-NEXT:      memref.dealloc %growing
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.dealloc %large
// CHECK-NEXT:  } {tenfold.loop = "parallel"}
func.func @placed() {
  affine.for %p = 0 to 2 {
    affine.for %i = 0 to 9 {
      %small = memref.alloc() {tenfold.name = "tile"} : memref<6x16xf32>
      %large = memref.alloc() : memref<4097xf32>
      %growing = memref.alloc(%i) : memref<?xf32>
      memref.dealloc %growing : memref<?xf32>
      memref.dealloc %large : memref<4097xf32>
      memref.dealloc %small : memref<6x16xf32>
    }
  } {tenfold.loop = "parallel"}
  func.return
}

// -----

// The function's budget counts the stack that it already uses, and the deepest buffer comes first.
// CHECK-LABEL: @budget
// CHECK:       %outer = memref.alloc()
// CHECK:       %inner = memref.alloca()
func.func @budget() {
  %given = memref.alloca() : memref<10000xf32>
  %outer = memref.alloc() : memref<4096xf32>
  affine.for %i = 0 to 9 {
    %inner = memref.alloc() : memref<4096xf32>
    memref.dealloc %inner : memref<4096xf32>
  }
  memref.dealloc %outer : memref<4096xf32>
  func.return
}
