// RUN: xdsl-opt %s -p qnn-choose-signs | filecheck %s

// vpdpbusd takes unsigned data. The argument keeps its dtype, and the tensor inside changes.
// CHECK:  qnn.dense "a"(%x, %w) {{.*}} : (tensor<2x4xi8>,
// CHECK:  qnn.requantize "b"{{.*}}output_zero_point = dense<123>{{.*}} -> tensor<2x4xui8>
// CHECK:  qnn.dense "y"{{.*}}input_zero_point = dense<123>
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-linux-gnu -mcpu=cascadelake"} {
  func.func @main(%x: tensor<2x4xi8>, %w: tensor<4x4xi8>) -> tensor<2x4xi32> {
    %a = qnn.dense "a"(%x, %w) {input_zero_point = dense<0> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<4x4xi8>) -> tensor<2x4xi32>
    %b = qnn.requantize "b"(%a) {input_scale = dense<3.0e-03> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>, output_scale = dense<1.0> : tensor<f32>, output_zero_point = dense<-5> : tensor<i32>} : (tensor<2x4xi32>) -> tensor<2x4xi8>
    %y = qnn.dense "y"(%b, %w) {input_zero_point = dense<-5> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x4xi8>, tensor<4x4xi8>) -> tensor<2x4xi32>
    func.return %y : tensor<2x4xi32>
  }
}
