// RUN: xdsl-opt %s -p model-form-layers,model-outline-layers,nn-to-te,sched-to-loops,model-plan-arena | filecheck %s
// RUN: xdsl-opt %s -p model-form-layers,model-outline-layers,nn-to-te,sched-to-loops,model-take-sizes | filecheck %s --check-prefix=SIZES

// A layer that cannot measure an axis on its buffers takes it as an argument, and checks it.
// CHECK-LABEL: func.func private @main_y(
// CHECK-SAME:    %n: index
// CHECK:         cf.assert {{.*}} "the size of the open axis 'n' must be 1 to 9"

// The arena holds the largest tensor between the layers, which is a view in the shape of the call.
// CHECK-LABEL: func.func @main(
// CHECK-SAME:    tenfold.arena_bytes = 72
// CHECK:         %[[N:.*]] = memref.dim %x
// CHECK:         memref.view %arena{{.*}} to memref<18xi32>
// CHECK:         memref.reinterpret_cast {{.*}} to memref<?xi32>
// CHECK:         func.call @main_y({{.*}}, %[[N]])

// For C, the arrays get their largest shapes, and the size follows them.
// SIZES-LABEL: func.func @main(
// SIZES-SAME:    memref<9xi32> {{.*}} memref<36xi32> {{.*}} %n: index
// SIZES:         cf.assert {{.*}} "the size of the open axis 'n' must be 1 to 9"

!once = tensor<?xi32, #te.sizes<["n"], n = 1 to 9>>
!twice = tensor<?xi32, #te.sizes<["n * 2"], n = 1 to 9>>
!more = tensor<?xi32, #te.sizes<["n * 4"], n = 1 to 9>>
func.func @main(%x: !once) -> !more {
  %a = nn.concat "a"(%x, %x) {axis = 0, tenfold.layer = "a"} : (!once, !once) -> !twice
  %y = nn.concat "y"(%a, %a) {axis = 0, tenfold.layer = "y"} : (!twice, !twice) -> !more
  func.return %y : !more
}
