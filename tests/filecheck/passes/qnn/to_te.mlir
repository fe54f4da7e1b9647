// RUN: xdsl-opt %s --split-input-file -p qnn-to-te | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p 'qnn-to-te{schedule=false}' | filecheck %s --check-prefix=PLAIN

// An op that the schedule names is one compute.
// CHECK-LABEL: @named
// CHECK:       %y = te.compute "y"
// CHECK:       qnn.rescale "up" {{.*}} {shifts = array<i64: 33, 33>}
// CHECK:       sched.compute_root %y
// CHECK-NEXT:  func.return
func.func @named(%x: tensor<2x4xi32>) -> tensor<2x4xi32> {
  %y = qnn.fixed_point_multiply "y"(%x) {multiplier = 1288490189, shift = -2} : (tensor<2x4xi32>) -> tensor<2x4xi32>
  sched.compute_root %y
  func.return %y : tensor<2x4xi32>
}

// -----

// Weights are packed, and the sums are computed inside the stage that requantizes them.
// CHECK-LABEL: @fused
// CHECK-NOT:   te.constant "w"
// CHECK:       te.compute "d.staged"
// CHECK:       te.constant "d.packed"
// CHECK:       te.intrinsic "dot_4x4_uint8_int8"
// CHECK:       te.tensor_compute "d.sums"
// CHECK:       sched.compute_inline %d
// CHECK:       sched.compute_at %d_sums(%y,
// Without `schedule`, each op is one compute and no more.
// PLAIN-LABEL: @fused
// PLAIN:       te.constant "w"
// PLAIN-NEXT:  te.compute "d"
// PLAIN:       te.compute "y"
// PLAIN-NOT:   sched.
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-linux-gnu -mcpu=cascadelake"} {
  func.func @fused(%q: tensor<2x4xi8>) -> tensor<2x4xi8> {
    %w = te.constant "w" dense<2> : tensor<4x4xi8>
    %d = qnn.dense "d"(%q, %w) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<4x4xi8>) -> tensor<2x4xi32>
    %y = qnn.requantize "y"(%d) {input_scale = dense<5.000000e-01> : tensor<f32>, input_zero_point = dense<3> : tensor<i32>, output_scale = dense<5.000000e-01> : tensor<f32>, output_zero_point = dense<3> : tensor<i32>} : (tensor<2x4xi32>) -> tensor<2x4xi8>
    func.return %y : tensor<2x4xi8>
  }
}
