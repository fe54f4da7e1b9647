// RUN: xdsl-opt %s -p 'qnn-pack-products,qnn-to-te{schedule=false}' | xdsl-opt -p sched-auto | filecheck %s
// RUN: xdsl-opt %s -p qnn-to-te | filecheck %s
// RUN: xdsl-opt %s -p 'qnn-to-te{choices="q0.pixels=3"}' | filecheck %s --check-prefix=CHOSEN
// RUN: xdsl-opt %s -p 'qnn-pack-products,qnn-to-te{schedule=false}' | sed 's/"pmaddwd"/"sdot"/' | not xdsl-opt -p sched-auto 2>&1 | filecheck %s --check-prefix=FOREIGN
// RUN: xdsl-opt %s -p 'qnn-pack-products,qnn-to-te{schedule=false}' | sed 's/row_span/span/' | not xdsl-opt -p sched-auto 2>&1 | filecheck %s --check-prefix=DAMAGED

// A kernel with packed weights gets the nest of any product, inside the stage that finishes it.
// Its data is staged for each block of rows.
// CHECK:       sched.compute_inline %d
// CHECK:       %[[BLOCK:\w+]], %[[ROWS:\w+]] = sched.split %y({{.*}}) factor = 24
// CHECK:       %[[PANEL:\w+]], %[[LANES:\w+]] = sched.split %y({{.*}}) factor = 16
// CHECK:       %[[TILE:\w+]], %[[ROW:\w+]] = sched.split %y(%[[ROWS]]) factor = 6
// CHOSEN:      sched.split %y({{.*}}) factor = 3
// CHECK-NEXT:  sched.reorder %y(%[[BLOCK]], %[[PANEL]], %[[TILE]], %[[ROW]], %[[LANES]])
// CHECK-NEXT:  sched.unroll %y(%[[ROW]])
// CHECK-NEXT:  sched.vectorize %y(%[[LANES]])
// CHECK-NEXT:  sched.compute_at %d_sums(%y, %[[TILE]])
// CHECK:       sched.compute_at %d_staged(%y, %[[BLOCK]])

// FOREIGN:     'd.sums' was packed for 'sdot', which the target
// DAMAGED:     tenfold.staging needs key, instruction, row_span
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-linux-gnu -mcpu=haswell -num-cores=1"} {
  func.func @dense(%q: tensor<24x64xi8>) -> tensor<24x32xi32> {
    %w = te.constant "w" dense<99> : tensor<32x64xi8>
    %d = qnn.dense "d"(%q, %w) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<24x64xi8>, tensor<32x64xi8>) -> tensor<24x32xi32>
    %y = qnn.fixed_point_multiply "y"(%d) {multiplier = 1288490189, shift = -2} : (tensor<24x32xi32>) -> tensor<24x32xi32>
    func.return %y : tensor<24x32xi32>
  }
}
