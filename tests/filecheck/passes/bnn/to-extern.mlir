// RUN: xdsl-opt %s -p bnn-to-extern | filecheck %s

// Two layers become one extern, whose second result is its working memory.
// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    %out, %{{.*}} = te.extern "out" (%x) : tensor<1x3xi32>, tensor<256xi8> {
// CHECK:           func.call @bnn_layers(
// CHECK-NOT:     bnn.
// CHECK:         func.return %out
// CHECK:       func.func private @bnn_layer0_popcount(
// CHECK:       func.func private @bnn_layer1_popcount(
builtin.module attributes {tenfold.target = "cortex-a53"} {
  func.func @main(%x: tensor<1x8xi1>) -> tensor<1x3xi32> {
    %sums = bnn.matvec dot bit %x bits 1 pe 1 simd 1 : tensor<1x8xi1> -> tensor<1x2xi32> weights dense<1> : tensor<2x8xi8>
    %y = bnn.threshold s16 %sums : tensor<1x2xi32> -> tensor<1x2xi1> thresholds dense<[[3], [5]]> : tensor<2x1xi64>
    %out = bnn.matvec dot bit %y bits 1 pe 1 simd 1 : tensor<1x2xi1> -> tensor<1x3xi32> weights dense<-1> : tensor<3x2xi8>
    func.return %out : tensor<1x3xi32>
  }
}
