// RUN: xdsl-opt %s -p loops-flatten,model-elide-copies | filecheck %s

// The reshape becomes a view of the input. The transpose moves elements, so it stays.
// CHECK-NOT:   @reshape
// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    %rows = memref.reinterpret_cast %x to offset: [0], sizes: [2, 3], strides: [3, 1]
// CHECK-NEXT:    func.call @transpose(%rows, %y)
// CHECK-NEXT:    func.return
func.func private @reshape(%a: memref<6xi8>, %b: memref<2x3xi8> {tenfold.output}) attributes {tenfold.layer = "r"} {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %f = affine.apply affine_map<(d0, d1) -> (d0 * 3 + d1)> (%i, %j)
      %v = memref.load %a[%f] : memref<6xi8>
      memref.store %v, %b[%i, %j] : memref<2x3xi8>
    }
  }
  func.return
}
func.func private @transpose(%a: memref<2x3xi8>, %b: memref<3x2xi8> {tenfold.output}) attributes {tenfold.layer = "t"} {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %v = memref.load %a[%i, %j] : memref<2x3xi8>
      memref.store %v, %b[%j, %i] : memref<3x2xi8>
    }
  }
  func.return
}
func.func @main(%x: memref<6xi8>, %y: memref<3x2xi8> {tenfold.output}) {
  %rows = memref.alloc() : memref<2x3xi8>
  func.call @reshape(%x, %rows) : (memref<6xi8>, memref<2x3xi8>) -> ()
  func.call @transpose(%rows, %y) : (memref<2x3xi8>, memref<3x2xi8>) -> ()
  memref.dealloc %rows : memref<2x3xi8>
  func.return
}
