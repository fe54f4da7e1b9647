// RUN: xdsl-opt %s --split-input-file -p nn-fuse-elementwise | filecheck %s

// One region, with the single number written into it.
// CHECK-LABEL: @chain
// CHECK-NEXT:  te.constant "y.table" dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT:  nn.elementwise "y"(%{{.*}} = %x, %{{.*}} = %y_table)
// CHECK:       arith.sitofp
// CHECK:       arith.constant 3.000000e+00
// CHECK-NEXT:  arith.addf
// CHECK-NEXT:  arith.mulf
// CHECK-NEXT:  te.yield
func.func @chain(%x: tensor<3x2xi8>) -> tensor<3x2xf32> {
  %d = qnn.dequantize "d"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>} : (tensor<3x2xi8>) -> tensor<3x2xf32>
  %one = te.constant "one" dense<3.0> : tensor<f32>
  %s = nn.elementwise "s"(%a = %d, %b = %one) : tensor<3x2xf32> {
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  %each = te.constant "each" dense<[1.0, 2.0]> : tensor<2xf32>
  %y = nn.elementwise "y"(%a = %s, %b = %each) : tensor<3x2xf32> {
    %r = arith.mulf %a, %b : f32
    te.yield %r : f32
  }
  func.return %y : tensor<3x2xf32>
}

// -----

// A layer is kept.
// CHECK-LABEL: @layer
// CHECK-NEXT:  nn.elementwise "s"
// CHECK:       nn.elementwise "y"(%{{.*}} = %s)
func.func @layer(%x: tensor<2xf32>) -> tensor<2xf32> {
  %s = nn.elementwise "s"(%a = %x) {tenfold.layer = "L"} : tensor<2xf32> {
    %r = arith.negf %a : f32
    te.yield %r : f32
  }
  %y = nn.elementwise "y"(%a = %s) : tensor<2xf32> {
    %zero = arith.constant 0.0 : f32
    %less = arith.cmpf ogt, %zero, %a : f32
    %r = arith.select %less, %zero, %a : f32
    te.yield %r : f32
  }
  func.return %y : tensor<2xf32>
}
