// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: offset 2 is not a multiple of 4 within the window's 16 bytes
func.func @f(%r: memref<4xi32>, %v: i32, %us: i64) {
  mmio.write %r[2], %v : memref<4xi32>
  func.return
}

// -----

// CHECK: offset 16 is not
func.func @f(%r: memref<4xi32>, %v: i32, %us: i64) {
  %x = mmio.read %r[16] : memref<4xi32>
  func.return
}

// -----

// CHECK: offset -4 is not
func.func @f(%r: memref<4xi32>, %v: i32, %us: i64) {
  mmio.start %r[0], %v uses [-4] : memref<4xi32>
  func.return
}

// -----

// CHECK: the mask must have at least one of 32 bits set
func.func @f(%r: memref<4xi32>, %v: i32, %us: i64) {
  mmio.poll %r[0] mask 0 timeout %us else "never" : memref<4xi32>
  func.return
}

// -----

// CHECK: a register window is a static memref<Nxi32>, not memref<?xi32>
func.func @f(%r: memref<?xi32>) {
  %x = mmio.read %r[0] : memref<?xi32>
  func.return
}

// -----

// CHECK: a register window is a static memref<Nxi32>, not memref<4xi8>
func.func @f(%r: memref<4xi8>) {
  %x = mmio.read %r[0] : memref<4xi8>
  func.return
}

// -----

// CHECK: Expected attribute i64 but got i32
func.func @f(%r: memref<4xi32>, %v: i32, %us: i64) {
  "mmio.release"(%v, %us) : (i32, i64) -> ()
  func.return
}
