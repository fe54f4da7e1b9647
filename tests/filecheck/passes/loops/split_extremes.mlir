// RUN: xdsl-opt %s --split-input-file -p loops-split-extremes | filecheck %s

// The loop keeps the plain maximum, and carries what is needed to put it right afterwards.
// CHECK-LABEL: @row_maximum
// CHECK:       %[[RAN:.*]], %{{.*}}, %{{.*}} = affine.for
// CHECK:         arith.maxsi
// CHECK-NEXT:    arith.maxui
// CHECK-NEXT:    vec.cmpf ogt
// CHECK-NEXT:    vec.select
// CHECK-NEXT:    vector.store
// CHECK:       scf.if %[[RAN]]
// CHECK:         vec.cmpf uno
// CHECK:         vector.store
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @row_maximum(%a: memref<64xf32>, %best: memref<8xf32>) {
    %c0 = arith.constant 0 : index
    affine.for %k = 0 to 64 step 8 {
      %term = vector.load %a[%k] : memref<64xf32>, vector<8xf32>
      %old = vector.load %best[%c0] : memref<8xf32>, vector<8xf32>
      %new = arith.maximumf %old, %term : vector<8xf32>
      vector.store %new, %best[%c0] : memref<8xf32>, vector<8xf32>
    }
    func.return
  }
}

// -----

// Each step reads the minimum so far, so that must be right at every step.
// CHECK-LABEL: @running_minimum
// CHECK:       arith.minimumf
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @running_minimum(%a: memref<64xf32>, %best: memref<1xf32>) {
    %c0 = arith.constant 0 : index
    affine.for %k = 0 to 64 {
      %term = memref.load %a[%k] : memref<64xf32>
      %old = memref.load %best[%c0] : memref<1xf32>
      %new = arith.minimumf %old, %term : f32
      memref.store %new, %best[%c0] : memref<1xf32>
      %so_far = memref.load %best[%c0] : memref<1xf32>
      memref.store %so_far, %a[%k] : memref<64xf32>
    }
    func.return
  }
}
