// RUN: xdsl-opt %s --print-op-generic | xdsl-opt | xdsl-opt | filecheck %s

!rows = tensor<?x4xf32, #te.sizes<["n"], n = 1 to 9>>
!image = tensor<?xi8, #te.sizes<["side"], side = 32 to 640 step 32>>

// CHECK-LABEL: @open
func.func @open(%x: !rows, %image: !image) {
  // An expression is printed in its one form.
  // CHECK: shape = #te.sizes<["n * 2", 2], n = 1 to 9>
  %pairs = nn.reshape "pairs"(%x) {shape = #te.sizes<["n + n", 2], n = 1 to 9>}
    : (!rows) -> tensor<?x2xf32, #te.sizes<["2 * n"], n = 1 to 9>>
  // CHECK: nn.sizes "shape"() {values = #te.sizes<["(n + 1) // 2", "side", 3], n = 1 to 9, side = 32 to 640 step 32>}
  %shape = nn.sizes "shape"() {values = #te.sizes<["n - n // 2", "side", 3], n = 1 to 9, side = 32 to 640 step 32>}
    : () -> tensor<3xi64>
  // CHECK: te.size <["n - 1"], n = 1 to 9>
  %last = te.compute "last" (%j) : tensor<4xf32> {
    %i = te.size <["n - 1"], n = 1 to 9>
    %value = te.read %x[%i, %j] : !rows
    te.yield %value : f32
  }
  func.return
}
