// RUN: xdsl-opt %s --split-input-file -p qnn-select-instructions | filecheck %s

builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-linux-gnu -mcpu=alderlake"} {
  // A small scale needs only the high halves of the even and of the odd products.
  // CHECK-LABEL:   @small_scale
  // CHECK-COUNT-2: arith.muli {{.*}} : vector<4xi64>
  // CHECK:         vector.shuffle {{.*}} [1, 9, 3, 11, 5, 13, 7, 15]
  // CHECK:         "llvm.x86.avx2.packssdw"
  // CHECK:         "llvm.x86.avx2.packuswb"
  func.func @small_scale(%x: vector<8xi32>, %m: vector<8xi32>, %s: vector<8xi32>) {
    %0 = qnn.rescale "up" %x, %m, %s {shifts = array<i64: 33, 40>} : (vector<8xi32>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
    %1 = qnn.saturate %0 {offset = 3, low = 0, high = 255} : (vector<8xi32>) -> vector<8xi8>
    func.return
  }

  // A table of bytes is sixteen registers, and the high bits of an index choose among them.
  // CHECK-LABEL:    @table
  // CHECK-COUNT-16: "llvm.x86.avx2.pshuf.b"
  // CHECK-NOT:      vec.gather
  func.func @table(%t: memref<256xi8>, %o: index, %i: vector<32xi32>, %m: vector<32xi1>, %p: vector<32xi8>) {
    %0 = vec.gather %t[%o] [%i], %m, %p : memref<256xi8>, vector<32xi32>, vector<32xi1>, vector<32xi8> into vector<32xi8>
    func.return
  }

  // The instruction takes in the addition.
  // CHECK-LABEL: @accumulate
  // CHECK:       "llvm.x86.avx512.vpdpbusd.256"(%total,
  // CHECK-NEXT:  func.return
  func.func @accumulate(%total: vector<8xi32>, %x: vector<8xi32>, %w: vector<8xi32>) {
    %0 = qnn.dot "u8s8" %x, %w : (vector<8xi32>, vector<8xi32>) -> vector<8xi32>
    %1 = arith.addi %total, %0 : vector<8xi32>
    func.return
  }
}

// -----

builtin.module attributes {tenfold.target = "x86-64-v3"} {
  // Pairs that are promised to fit 16 bits are summed there, and then widened.
  // CHECK-LABEL: @narrow_pairs
  // CHECK:       "llvm.x86.avx2.pmadd.ub.sw"
  // CHECK:       "llvm.x86.avx2.pmadd.wd"
  // CHECK-LABEL: @any_bytes
  // CHECK-NOT:   pmadd.ub.sw
  func.func @narrow_pairs(%x: vector<8xi32>, %w: vector<8xi32>) -> vector<8xi32> {
    %0 = qnn.dot "u8s7" %x, %w : (vector<8xi32>, vector<8xi32>) -> vector<8xi32>
    func.return %0 : vector<8xi32>
  }
  func.func @any_bytes(%x: vector<8xi32>, %w: vector<8xi32>) -> vector<8xi32> {
    %0 = qnn.dot "u8s8" %x, %w : (vector<8xi32>, vector<8xi32>) -> vector<8xi32>
    func.return %0 : vector<8xi32>
  }
}
