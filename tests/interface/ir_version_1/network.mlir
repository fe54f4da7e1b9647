// tenfold IR, version 1
builtin.module {
  func.func @network(%words: tensor<?x1xui64>) -> tensor<?x1xui64> attributes {bnn.generation = "final", bnn.classes = ["a", "b", "c"], bnn.image_shape = array<i64: 2, 4>} {
    %input = bnn.unpack bit %words : tensor<?x1xui64> -> tensor<?x8xi1>
    %sums0 = bnn.matvec xnor_popcount bit %input bits 1 pe 1 simd 8 : tensor<?x8xi1> -> tensor<?x4xi32> weights dense<[[1, -1, -1, 1, -1, -1, 1, 1], [-1, -1, 1, -1, -1, 1, 1, -1], [-1, 1, -1, -1, 1, 1, -1, -1], [1, -1, -1, 1, 1, -1, -1, 1]]> : tensor<4x8xi8>
    %layer0 = bnn.threshold s16 %sums0 : tensor<?x4xi32> -> tensor<?x4xi1> thresholds dense<3> : tensor<4x1xi64>
    %sums1 = bnn.matvec xnor_popcount bit %layer0 bits 1 pe 1 simd 4 : tensor<?x4xi1> -> tensor<?x3xi32> weights dense<[[1, -1, 1, -1], [-1, 1, -1, 1], [-1, -1, 1, -1]]> : tensor<3x4xi8>
    %output = bnn.pack int16 %sums1 : tensor<?x3xi32> -> tensor<?x1xui64>
    func.return %output : tensor<?x1xui64>
  }
}
