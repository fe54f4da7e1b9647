// RUN: xdsl-opt %s -p nn-simplify-indexing | filecheck %s

// 5, 3, 1 is a slice, also where the first is counted from the end.
// CHECK-LABEL: @evenly_spaced
// CHECK-NEXT:  nn.slice "y"(%x) {axes = array<i64: 0>, starts = array<i64: 5>, steps = array<i64: -2>, counts = array<i64: 3>}
// CHECK-NEXT:  func.return
func.func @evenly_spaced(%x: tensor<6xf32>) -> tensor<3xf32> {
  %i = te.constant "i" dense<[-1, 3, 1]> : tensor<3xi64>
  %y = nn.gather "y"(%x, %i) {axis = 0} : (tensor<6xf32>, tensor<3xi64>) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// x[1:3] = u is u between the rows that stay.
// CHECK-LABEL: @box
// CHECK-NEXT:  %[[BEFORE:.*]] = nn.slice {{.*}} starts = array<i64: 0>, {{.*}} -> tensor<1x4xf32>
// CHECK-NEXT:  %[[AFTER:.*]] = nn.slice {{.*}} starts = array<i64: 3>, {{.*}} -> tensor<3x4xf32>
// CHECK-NEXT:  nn.concat "y"(%[[BEFORE]], %u, %[[AFTER]])
func.func @box(%x: tensor<6x4xf32>, %u: tensor<2x4xf32>) -> tensor<6x4xf32> {
  %i = te.constant "i" dense<[[1], [2]]> : tensor<2x1xi64>
  %y = nn.scatter_nd "y"(%x, %i, %u) : (tensor<6x4xf32>, tensor<2x1xi64>, tensor<2x4xf32>) -> tensor<6x4xf32>
  func.return %y : tensor<6x4xf32>
}

// Places out of order are no slice and no box, and a sum needs what was there.
// CHECK-LABEL: @kept
// CHECK:       nn.gather "picked"
// CHECK:       nn.scatter_nd "shuffled"
// CHECK:       nn.scatter_nd "added"
func.func @kept(%x: tensor<6xf32>, %u: tensor<4xf32>) -> (tensor<4x1xf32>, tensor<6xf32>, tensor<6xf32>) {
  %i = te.constant "i" dense<[[0], [2], [1], [3]]> : tensor<4x1xi64>
  %j = te.constant "j" dense<[[0], [1], [2], [3]]> : tensor<4x1xi64>
  %picked = nn.gather "picked"(%x, %i) {axis = 0} : (tensor<6xf32>, tensor<4x1xi64>) -> tensor<4x1xf32>
  %shuffled = nn.scatter_nd "shuffled"(%x, %i, %u) : (tensor<6xf32>, tensor<4x1xi64>, tensor<4xf32>) -> tensor<6xf32>
  %added = nn.scatter_nd "added"(%x, %j, %u) {reduction = "add"} : (tensor<6xf32>, tensor<4x1xi64>, tensor<4xf32>) -> tensor<6xf32>
  func.return %picked, %shuffled, %added : tensor<4x1xf32>, tensor<6xf32>, tensor<6xf32>
}
