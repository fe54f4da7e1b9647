// RUN: xdsl-opt %s --split-input-file -p model-plan-arena,model-repeat-layers | filecheck %s

// "a" is dead before "c" is written, so they share their bytes. Each call can then be repeated.
// CHECK-LABEL: func.func @chain(
// CHECK-SAME:    %arena: memref<228xi8> {tenfold.name = "arena", tenfold.output}, %repeats: memref<4xi32>
// CHECK-SAME:    tenfold.arena_bytes = 228 : i64, tenfold.arena_alignment = 64 : i64, tenfold.scratch_bytes = 0
// CHECK:         %a = memref.view %arena[%{{.*}}][] {tenfold.block = array<i64: 0, 1, 0, 100>} : memref<228xi8> to memref<25xi32>
// CHECK-NEXT:    arith.constant 128 : index
// CHECK-NEXT:    %b = memref.view
// CHECK-NEXT:    arith.constant 0 : index
// CHECK-NEXT:    %c = memref.view
// CHECK:         memref.load %repeats
// CHECK:         scf.for
// CHECK-NEXT:      func.call @step(%x, %a)
// CHECK-NOT:     dealloc
func.func private @step(%from: memref<25xi32>, %to: memref<25xi32>) attributes {tenfold.layer = "step"} {
  func.return
}
func.func @chain(%x: memref<25xi32>, %y: memref<25xi32>) {
  %a = memref.alloc() : memref<25xi32>
  %b = memref.alloca() : memref<25xi32>
  %c = memref.alloc() : memref<25xi32>
  func.call @step(%x, %a) : (memref<25xi32>, memref<25xi32>) -> ()
  func.call @step(%a, %b) : (memref<25xi32>, memref<25xi32>) -> ()
  func.call @step(%b, %c) : (memref<25xi32>, memref<25xi32>) -> ()
  func.call @step(%c, %y) : (memref<25xi32>, memref<25xi32>) -> ()
  memref.dealloc %a : memref<25xi32>
  func.return
}

// -----

// What fits in 128 KiB goes on the stack. The rest has a part of the arena for each of two cores,
// which reaches the inner function as an argument.
// CHECK-LABEL: func.func private @rows(
// CHECK-SAME:    %[[MEMORY:.*]]: memref<400000xi8> {llvm.noalias, tenfold.output}
// CHECK:         affine.for %[[CORE:.*]] = 0 to 2 {
// CHECK:           %[[STOP:.*]] = arith.minsi
// CHECK-NEXT:      scf.for %i = {{.*}} to %[[STOP]]
// CHECK-NEXT:        memref.alloca() : memref<40000xi8>
// CHECK:             %[[AT:.*]] = affine.apply affine_map<(d0) -> ((d0 * 200000))> (%[[CORE]])
// CHECK-NEXT:        %large = memref.view %[[MEMORY]][%[[AT]]][]
// CHECK:         } {tenfold.loop = "parallel"}
// CHECK-LABEL: func.func @main(
// CHECK-SAME:    tenfold.arena_bytes = 400000 : i64, {{.*}} tenfold.scratch_bytes = 40000
builtin.module attributes {tenfold.target = "llvm -num-cores=2"} {
  func.func private @rows() {
    affine.for %i = 0 to 9 {
      %small = memref.alloc() : memref<10000xi32>
      %large = memref.alloc() : memref<50000xi32>
      memref.dealloc %large : memref<50000xi32>
    } {tenfold.loop = "parallel"}
    func.return
  }
  func.func @main() {
    func.call @rows() : () -> ()
    func.return
  }
}
