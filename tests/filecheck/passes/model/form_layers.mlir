// RUN: xdsl-opt %s --split-input-file -p model-name-layers,model-form-layers | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p model-name-layers,model-form-layers --print-op-generic | xdsl-opt --split-input-file | xdsl-opt --split-input-file | filecheck %s

// The addition goes to the later product. Each layer has its own copy of the weights, and the
// softmax, which combines elements, finishes nothing.
// CHECK-LABEL: @residual
// CHECK-NEXT:    %first = nn.layer "first"(%{{.*}} = %x) : tensor<2x2xf32> {
// CHECK-NEXT:      te.constant "w"
// CHECK-NEXT:      nn.matmul "first"
// CHECK-NEXT:      te.yield
// CHECK:         %sum = nn.layer "sum"(%{{.*}} = %x, %{{.*}} = %first) : tensor<2x2xf32> {
// CHECK-NEXT:      te.constant "w"
// CHECK-NEXT:      nn.matmul "second"
// CHECK-NEXT:      nn.elementwise "sum"
// CHECK:         %y = nn.layer "y"(%{{.*}} = %sum)
// CHECK:         func.return %y
func.func @residual(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = te.constant "w" dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %first = nn.matmul "first"(%x, %w) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %second = nn.matmul "second"(%w, %x) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %sum = nn.elementwise "sum"(%a = %first, %b = %second) : tensor<2x2xf32> {
    %c = arith.addf %a, %b : f32
    te.yield %c : f32
  }
  %y = nn.softmax "y"(%sum) {axes = array<i64: 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// -----

// A schedule that computes one layer inside another makes them one, and moves in with them.
// CHECK-LABEL: @tied
// CHECK-NEXT:    nn.layer "b"
// CHECK-NEXT:      nn.transpose "a"
// CHECK-NEXT:      nn.transpose "b"
// CHECK-NEXT:      sched.axis
// CHECK-NEXT:      sched.compute_at
// CHECK:         nn.layer "c"
func.func @tied(%x: tensor<2x3xi8>) -> tensor<3x2xi8> {
  %a = nn.transpose "a"(%x) {order = array<i64: 1, 0>} : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %b = nn.transpose "b"(%a) {order = array<i64: 1, 0>} : (tensor<3x2xi8>) -> tensor<2x3xi8>
  %c = nn.transpose "c"(%b) {order = array<i64: 1, 0>} : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %row = sched.axis %b index = 0
  sched.compute_at %a(%b, %row)
  func.return %c : tensor<3x2xi8>
}
