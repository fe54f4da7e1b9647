// RUN: xdsl-opt %s --split-input-file -p mmio-drop-dead-writes | filecheck %s

// Register 4 is overwritten, the start does not use 8, and nothing follows the last write.
// CHECK-LABEL: @straight
// CHECK-NEXT:  mmio.write %r[4], %b
// CHECK-NEXT:  mmio.start
// CHECK-NEXT:  func.return
func.func @straight(%r: memref<4xi32>, %a: i32, %b: i32) {
  mmio.write %r[4], %a : memref<4xi32>
  mmio.write %r[8], %a : memref<4xi32>
  mmio.write %r[4], %b : memref<4xi32>
  mmio.start %r[0], %a uses [4] : memref<4xi32>
  mmio.write %r[4], %a : memref<4xi32>
  func.return
}

// -----

// The next iteration uses the write at the end of the body.
// CHECK-LABEL: @carried
// CHECK:       mmio.start
// CHECK-NEXT:  mmio.write %r[4], %b
func.func @carried(%r: memref<4xi32>, %a: i32, %b: i32) {
  mmio.write %r[4], %a : memref<4xi32>
  affine.for %i = 0 to 2 {
    mmio.start %r[0], %a uses [4] : memref<4xi32>
    mmio.write %r[4], %b : memref<4xi32>
  }
  func.return
}

// -----

// Another function relies on register 4, but not on 8.
// CHECK-LABEL: @prepare
// CHECK-NEXT:  mmio.write %r[4]
// CHECK-NEXT:  func.return
func.func @prepare(%r: memref<4xi32>, %a: i32) {
  mmio.write %r[4], %a : memref<4xi32>
  mmio.write %r[8], %a : memref<4xi32>
  func.return
}
func.func @go(%r: memref<4xi32>, %a: i32) {
  mmio.start %r[0], %a uses [4] : memref<4xi32>
  func.return
}

// -----

// A call may do anything with the registers.
// CHECK-LABEL: @calls
// CHECK-NEXT:  mmio.write
// CHECK-NEXT:  func.call
// CHECK-NEXT:  mmio.write
func.func @calls(%r: memref<4xi32>, %a: i32) {
  mmio.write %r[4], %a : memref<4xi32>
  func.call @elsewhere() : () -> ()
  mmio.write %r[4], %a : memref<4xi32>
  func.return
}
func.func private @elsewhere()
