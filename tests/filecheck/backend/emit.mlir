// RUN: xdsl-opt %s --split-input-file -t tenfold-llvm | filecheck %s

// Arguments do not alias and have only their natural alignment. Tiles are reserved on entry.
// CHECK-LABEL: define internal i32 @kernel.malloc(ptr noalias %a.0, i64 %a_size.1, i64 %n.2)
// CHECK-NEXT:  entry:
// CHECK-NEXT:    alloca [8 x float], align 64
// CHECK:       i_loop.{{\d+}}:
// CHECK:         getelementptr inbounds float, ptr %a.0
// CHECK-NEXT:    load <8 x float>, ptr %{{.*}}, align 4
// CHECK:       define i32 @entry.malloc(ptr
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @malloc(%a: memref<?xf32>, %n: index) {
    affine.for %i = 0 to %n {
      %tile = memref.alloca() : memref<8xf32>
      %v = vector.load %a[%i] : memref<?xf32>, vector<8xf32>
    }
    func.return
  }
}

// -----

// A microcontroller has 32-bit indices, and runs a parallel loop itself.
// CHECK-LABEL: target triple = "thumbv7em-unknown-none-gnueabihf"
// CHECK:       call i32 @kernel.body(i32 0, i32 %n.0)
// CHECK-NOT:   tenfold_parallel_for
builtin.module attributes {tenfold.target = "cortex-m4"} {
  func.func private @body(%begin: index, %end: index) {
    func.return
  }
  func.func @f(%n: index) {
    native.parallel_for @body[%n]() : ()
    func.return
  }
}
