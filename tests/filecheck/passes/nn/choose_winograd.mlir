// RUN: xdsl-opt %s -p nn-choose-winograd | filecheck %s
// RUN: xdsl-opt %s -p nn-choose-winograd,nn-to-te | filecheck %s --check-prefix TE

// The second has too few output channels, and the third has no constant weights.
// CHECK:      nn.conv "a"{{.*}}winograd = 4
// CHECK-NOT:  winograd
// TE:         te.constant "a.weights" {{.*}} tensor<6x6x8x16xf32>
// TE:         te.compute "a.sums" {{.*}} tensor<1x6x6x3x3x16xf32>
func.func @main(%x: tensor<1x9x9x8xf32>, %w: tensor<3x3x8x16xf32>) -> tensor<1x9x9x16xf32> {
  %wide = te.constant "wide" dense<0.5> : tensor<3x3x8x16xf32>
  %narrow = te.constant "narrow" dense<0.5> : tensor<3x3x16x8xf32>
  %a = nn.conv "a"(%x, %wide) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x9x9x8xf32>, tensor<3x3x8x16xf32>) -> tensor<1x9x9x16xf32>
  %b = nn.conv "b"(%a, %narrow) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x9x9x16xf32>, tensor<3x3x16x8xf32>) -> tensor<1x9x9x8xf32>
  %c = nn.conv "c"(%b, %w) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x9x9x8xf32>, tensor<3x3x8x16xf32>) -> tensor<1x9x9x16xf32>
  func.return %c : tensor<1x9x9x16xf32>
}
