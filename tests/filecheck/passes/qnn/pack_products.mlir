// RUN: xdsl-opt %s --split-input-file -p qnn-pack-products | xdsl-opt --split-input-file | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p 'qnn-pack-products{choices="q0.registers=1"}' | filecheck %s --check-prefix=CHOSEN

// The weights are packed for the best row of the target's table. Other ops stay, with no schedule.
// CHECK-LABEL: @bytes
// CHECK-NOT:   te.constant "w"
// CHECK:       te.compute "d.staged" {{.*}} : tensor<1x1x1x48xui8>
// CHECK:       te.constant "d.packed" {{.*}} : tensor<1x1x1x1x1x32x4xi8>
// CHOSEN:      te.constant "d.packed" {{.*}} : tensor<1x2x1x1x1x16x4xi8>
// CHECK:       te.intrinsic "dot_32x4_uint8_int8"
// CHECK:       te.tensor_compute "d.sums"
// CHECK:       tenfold.staging = {key = "q0", instruction = "vpdpbusd"
// CHECK:       %d = te.compute "d"
// CHECK:       qnn.fixed_point_multiply "y"(%d)
// CHECK-NEXT:  func.return
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-linux-gnu -mcpu=cascadelake"} {
  func.func @bytes(%q: tensor<12x4xi8>) -> tensor<12x32xi32> {
    %w = te.constant "w" dense<2> : tensor<32x4xi8>
    %d = qnn.dense "d"(%q, %w) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<12x4xi8>, tensor<32x4xi8>) -> tensor<12x32xi32>
    %y = qnn.fixed_point_multiply "y"(%d) {multiplier = 1288490189, shift = -2} : (tensor<12x32xi32>) -> tensor<12x32xi32>
    func.return %y : tensor<12x32xi32>
  }
}

// -----

// Weights that are not known take the first row of 16-bit factors, and are packed in each call.
// CHECK-LABEL: @unknown_weights
// CHECK:       te.compute "d.packed"
// CHECK:       instruction = "smlal"
builtin.module attributes {tenfold.target = "cortex-a76"} {
  func.func @unknown_weights(%q: tensor<2x4xi8>, %w: tensor<4x4xi8>) -> tensor<2x4xi32> {
    %d = qnn.dense "d"(%q, %w) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<4x4xi8>) -> tensor<2x4xi32>
    func.return %d : tensor<2x4xi32>
  }
}

// -----

// A product that the schedule names keeps its axes, and no kernel takes 16-bit data.
// CHECK-LABEL: @left_alone
// CHECK-NEXT:  qnn.dense "named"
// CHECK-NEXT:  qnn.dense "wide"
func.func @left_alone(%q: tensor<2x4xi8>, %h: tensor<2x4xi16>, %w: tensor<4x4xi8>) -> (tensor<2x4xi32>, tensor<2x4xi32>) {
  %a = qnn.dense "named"(%q, %w) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<4x4xi8>) -> tensor<2x4xi32>
  %b = qnn.dense "wide"(%h, %w) {input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi16>, tensor<4x4xi8>) -> tensor<2x4xi32>
  sched.compute_root %a
  func.return %a, %b : tensor<2x4xi32>, tensor<2x4xi32>
}
