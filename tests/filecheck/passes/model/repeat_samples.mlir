// RUN: xdsl-opt %s -p model-form-layers,model-outline-layers,nn-to-te,sched-to-loops,model-repeat-samples | filecheck %s

// The batch takes over a first axis of 1, and comes before another one. %shared has no axis for it.
// CHECK-LABEL: func.func @main(
// CHECK-SAME:    %x: memref<5x4xi32> {{.*}} %shared: memref<3x4xi32> {{.*}} memref<5x4x4xi32>
// CHECK:         scf.for %sample
// CHECK:           native.row %x[%sample]
// CHECK:           func.call @main_y({{.*}}, %shared, {{.*}})
// CHECK:         } {tenfold.samples = array<i64: 5>}
func.func @main(%x: tensor<1x4xi32>, %shared: tensor<3x4xi32>) -> tensor<4x4xi32>
    attributes {tenfold.samples = array<i64: 5>} {
  %y = nn.concat "y"(%x, %shared) {axis = 0, tenfold.layer = "y"}
    : (tensor<1x4xi32>, tensor<3x4xi32>) -> tensor<4x4xi32>
  func.return %y : tensor<4x4xi32>
}
