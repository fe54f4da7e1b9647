// RUN: xdsl-opt %s -p nn-fold-into-products | filecheck %s

builtin.module attributes {tenfold.match = "onnxruntime"} {
  // (conv - 1) * [2, 4] goes into the weights and the bias, and the zeros into the padding.
  // CHECK-LABEL: @normalised
  // CHECK-NOT:   nn.pad
  // CHECK:       dense<{{\[+}}2.000000e+00]], {{\[+}}1.200000e+01]]]>
  // CHECK-NEXT:  dense<[-2.000000e+00, -4.000000e+00]>
  // CHECK-NEXT:  nn.conv "conv"(%x, {{.*}} padding = array<i64: 2, 2>
  // CHECK-NEXT:  func.return
  func.func @normalised(%x: tensor<1x1x3xf32>) -> tensor<1x2x7xf32> {
    %zero = te.constant "zero" dense<0.0> : tensor<f32>
    %padded = nn.pad "padded"(%x, %zero) {before = array<i64: 0, 0, 1>, after = array<i64: 0, 0, 2>} : (tensor<1x1x3xf32>, tensor<f32>) -> tensor<1x1x6xf32>
    %w = te.constant "w" dense<[[[1.0]], [[3.0]]]> : tensor<2x1x1xf32>
    %conv = nn.conv "conv"(%padded, %w) {data_layout = "NCW", kernel_layout = "OIW", strides = array<i64: 1>, dilation = array<i64: 1>, padding = array<i64: 1, 0>} : (tensor<1x1x6xf32>, tensor<2x1x1xf32>) -> tensor<1x2x7xf32>
    %scale = te.constant "scale" dense<[[2.0], [4.0]]> : tensor<2x1xf32>
    %y = nn.elementwise "y"(%a = %conv, %b = %scale) : tensor<1x2x7xf32> {
      %one = arith.constant 1.0 : f32
      %centred = arith.subf %a, %one : f32
      %scaled = arith.mulf %centred, %b : f32
      te.yield %scaled : f32
    }
    func.return %y : tensor<1x2x7xf32>
  }

  // With no weights to take it, a division becomes a product.
  // CHECK-LABEL: @scores
  // CHECK:       te.constant {{.*}} dense<2.500000e-01>
  // CHECK:       nn.elementwise "scaled"
  // CHECK-NEXT:  arith.mulf
  func.func @scores(%q: tensor<3x2xf32>, %k: tensor<2x3xf32>) -> tensor<3x3xf32> {
    %p = nn.matmul "p"(%q, %k) : (tensor<3x2xf32>, tensor<2x3xf32>) -> tensor<3x3xf32>
    %scaled = nn.elementwise "scaled"(%a = %p) : tensor<3x3xf32> {
      %four = arith.constant 4.0 : f32
      %0 = arith.divf %a, %four : f32
      te.yield %0 : f32
    }
    func.return %scaled : tensor<3x3xf32>
  }

  // A square is no line, and a shift for each row is no bias.
  // CHECK-LABEL: @kept
  // CHECK:       nn.elementwise "square"
  // CHECK:       nn.elementwise "shifted"
  func.func @kept(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
    %w = te.constant "w" dense<3.0> : tensor<2x2xf32>
    %p = nn.matmul "p"(%x, %w) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %square = nn.elementwise "square"(%a = %p) : tensor<2x2xf32> {
      %0 = arith.mulf %a, %a : f32
      te.yield %0 : f32
    }
    %q = nn.matmul "q"(%x, %w) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %rows = te.constant "rows" dense<[[2.0], [4.0]]> : tensor<2x1xf32>
    %shifted = nn.elementwise "shifted"(%a = %q, %b = %rows) : tensor<2x2xf32> {
      %0 = arith.addf %a, %b : f32
      te.yield %0 : f32
    }
    func.return %square, %shifted : tensor<2x2xf32>, tensor<2x2xf32>
  }
}
