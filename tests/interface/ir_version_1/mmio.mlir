// tenfold IR, version 1
builtin.module {
  func.func @accesses(%r: memref<4xi32>, %v: i32, %address: i64, %n: i64) {
    mmio.release %address, %n
    mmio.write %r[12], %v : memref<4xi32>
    mmio.start %r[0], %v uses [8, 12] : memref<4xi32>
    mmio.poll %r[0] mask 2 timeout %n else "no answer" : memref<4xi32>
    %first = mmio.read %r[4] : memref<4xi32>
    %second = mmio.read %r[4] : memref<4xi32>
    mmio.acquire %address, %n
    func.return
  }
}
