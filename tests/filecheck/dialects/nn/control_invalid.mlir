// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: a loop needs either sequences or a number of steps
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y = nn.loop "y" carry(%s = %x) : tensor<4xf32> {
    te.yield %s : tensor<4xf32>
  }
  func.return
}

// -----

// CHECK: must have one row for each step
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y = nn.loop "y" over(%s = %x) : tensor<5xf32> {
    te.yield %s : tensor<f32>
  }
  func.return
}

// -----

// CHECK: the first results must have the types of the carried tensors
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y = nn.loop "y" carry(%s = %x) steps 2 : tensor<4xi32> {
    te.yield %s : tensor<4xf32>
  }
  func.return
}

// -----

// CHECK: a conditional loop first carries a tensor<i1>, and stacks nothing
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y, %z = nn.loop "y" carry(%s = %c) steps 2 conditional : tensor<i1>, tensor<2xi1> {
    te.yield %s, %s : tensor<i1>, tensor<i1>
  }
  func.return
}

// -----

// CHECK: the region must end in a te.yield of (tensor<4xf32>)
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y = nn.loop "y" carry(%s = %x) with(%t = %c) steps 2 : tensor<4xf32> {
    te.yield %t : tensor<i1>
  }
  func.return
}

// -----

// CHECK: the condition must be a tensor<i1>
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y = nn.if "y" %x then(%a = %x) : tensor<4xf32> {
    te.yield %a : tensor<4xf32>
  } else(%b) {
    te.yield %b : tensor<4xf32>
  }
  func.return
}

// -----

// CHECK: a region that does not fail must end in a te.yield of (tensor<i1>)
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  %y = nn.if "y" %c then(%a = %x) : tensor<i1> {
    nn.fail "no"
  } else(%b) {
    te.yield %b : tensor<4xf32>
  }
  func.return
}

// -----

// CHECK: only a region of an nn.if can fail
func.func @f(%c: tensor<i1>, %x: tensor<4xf32>) {
  nn.fail "no"
}

// -----

// CHECK: the result must be the row-major buffer without its first axis
func.func @f(%rows: memref<9x4xf32>, %i: index) {
  %row = native.row %rows[%i] : memref<9x4xf32> -> memref<9xf32>
  func.return
}
