// RUN: xdsl-opt %s -p loops-hoist-checks | filecheck %s

// The run's ends are checked, if it has any. The index that is loaded in the loop is checked there.
// CHECK-LABEL: @segment
// CHECK:       scf.if
// CHECK:       cf.assert {{.*}}"run"
// CHECK:       cf.assert {{.*}}"run"
// CHECK:       affine.for
// CHECK-NOT:   "run"
// CHECK:       cf.assert {{.*}}"gather"
func.func @segment(%ids: memref<100xi32>, %a: memref<10xf32>, %x: f32, %first: index, %count: index) {
  %c10 = arith.constant 10 : index
  %c100 = arith.constant 100 : index
  affine.for %k = 0 to %count {
    %at = arith.addi %first, %k : index
    %inside = arith.cmpi ult, %at, %c100 : index
    cf.assert %inside, "run"
    %id = memref.load %ids[%at] : memref<100xi32>
    %to = arith.index_cast %id : i32 to index
    %fits = arith.cmpi ult, %to, %c10 : index
    cf.assert %fits, "gather"
    memref.store %x, %a[%to] : memref<10xf32>
  }
  func.return
}
