// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP
// Stock passes leave every access where it is, the unused and the repeated too.
// RUN: xdsl-opt %s -p canonicalize,cse | filecheck %s

// CHECK-LABEL: @accesses
func.func @accesses(%r: memref<4xi32>, %v: i32, %address: i64, %n: i64) {
  // CHECK-NEXT: mmio.release %address, %n
  mmio.release %address, %n
  // CHECK-NEXT: mmio.write %r[12], %v : memref<4xi32>
  mmio.write %r[12], %v : memref<4xi32>
  // CHECK-NEXT: mmio.start %r[0], %v uses [8, 12] : memref<4xi32>
  mmio.start %r[0], %v uses [8, 12] : memref<4xi32>
  // CHECK-NEXT: mmio.poll %r[0] mask 2 timeout %n else "no answer" : memref<4xi32>
  mmio.poll %r[0] mask 2 timeout %n else "no answer" : memref<4xi32>
  // CHECK-NEXT: %first = mmio.read %r[4] : memref<4xi32>
  %first = mmio.read %r[4] : memref<4xi32>
  // CHECK-NEXT: %second = mmio.read %r[4] : memref<4xi32>
  %second = mmio.read %r[4] : memref<4xi32>
  // CHECK-NEXT: mmio.acquire %address, %n
  mmio.acquire %address, %n
  func.return
}
