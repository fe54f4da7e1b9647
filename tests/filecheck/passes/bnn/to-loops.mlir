// RUN: xdsl-opt %s --split-input-file -p bnn-to-loops | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p 'bnn-to-loops{form=minority pixels=true}' | filecheck %s --check-prefix FORCED

// With AVX2, blocks of 256 images are bit-sliced once 141 are there, and the rest run one by one.
// CHECK-LABEL: module attributes {tenfold.target = "x86-64-v3", tenfold.optimized}
// CHECK:       func.func private @net_layer0_neurons(
// CHECK:       func.func private @net_layer0_popcount(
// CHECK:         math.ctpop %{{.*}} : vector<128xi8>
// CHECK:       func.func @net(%words: memref<?x1xi64>
// CHECK:         arith.constant 115 : index
// CHECK:           func.call @net_slice(
// CHECK:           func.call @net_block(
// CHECK:           func.call @net_unslice(
// CHECK:         } {tenfold.loop = "parallel"}
// CHECK:           func.call @net_image(
// CHECK:         } {tenfold.loop = "parallel"}

// FORCED-NOT:  @net_block
// FORCED:      func.func private @net_layer0_minority(
// FORCED:      func.func @net_pixels(%images: memref<?x8xi8>
// FORCED:      func.func @net_classify(%images: memref<?x8xi8>
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @net(%words: tensor<?x1xui64>) -> tensor<?x1xui64> {
    %x = bnn.unpack bit %words : tensor<?x1xui64> -> tensor<?x8xi1>
    %sums = bnn.matvec xnor_popcount bit %x bits 1 pe 1 simd 1 : tensor<?x8xi1> -> tensor<?x2xi32> weights dense<1> : tensor<2x8xi8>
    %y = bnn.threshold s16 %sums : tensor<?x2xi32> -> tensor<?x2xi1> thresholds dense<[[3], [5]]> : tensor<2x1xi64>
    %out = bnn.pack bit %y : tensor<?x2xi1> -> tensor<?x1xui64>
    func.return %out : tensor<?x1xui64>
  }
}

// -----

// A microcontroller gets plain popcounts, one small buffer and no threads.
// CHECK-LABEL: module attributes {tenfold.target = "cortex-m4"}
// CHECK:       func.func private @net_layer0_portable(
// CHECK:         math.ctpop %{{.*}} : vector<8xi32>
// CHECK:       func.func @net(
// CHECK:         %memory = memref.alloc() {{.*}}: memref<256xi8>
// CHECK-NOT:     parallel
// CHECK:         memref.dealloc %memory
builtin.module attributes {tenfold.target = "cortex-m4"} {
  func.func @net(%words: tensor<?x1xui64>) -> tensor<?x1xui64> {
    %x = bnn.unpack bit %words : tensor<?x1xui64> -> tensor<?x8xi1>
    %sums = bnn.matvec dot bit %x bits 1 pe 1 simd 1 : tensor<?x8xi1> -> tensor<?x2xi32> weights dense<1> : tensor<2x8xi8>
    %out = bnn.pack int16 %sums : tensor<?x2xi32> -> tensor<?x1xui64>
    func.return %out : tensor<?x1xui64>
  }
}
