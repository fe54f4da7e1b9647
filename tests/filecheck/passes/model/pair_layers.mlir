// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-pair-layers | filecheck %s
// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-open-layers | filecheck %s --check-prefix OPEN

// CHECK:       nn.layer "y"
// CHECK-NEXT:    nn.conv "wide"
// CHECK-NEXT:    nn.conv "y"
// OPEN:        func.func @main
// OPEN-NEXT:     nn.conv "wide"
// OPEN-NEXT:     nn.conv "y"
builtin.module attributes {tenfold.target = "x86-64-v3 -num-cores=1"} {
  func.func @main(%x: tensor<1x8x8x4xf32>, %u: tensor<1x1x4x32xf32>, %v: tensor<3x3x1x32xf32>) -> tensor<1x8x8x32xf32> {
    %wide = nn.conv "wide"(%x, %u) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x8x8x4xf32>, tensor<1x1x4x32xf32>) -> tensor<1x8x8x32xf32>
    %y = nn.conv "y"(%wide, %v) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>, groups = 32} : (tensor<1x8x8x32xf32>, tensor<3x3x1x32xf32>) -> tensor<1x8x8x32xf32>
    func.return %y : tensor<1x8x8x32xf32>
  }
}
