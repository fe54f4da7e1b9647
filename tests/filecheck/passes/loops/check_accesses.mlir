// RUN: xdsl-opt %s --split-input-file -p loops-check-accesses | filecheck %s

// The size is that of the argument, whatever a view claims. A repeated access is tested once.
// CHECK-LABEL: @checked
// CHECK:       %[[SIZE:.*]] = arith.constant 12 : index
// CHECK:       %[[INSIDE:.*]] = arith.cmpi ult, %i, %[[SIZE]]
// CHECK-NEXT:  cf.assert %[[INSIDE]], "out-of-bounds read of 'my input'"
// CHECK-NEXT:  memref.load
// CHECK-NEXT:  memref.store
// CHECK:       vector.reduction <or>
// CHECK:       cf.assert {{.*}} "out-of-bounds write to 'my input'"
// CHECK-NEXT:  vector.maskedstore
func.func @checked(%a: memref<3x4xf32> {tenfold.name = "my input"}, %i: index, %m: vector<4xi1>, %v: vector<4xf32>) {
  %view = memref.reinterpret_cast %a to offset: [0], sizes: [99], strides: [1] : memref<3x4xf32> to memref<99xf32>
  %x = memref.load %view[%i] : memref<99xf32>
  memref.store %x, %view[%i] : memref<99xf32>
  vector.maskedstore %view[%i], %m, %v : memref<99xf32>, vector<4xi1>, vector<4xf32>
  func.return
}
