// RUN: xdsl-opt %s -p model-plan-arena,model-allocate-arena,model-allocate-arena | filecheck %s

// The temporaries lie in one allocation, and the function keeps the arguments that it had.
// CHECK:      func.func @main(%x: memref<64xf32>) {
// CHECK-NEXT:   %[[ARENA:.*]] = memref.alloc() : memref<256xi8>
// CHECK-NOT:    memref.alloc
// CHECK:        memref.dealloc %[[ARENA]]
// CHECK-NEXT:   func.return
func.func @main(%x: memref<64xf32>) {
  %t = memref.alloc() : memref<64xf32>
  %i = arith.constant 0 : index
  %v = memref.load %x[%i] : memref<64xf32>
  memref.store %v, %t[%i] : memref<64xf32>
  memref.dealloc %t : memref<64xf32>
  func.return
}
