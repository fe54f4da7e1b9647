// RUN: xdsl-opt %s -p 'bnn-fold{cycles=16}' | filecheck %s
// RUN: REFUSALS %s -p 'bnn-fold{cycles=8}' | filecheck %s --check-prefix REFUSED

// REFUSED: layer 2 cannot be folded into 8 cycles: at its widest, PE 4 and SIMD 5, it takes 9.
func.func @layers(%a: tensor<?x6xi1>, %b: tensor<?x128xi8>, %c: tensor<?x3x3x5xi1>) {
  // 60 products need 4 lanes, and 4 divides neither side.
  // CHECK: %a bits 1 pe 2 simd 2
  %0 = bnn.matvec dot bit %a bits 1 pe 10 simd 6 : tensor<?x6xi1> -> tensor<?x10xi32> weights dense<1> : tensor<10x6xi8>
  // 64 lanes, but a word holds only 32 of these weights.
  // CHECK: %b bits 2 pe 2 simd 32
  %1 = bnn.matvec dot ternary %b bits 2 pe 1 simd 1 : tensor<?x128xi8> -> tensor<?x8xi32> weights dense<0> : tensor<8x128xi8>
  // A convolution pays for each of its nine positions.
  // CHECK: %c bits 1 pe 4 simd 5
  %2 = bnn.matvec dot bit %c bits 1 pe 1 simd 1 : tensor<?x3x3x5xi1> -> tensor<?x3x3x4xi32> weights dense<1> : tensor<4x5xi8>
  func.return
}
