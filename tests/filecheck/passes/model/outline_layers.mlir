// RUN: xdsl-opt %s -p model-outline-layers | filecheck %s

// "sums" is no layer, so it stays with the loop that finishes it, and moves into that function.
// CHECK-LABEL: func.func private @main_hidden(
// CHECK-SAME:    %x: memref<4xi32> {tenfold.name = "x", llvm.noalias}
// CHECK-SAME:    {tenfold.name = "hidden", llvm.noalias, tenfold.output}
// CHECK-SAME:    tenfold.layer = "hidden", no_inline
// CHECK:         %sums = memref.alloc()
// CHECK:         affine.for
// CHECK:         affine.for
// CHECK:         memref.dealloc %sums

// A scalar cannot cross a call, so the load goes with the loop that uses it.
// CHECK-LABEL: func.func private @main_y(
// CHECK:         arith.constant 0 : index
// CHECK:         memref.load
// CHECK-NEXT:    affine.for

// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    %hidden = memref.alloc()
// CHECK-NEXT:    func.call @main_hidden(%x, %hidden)
// CHECK-NEXT:    func.call @main_y(%hidden, %y)
// CHECK-NEXT:    memref.dealloc %hidden
// CHECK-NEXT:    func.return
func.func @main(%x: memref<4xi32>, %y: memref<4xi32> {tenfold.output}) attributes {tenfold.layers = ["hidden"]} {
  %c0 = arith.constant 0 : index
  %sums = memref.alloc() : memref<4xi32>
  affine.for %i = 0 to 4 {
    %v = memref.load %x[%i] : memref<4xi32>
    memref.store %v, %sums[%i] : memref<4xi32>
  }
  %hidden = memref.alloc() : memref<4xi32>
  affine.for %i = 0 to 4 {
    %v = memref.load %sums[%c0] : memref<4xi32>
    memref.store %v, %hidden[%i] : memref<4xi32>
  }
  memref.dealloc %sums : memref<4xi32>
  %first = memref.load %hidden[%c0] : memref<4xi32>
  memref.dealloc %hidden : memref<4xi32>
  affine.for %i = 0 to 4 {
    memref.store %first, %y[%i] : memref<4xi32>
  }
  func.return
}
