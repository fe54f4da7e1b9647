// RUN: xdsl-opt %s --split-input-file -p loops-keep-in-registers | filecheck %s

// The serial loops that index the tile are marked, and the loop that reuses it is not.
// CHECK-LABEL: @small
// CHECK:           } {tenfold.loop = "vectorize"}
// CHECK-NEXT:    } {tenfold.loop = "unroll"}
// CHECK-NEXT:  }{{$}}
// CHECK:         } {tenfold.loop = "unroll"}
// CHECK-NEXT:  } {tenfold.loop = "unroll"}
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @small(%x: f32, %out: memref<?x8xf32>, %n: index) {
    %tile = memref.alloc() : memref<4x8xf32>
    affine.for %k = 0 to 100 {
      affine.for %i = 0 to min affine_map<(n) -> (4, n)>(%n) {
        affine.for %j = 0 to 8 {
          memref.store %x, %tile[%i, %j] : memref<4x8xf32>
        } {tenfold.loop = "vectorize"}
      }
    }
    affine.for %i = 0 to 4 {
      affine.for %j = 0 to 8 {
        %y = memref.load %tile[%i, %j] : memref<4x8xf32>
        memref.store %y, %out[%i, %j] : memref<?x8xf32>
      }
    }
    memref.dealloc %tile : memref<4x8xf32>
    func.return
  }
}

// -----

// CHECK-LABEL: @larger_than_the_registers
// CHECK-NOT:   "unroll"
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @larger_than_the_registers(%x: f32, %out: memref<?x8xf32>, %n: index) {
    %tile = memref.alloc() : memref<17x8xf32>
    affine.for %k = 0 to 100 {
      affine.for %i = 0 to min affine_map<(n) -> (17, n)>(%n) {
        affine.for %j = 0 to 8 {
          memref.store %x, %tile[%i, %j] : memref<17x8xf32>
        } {tenfold.loop = "vectorize"}
      }
    }
    affine.for %i = 0 to 17 {
      affine.for %j = 0 to 8 {
        %y = memref.load %tile[%i, %j] : memref<17x8xf32>
        memref.store %y, %out[%i, %j] : memref<?x8xf32>
      }
    }
    memref.dealloc %tile : memref<17x8xf32>
    func.return
  }
}

// -----

// One subscript would stay a variable, so unrolling the others gains nothing.
// CHECK-LABEL: @unbounded
// CHECK-NOT:   "unroll"
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @unbounded(%x: f32, %out: memref<?x8xf32>, %n: index) {
    %tile = memref.alloc() : memref<4x8xf32>
    affine.for %k = 0 to 100 {
      affine.for %i = 0 to min affine_map<(n) -> (4, n)>(%n) {
        affine.for %j = 0 to 8 {
          memref.store %x, %tile[%i, %j] : memref<4x8xf32>
        } {tenfold.loop = "vectorize"}
      }
    }
    affine.for %i = 0 to affine_map<(n) -> (n)>(%n) {
      affine.for %j = 0 to 8 {
        %y = memref.load %tile[%i, %j] : memref<4x8xf32>
        memref.store %y, %out[%i, %j] : memref<?x8xf32>
      }
    }
    memref.dealloc %tile : memref<4x8xf32>
    func.return
  }
}
