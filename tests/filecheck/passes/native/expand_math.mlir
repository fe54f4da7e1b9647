// RUN: xdsl-opt %s --split-input-file -p native-expand-math | filecheck %s

// exp clamps, takes out a power of two, and ends in two products that a user's sum cannot fuse
// with. Only the pairs inside are marked for contraction.
// CHECK-LABEL: @scalar_exp
// CHECK:       %[[LOW:.*]] = arith.constant -1.760000e+02 : f32
// CHECK-NEXT:  %[[BELOW:.*]] = arith.cmpf ogt, %[[LOW]], %x : f32
// CHECK-NEXT:  arith.select %[[BELOW]], %[[LOW]], %x : f32
// CHECK:       %[[PRODUCT:.*]] = arith.mulf {{.*}} fastmath<contract> : f32
// CHECK:       arith.addf %[[PRODUCT]], {{.*}} fastmath<contract> : f32
// CHECK-NOT:   math.
// CHECK:       %y = arith.mulf %{{[0-9]+}}, %{{[0-9]+}} : f32
// CHECK-NEXT:  func.return %y
func.func @scalar_exp(%x: f32) -> f32 {
  %y = math.exp %x fastmath<contract> : f32
  func.return %y : f32
}

// -----

// A vector gets vec's comparisons and conversions, and no branch or call.
// CHECK-LABEL: @vector_log
// CHECK:       vec.cmpf olt, %x, {{.*}} : vector<5xf32>
// CHECK:       vec.sitofp {{.*}} : vector<5xi32> to vector<5xf32>
// CHECK-NOT:   math.
// CHECK:       %y = vec.select
// CHECK-NEXT:  func.return %y
func.func @vector_log(%x: vector<5xf32>) -> vector<5xf32> {
  %y = math.log %x : vector<5xf32>
  func.return %y : vector<5xf32>
}

// -----

// f16 is computed in f32.
// CHECK-LABEL: @half
// CHECK-NEXT:  arith.extf %x : vector<8xf16> to vector<8xf32>
// CHECK-NOT:   math.
// CHECK:       %y = arith.truncf {{.*}} : vector<8xf32> to vector<8xf16>
func.func @half(%x: vector<8xf16>) -> vector<8xf16> {
  %y = math.tanh %x : vector<8xf16>
  func.return %y : vector<8xf16>
}

// -----

// Calls in one block share their constants.
// CHECK-LABEL: @shared_constants
// CHECK:       %y = arith.bitcast
// CHECK-NOT:   arith.constant
// CHECK:       func.return
func.func @shared_constants(%x: f32) -> f32 {
  %y = math.erf %x : f32
  %z = math.erf %y : f32
  func.return %z : f32
}

// -----

// A constant made in a branch is not visible after it.
// CHECK-LABEL: @branch
// CHECK:       scf.if
// CHECK-NEXT:    arith.constant 1.17549435e-38 : f32
// CHECK:       scf.yield %x
// CHECK-NEXT:  }
// CHECK-NEXT:  arith.constant 1.17549435e-38 : f32
func.func @branch(%c: i1, %x: f32) -> f32 {
  %y = scf.if %c -> (f32) {
    %l = math.log2 %x : f32
    scf.yield %l : f32
  } else {
    scf.yield %x : f32
  }
  %z = math.log10 %y : f32
  func.return %z : f32
}

// -----

// f64 fuses no multiply-add, and the rarer functions of f32 are computed in it.
// CHECK-LABEL: @wide
// CHECK-NOT:   {{math.exp|fastmath}}
// CHECK:       arith.extf %v : vector<4xf32> to vector<4xf64>
// CHECK-NOT:   {{math.sin|fastmath}}
// CHECK:       %w = arith.truncf {{.*}} : vector<4xf64> to vector<4xf32>
func.func @wide(%x: f64, %v: vector<4xf32>) -> (f64, vector<4xf32>) {
  %y = math.exp %x : f64
  %w = math.sin %v : vector<4xf32>
  func.return %y, %w : f64, vector<4xf32>
}

// -----

// A constant exponent of 2 is one product.
// CHECK-LABEL: @square
// CHECK:       %y = arith.mulf %x, %x : f64
// CHECK-NEXT:  func.return %y
func.func @square(%x: f64) -> f64 {
  %two = arith.constant 2.0 : f64
  %y = math.powf %x, %two : f64
  func.return %y : f64
}
