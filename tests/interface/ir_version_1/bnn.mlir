// tenfold IR, version 1
builtin.module {
  func.func @convolution(%words: tensor<?x4xui64>) -> tensor<?x1xui64> {
    %x = bnn.unpack int8 %words : tensor<?x4xui64> -> tensor<?x5x5x1xi8>
    %v = bnn.window %x kernel [2, 1] stride [1, 2] padding [0, 0, 0, 0] : tensor<?x5x5x1xi8> -> tensor<?x4x3x2xi8>
    %s = bnn.matvec dot int8 %v bits 2 pe 1 simd 2 : tensor<?x4x3x2xi8> -> tensor<?x4x3x1xi32> weights dense<[[-2, 0]]> : tensor<1x2xi8>
    %t = bnn.threshold s24 %s : tensor<?x4x3x1xi32> -> tensor<?x4x3x1xi8> thresholds dense<[[5, -3]]> : tensor<1x2xi64>
    %p = bnn.max_pool %t size 2 : tensor<?x4x3x1xi8> -> tensor<?x2x1x1xi8>
    %f = bnn.flatten %p : tensor<?x2x1x1xi8> -> tensor<?x2xi8>
    %out = bnn.pack ternary %f : tensor<?x2xi8> -> tensor<?x1xui64>
    func.return %out : tensor<?x1xui64>
  }
  func.func @bits(%map: tensor<1x2x2x3xi1>, %x: tensor<7x3xi1>) {
    %v = bnn.window %map kernel [3, 3] stride [1, 1] padding [1, 1, 0, 0] : tensor<1x2x2x3xi1> -> tensor<1x1x1x27xi8>
    %s = bnn.matvec xnor_popcount bit %x bits 1 pe 2 simd 3 : tensor<7x3xi1> -> tensor<7x2xi32> weights dense<1> : tensor<2x3xi8> unused_thresholds dense<9> : tensor<2x1xi64>
    func.return
  }
}
