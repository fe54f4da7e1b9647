// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

func.func @ops(%x: tensor<8x4xf32>, %i: tensor<3x1xi64>, %u: tensor<3x4xf32>) {
  // CHECK: %iota = nn.iota "iota"() {shape = array<i64: 5>} : () -> tensor<5xi64>
  %iota = nn.iota "iota"() {shape = array<i64: 5>} : () -> tensor<5xi64>
  // CHECK: %extend = nn.extend "extend"(%x) {mode = "wrap", before = array<i64: 1, 0>, after = array<i64: 0, 9>} : (tensor<8x4xf32>) -> tensor<9x13xf32>
  %extend = nn.extend "extend"(%x) {mode = "wrap", before = array<i64: 1, 0>, after = array<i64: 0, 9>} : (tensor<8x4xf32>) -> tensor<9x13xf32>
  // CHECK: %rows = nn.gather_nd "rows"(%x, %i) : (tensor<8x4xf32>, tensor<3x1xi64>) -> tensor<3x4xf32>
  %rows = nn.gather_nd "rows"(%x, %i) : (tensor<8x4xf32>, tensor<3x1xi64>) -> tensor<3x4xf32>
  // CHECK: %each = nn.gather_nd "each"(%u, %i) {batch_dims = 1 : i64} : (tensor<3x4xf32>, tensor<3x1xi64>) -> tensor<3xf32>
  %each = nn.gather_nd "each"(%u, %i) {batch_dims = 1 : i64} : (tensor<3x4xf32>, tensor<3x1xi64>) -> tensor<3xf32>
  // CHECK: %added = nn.scatter_nd "added"(%x, %i, %u) {reduction = "add"} : (tensor<8x4xf32>, tensor<3x1xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>
  %added = nn.scatter_nd "added"(%x, %i, %u) {reduction = "add"} : (tensor<8x4xf32>, tensor<3x1xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>
  // CHECK: %along = nn.scatter_along "along"(%x, %i, %u) {axis = 0 : i64} : (tensor<8x4xf32>, tensor<3x1xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>
  %along = nn.scatter_along "along"(%x, %i, %u) {axis = 0 : i64} : (tensor<8x4xf32>, tensor<3x1xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>
  func.return
}
