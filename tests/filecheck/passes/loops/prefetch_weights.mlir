// RUN: xdsl-opt %s -p loops-prefetch-weights | filecheck %s

// A panel is 1,024 floats. Each tile that reads it asks for its share of the next.
// CHECK:      affine.for %k
// CHECK:        %[[AHEAD:.*]] = affine.apply affine_map<(d0, d1) -> (((d0 + (d1 * 16)) + 1024))> (%at, %tile)
// CHECK-NEXT:   native.prefetch %w[%[[AHEAD]]]
// CHECK-NEXT:   vector.load %w[%at]
builtin.module attributes {tenfold.target = "x86-64-v3 -num-cores=1"} {
  "memref.global"() <{sym_name = "w", sym_visibility = "private", type = memref<262144xf32>, initial_value = dense<1.0> : tensor<262144xf32>, constant}> : () -> ()
  func.func private @layer(%y: memref<64xf32>) attributes {tenfold.layer = "y"} {
    %w = memref.get_global @w : memref<262144xf32>
    affine.for %panel = 0 to 256 {
      affine.for %tile = 0 to 4 {
        affine.for %k = 0 to 64 {
          %at = affine.apply affine_map<(d0, d1) -> (d0 * 1024 + d1 * 16)> (%panel, %k)
          %row = vector.load %w[%at] : memref<262144xf32>, vector<16xf32>
          vector.store %row, %y[%tile] : memref<64xf32>, vector<16xf32>
        }
      }
    }
    func.return
  }
}
