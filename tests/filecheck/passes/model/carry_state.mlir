// RUN: xdsl-opt %s -p model-carry-state | filecheck %s

// The layer reads the caller's buffer and writes a temporary, which is copied back at the end.
// CHECK-LABEL: func.func @main(
// CHECK-SAME:    %y: memref<2xi16>, %state: memref<4xi8> {tenfold.name = "state", tenfold.output})
// CHECK:         %h = memref.view %state[%{{.*}}][] : memref<4xi8> to memref<2xi16>
// CHECK-NEXT:    %next = memref.alloc()
// CHECK-NEXT:    func.call @step(%h, %y, %next)
// CHECK:         memref.copy{{.*}}%next, %h
// CHECK-LABEL: func.func @main_reset(%state: memref<4xi8>
// CHECK:         memref.get_global @main_reset_0
func.func private @step(%h: memref<2xi16>, %y: memref<2xi16>, %next: memref<2xi16>) {
  func.return
}
func.func @main(
    %h: memref<2xi16> {tenfold.name = "h", tenfold.state = dense<[1, 2]> : tensor<2xi16>},
    %y: memref<2xi16>,
    %next: memref<2xi16> {tenfold.name = "next", tenfold.next_state = "h"}) {
  func.call @step(%h, %y, %next) : (memref<2xi16>, memref<2xi16>, memref<2xi16>) -> ()
  func.return
}
