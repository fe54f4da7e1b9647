// RUN: xdsl-opt %s --split-input-file -p sched-auto | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p 'sched-auto{choices="2.rows=4"}' | filecheck %s --check-prefix=CHOSEN

// A product written b * a is still a contraction: 6 by 16 accumulators fill AVX2's registers.
// CHECK-LABEL: @product
// CHECK:       %C_local = sched.cache_write %C scope = "local"
// CHECK:       %j_outer, %j_inner = sched.split %C({{.*}}) factor = 16
// CHECK:       %i_outer, %i_inner = sched.split %C({{.*}}) factor = 6
// CHOSEN:      %i_outer, %i_inner = sched.split %C({{.*}}) factor = 4
// CHECK:       sched.parallel %C(%j_outer)
// CHECK:       sched.compute_at %C_local(%C, %i_outer)
// CHECK:       %B_local = sched.cache_read %B(%C_local)
// CHECK-NEXT:  sched.compute_at %B_local(%C, %j_outer)
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-unknown-linux-gnu -mcpu=haswell -num-cores=4"} {
  func.func @product(%A: tensor<600x512xf32>, %B: tensor<512x512xf32>) -> tensor<600x512xf32> {
    %C = te.compute "C" (%i, %j) : tensor<600x512xf32> {
      %c0 = arith.constant 0 : index
      %c512 = arith.constant 512 : index
      %zero = arith.constant 0.0 : f32
      %sum = te.reduce (%k = %c0 to %c512) identity(%zero) : f32 {
        %a = te.read %A[%i, %k] : tensor<600x512xf32>
        %b = te.read %B[%k, %j] : tensor<512x512xf32>
        %p = arith.mulf %b, %a : f32
        te.yield %p : f32
      } combine(%x, %y) {
        %z = arith.addf %x, %y : f32
        te.yield %z : f32
      }
      te.yield %sum : f32
    }
    func.return %C : tensor<600x512xf32>
  }
}

// -----

// A stage that is scheduled already is left alone, and so its producer is not inlined into it.
// CHECK-LABEL: @partly_scheduled
// CHECK:       sched.compute_root %C
// CHECK-NOT:   %C(
// CHECK-NOT:   sched.compute_inline
// CHECK-NOT:   sched.parallel
// CHECK:       sched.vectorize %B
// CHECK-NEXT:  func.return
func.func @partly_scheduled(%A: tensor<100xf32>) -> tensor<100xf32> {
  %B = te.compute "B" (%i) : tensor<100xf32> {
    %a = te.read %A[%i] : tensor<100xf32>
    te.yield %a : f32
  }
  %C = te.compute "C" (%i) : tensor<100xf32> {
    %b = te.read %B[%i] : tensor<100xf32>
    te.yield %b : f32
  }
  sched.compute_root %C
  func.return %C : tensor<100xf32>
}
