// RUN: xdsl-opt %s -p loops-vectorize,loops-defer-checks | filecheck %s

// CHECK-LABEL: @gather
// CHECK:       affine.for
// CHECK:       arith.maxui {{.*}} : vector<16xi32>
// CHECK:       %[[CLAMPED:.*]] = arith.minui {{.*}} : vector<16xi32>
// CHECK-NEXT:  vec.index_cast %[[CLAMPED]]
// CHECK-NOT:   vector.reduction
// CHECK:       vec.gather
// CHECK:       }
// CHECK:       vec.cmpi ule
// CHECK:       cf.assert {{.*}}"outside"
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-unknown-linux-gnu -mcpu=x86-64-v4"} {
  func.func @gather(%table: memref<10xf32>, %ids: memref<4x16xi32>, %out: memref<4x16xf32>) {
    %size = arith.constant 10 : index
    affine.for %i = 0 to 4 {
      affine.for %j = 0 to 16 {
        %id = memref.load %ids[%i, %j] : memref<4x16xi32>
        %at = arith.index_cast %id : i32 to index
        %inside = arith.cmpi ult, %at, %size : index
        cf.assert %inside, "outside"
        %x = memref.load %table[%at] : memref<10xf32>
        memref.store %x, %out[%i, %j] : memref<4x16xf32>
      } {tenfold.loop = "vectorize"}
    }
    func.return
  }
}
