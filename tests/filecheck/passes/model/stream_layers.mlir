// RUN: xdsl-opt %s --split-input-file -p model-name-layers,model-form-layers,model-stream-layers | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p model-name-layers,model-form-layers,model-stream-layers,model-fuse-layers,model-outline-layers,nn-to-te,sched-auto | filecheck %s --check-prefix AUTO

// The wide tensor is the peak, so its layer runs with the next, strip by strip.
// CHECK:  nn.conv "wide"{{.*}}tenfold.streamed = true
// CHECK:  nn.conv "y"{{.*}}tenfold.strip = {{[0-9]+}}
// AUTO:   sched.compute_at %wide(%y{{.*}}, %h_outer)
// AUTO:   sched.rolling_buffer %wide
builtin.module attributes {tenfold.target = "x86-64-v3 -num-cores=1"} {
  func.func @main(%x: tensor<1x64x64x4xf32>, %u: tensor<1x1x4x96xf32>, %v: tensor<3x3x96x4xf32>) -> tensor<1x62x62x4xf32> {
    %wide = nn.conv "wide"(%x, %u) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x64x64x4xf32>, tensor<1x1x4x96xf32>) -> tensor<1x64x64x96xf32>
    %y = nn.conv "y"(%wide, %v) {data_layout = "NHWC", kernel_layout = "HWIO", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x64x64x96xf32>, tensor<3x3x96x4xf32>) -> tensor<1x62x62x4xf32>
    func.return %y : tensor<1x62x62x4xf32>
  }
}

// -----

// A softmax takes the rows of its product as they are made.
// CHECK:  nn.matmul "product"{{.*}}tenfold.streamed = false
// AUTO:   sched.compute_at %product(%shares
builtin.module attributes {tenfold.target = "x86-64-v3 -num-cores=1"} {
  func.func @main(%x: tensor<999x64xf32>, %w: tensor<64x64xf32>) -> tensor<999x64xf32> {
    %product = nn.matmul "product"(%x, %w) : (tensor<999x64xf32>, tensor<64x64xf32>) -> tensor<999x64xf32>
    %shares = nn.softmax "shares"(%product) {axes = array<i64: 1>} : (tensor<999x64xf32>) -> tensor<999x64xf32>
    func.return %shares : tensor<999x64xf32>
  }
}
