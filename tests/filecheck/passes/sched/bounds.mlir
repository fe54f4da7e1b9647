// RUN: xdsl-opt %s --split-input-file -p sched-to-loops | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p 'sched-to-loops{check_bounds=false}' | filecheck %s --check-prefix OFF

// OFF-NOT: out of bounds

// Only sizes decide, so the check comes before the stage's loop.
// CHECK-LABEL: @on_entry
// CHECK:       scf.if
// CHECK:       cf.assert {{.*}}would read 'A' out of bounds
// CHECK:       affine.for %x{{.*}} = 0 to 20 {
// CHECK-NEXT:  memref.load
func.func @on_entry(%A: tensor<?xf32>, %n: index) -> tensor<20xf32> {
  te.shape %A [%n] : tensor<?xf32>
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<?xf32>
    te.yield %v : f32
  }
  func.return %B : tensor<20xf32>
}

// -----

// Data decides, so one comparison stands before the read. A byte needs none in a table of 256.
// CHECK-LABEL: @at_the_access
// CHECK:       %[[INSIDE:.*]] = arith.cmpi ult, %at, %c255
// CHECK-NEXT:  cf.assert %[[INSIDE]], "stage 'B' read 'short' out of bounds
// CHECK-NEXT:  memref.load %short[%at]
// CHECK-NEXT:  memref.load %whole[%at]
func.func @at_the_access(%ids: tensor<20xui8>, %short: tensor<255xf32>, %whole: tensor<256xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %id = te.read %ids[%x] : tensor<20xui8>
    %wide = arith.extui %id : i8 to i64
    %at = arith.index_cast %wide : i64 to index
    %a = te.read %short[%at] : tensor<255xf32>
    %b = te.read %whole[%at] : tensor<256xf32>
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  func.return %B : tensor<20xf32>
}
