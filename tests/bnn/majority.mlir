// Whether most of three pixels are light. Every later release must load this file as it is.
func.func @network(%words: tensor<?x1xui64>) -> tensor<?x1xui64> attributes {
  bnn.generation = "final", bnn.classes = ["dark", "light"], bnn.image_shape = array<i64: 3>
} {
  %x = bnn.unpack bit %words : tensor<?x1xui64> -> tensor<?x3xi1>
  %sums = bnn.matvec xnor_popcount bit %x bits 1 pe 2 simd 3 : tensor<?x3xi1> -> tensor<?x2xi32>
    weights dense<[[-1, -1, -1], [1, 1, 1]]> : tensor<2x3xi8>
  %y = bnn.threshold s16 %sums : tensor<?x2xi32> -> tensor<?x2xi1>
    thresholds dense<1> : tensor<2x1xi64>
  %output = bnn.pack bit %y : tensor<?x2xi1> -> tensor<?x1xui64>
  func.return %output : tensor<?x1xui64>
}
