// RUN: xdsl-opt %s --split-input-file -t tenfold-llvm | filecheck %s

// CHECK-LABEL: target triple = "armv7
// CHECK:       call void @llvm.arm.dsb(i32 15)
// CHECK:       store volatile i32
// CHECK-NEXT:  call void @llvm.arm.dmb(i32 15)
// CHECK-NEXT:  store volatile i32
// CHECK:       mul i64 %{{.*}}, 300
// CHECK:       load volatile i32
// CHECK:       label %exit
// CHECK:       answered
// CHECK-NEXT:  call void @llvm.arm.dmb(i32 15)
builtin.module attributes {tenfold.target = "cortex-a9"} {
  func.func @go(%r: memref<4xi32> {tenfold.output}, %v: i32, %n: i64) {
    mmio.release %n, %n
    mmio.write %r[4], %v : memref<4xi32>
    mmio.start %r[0], %v uses [4] : memref<4xi32>
    mmio.poll %r[0] mask 2 timeout %n else "no answer" : memref<4xi32>
    func.return
  }
}

// -----

// CHECK-LABEL: target triple = "x86_64
// CHECK:       load volatile i32
// CHECK-NEXT:  fence release
// CHECK-NEXT:  store volatile i32
builtin.module attributes {tenfold.target = "x86-64"} {
  func.func @echo(%r: memref<4xi32> {tenfold.output}) {
    %v = mmio.read %r[8] : memref<4xi32>
    mmio.start %r[0], %v uses [4] : memref<4xi32>
    func.return
  }
}
