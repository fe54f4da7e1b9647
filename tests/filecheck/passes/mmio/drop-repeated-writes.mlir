// RUN: xdsl-opt %s --split-input-file -p mmio-drop-repeated-writes | filecheck %s

// A sure repeat goes, and a sure change needs no comparison. Starts always stay.
// CHECK-LABEL: @static
// CHECK-NOT:   memref.alloca
// CHECK:       mmio.write %r[4], %one
// CHECK-NEXT:  mmio.start
// CHECK-NEXT:  mmio.start
// CHECK-NEXT:  mmio.write %r[4], %two
func.func @static(%r: memref<4xi32>) {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  mmio.write %r[4], %one : memref<4xi32>
  mmio.start %r[0], %one uses [4] : memref<4xi32>
  mmio.write %r[4], %one : memref<4xi32>
  mmio.start %r[0], %one uses [4] : memref<4xi32>
  mmio.write %r[4], %two : memref<4xi32>
  func.return
}

// -----

// Values from a table are compared with a copy, which starts unlike any value.
// CHECK-LABEL: @data
// CHECK-NEXT:  %unwritten = arith.constant -1 : i64
// CHECK-NEXT:  %last4 = memref.alloca() : memref<i64>
// CHECK-NEXT:  memref.store %unwritten, %last4[]
// CHECK:       %[[NEW:.*]] = arith.extui %v : i32 to i64
// CHECK-NEXT:  %[[OLD:.*]] = memref.load %last4[]
// CHECK-NEXT:  %[[DIFFERS:.*]] = arith.cmpi ne, %[[NEW]], %[[OLD]]
// CHECK-NEXT:  scf.if %[[DIFFERS]] {
// CHECK-NEXT:    memref.store %[[NEW]], %last4[]
// CHECK-NEXT:    mmio.write %r[4], %v
// CHECK-NEXT:  }
// CHECK-NEXT:  mmio.start
func.func @data(%r: memref<4xi32>, %table: memref<9xi32>) {
  affine.for %i = 0 to 9 {
    %v = memref.load %table[%i] : memref<9xi32>
    mmio.write %r[4], %v : memref<4xi32>
    mmio.start %r[0], %v uses [4] : memref<4xi32>
  }
  func.return
}
