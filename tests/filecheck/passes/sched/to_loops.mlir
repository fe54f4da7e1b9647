// RUN: xdsl-opt %s --split-input-file -p sched-to-loops | filecheck %s

// Results become arguments, and a size that is a dimension is read from its array.
// CHECK-LABEL: @arguments
// CHECK-SAME:  (%A: memref<?xi8> {tenfold.name = "A", tenfold.dtype = "uint8"}, %B: memref<?xi8> {{.*}}tenfold.output})
// CHECK:       %n = memref.dim %A
// CHECK:       cf.assert {{.*}}argument 'B' has the wrong shape
// CHECK:       affine.for %x = 0 to {{.*}}%n
func.func @arguments(%A: tensor<?xui8>, %n: index) -> tensor<?xui8> {
  te.shape %A [%n] : tensor<?xui8>
  %B = te.compute "B" (%x) [%n] : tensor<?xui8> {
    %v = te.read %A[%x] : tensor<?xui8>
    te.yield %v : i8
  }
  func.return %B : tensor<?xui8>
}

// -----

// 8 does not divide 20, so the last tile stops early. The marks stay on the loops.
// CHECK-LABEL: @ragged_split
// CHECK:       affine.for %x_outer = 0 to 3 {
// CHECK-NEXT:    affine.for %x_inner = 0 to min
// CHECK-NOT:       scf.if
// CHECK:         } {tenfold.loop = "vectorize"}
// CHECK-NEXT:  } {tenfold.loop = "parallel"}
func.func @ragged_split(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<20xf32>
    te.yield %v : f32
  }
  %i = sched.axis %B index = 0
  %outer, %inner = sched.split %B(%i) factor = 8
  sched.parallel %B(%outer)
  sched.vectorize %B(%inner)
  func.return %B : tensor<20xf32>
}

// -----

// The identity is written before the outermost reduction loop.
// CHECK-LABEL: @reduction_outside
// CHECK:       affine.for %x = 0 to 4 {
// CHECK-NEXT:    memref.store
// CHECK-NEXT:  }
// CHECK-NEXT:  affine.for %k = 0 to 20 {
// CHECK-NEXT:    affine.for %x_1 = 0 to 4 {
func.func @reduction_outside(%A: tensor<20xf32>) -> tensor<4xf32> {
  %B = te.compute "B" (%x) : tensor<4xf32> {
    %c0 = arith.constant 0 : index
    %c20 = arith.constant 20 : index
    %zero = arith.constant 0.0 : f32
    %sum = te.reduce (%k = %c0 to %c20) identity(%zero) : f32 {
      %v = te.read %A[%k] : tensor<20xf32>
      te.yield %v : f32
    } combine(%p, %q) {
      %r = arith.addf %p, %q : f32
      te.yield %r : f32
    }
    te.yield %sum : f32
  }
  %i = sched.axis %B index = 0
  %terms = sched.reduce_axis %B index = 0
  sched.reorder %B(%terms, %i)
  func.return %B : tensor<4xf32>
}

// -----

// The partial results get a dimension of their own.
// CHECK-LABEL: @rfactor
// CHECK:       %B_rf = memref.alloc() {{.*}} : memref<5x4xf32>
// CHECK:       affine.for %k_outer = 0 to 4 {
// CHECK:       affine.for %k_inner_v = 0 to 5 {
// CHECK:       } {tenfold.reduction}
func.func @rfactor(%A: tensor<20xf32>) -> tensor<4xf32> {
  %B = te.compute "B" (%x) : tensor<4xf32> {
    %c0 = arith.constant 0 : index
    %c20 = arith.constant 20 : index
    %zero = arith.constant 0.0 : f32
    %sum = te.reduce (%k = %c0 to %c20) identity(%zero) : f32 {
      %v = te.read %A[%k] : tensor<20xf32>
      te.yield %v : f32
    } combine(%p, %q) {
      %r = arith.addf %p, %q : f32
      te.yield %r : f32
    }
    te.yield %sum : f32
  }
  %terms = sched.reduce_axis %B index = 0
  %outer, %inner = sched.split %B(%terms) factor = 5
  %partial = sched.rfactor %B(%inner) factor_axis = 0 : tensor<5x4xf32>
  func.return %B : tensor<4xf32>
}

// -----

// An attached stage has room for just one iteration's needs.
// CHECK-LABEL: @attached
// CHECK:       affine.for %y_outer = 0 to 5 {
// CHECK-NEXT:    %B = memref.alloc() {{.*}} : memref<4xf32>
// CHECK-NEXT:    affine.for %x = 0 to 4 {
// CHECK:         affine.for %y_inner = 0 to 4 {
// CHECK:         memref.dealloc %B
func.func @attached(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<20xf32>
    te.yield %v : f32
  }
  %C = te.compute "C" (%y) : tensor<20xf32> {
    %v = te.read %B[%y] : tensor<20xf32>
    te.yield %v : f32
  }
  %j = sched.axis %C index = 0
  %outer, %inner = sched.split %C(%j) factor = 4
  sched.compute_at %B(%C, %outer)
  func.return %C : tensor<20xf32>
}

// -----

// An inlined stage has no buffer and no loops.
// CHECK-LABEL: @inlined
// CHECK-NEXT:  affine.for %y = 0 to 20 {
// CHECK-NEXT:    %A_value = memref.load %A[%y]
// CHECK-NEXT:    memref.store %A_value, %C[%y]
func.func @inlined(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<20xf32>
    te.yield %v : f32
  }
  %C = te.compute "C" (%y) : tensor<20xf32> {
    %v = te.read %B[%y] : tensor<20xf32>
    te.yield %v : f32
  }
  sched.compute_inline %B
  func.return %C : tensor<20xf32>
}

// -----

// Each cache is one more copy.
// CHECK-LABEL: @caches
// CHECK:       memref.store %A_value, %A_shared
// CHECK:       memref.store %A_shared_value, %B_local
// CHECK:       memref.store %B_local_value, %B[
func.func @caches(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<20xf32>
    te.yield %v : f32
  }
  %read = sched.cache_read %A(%B) scope = "shared" : tensor<20xf32>
  %write = sched.cache_write %B scope = "local" : tensor<20xf32>
  func.return %B : tensor<20xf32>
}

// -----

// An output's layout is part of the function's type.
// CHECK-LABEL: @layout
// CHECK-SAME:  %B: memref<3x8xf32>
// CHECK:       memref.store %A_value, %B[%axis0, %axis1]
func.func @layout(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<20xf32>
    te.yield %v : f32
  }
  %row, %lane = sched.transform_layout %B {
  ^bb0(%e: index):
    %q = affine.apply affine_map<(d0) -> (d0 floordiv 8)> (%e)
    %r = affine.apply affine_map<(d0) -> (d0 mod 8)> (%e)
    te.yield %q, %r : index, index
  }
  func.return %B : tensor<20xf32>
}

// -----

// The intrinsic's statements stand in place of the inner loop.
// CHECK-LABEL: @tensorized
// CHECK:       affine.for %x_outer = 0 to 5 {
// CHECK-NOT:     affine.for
// CHECK:         vector.load %A_flat
// CHECK-NEXT:    vector.store %lanes, %B_flat
func.func @tensorized(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%x] : tensor<20xf32>
    te.yield %v : f32
  }
  %copy = te.intrinsic "copy" strides [array<i64>, array<i64>] offset_factors [1, 1] pattern {
  ^bb0(%in: tensor<4xf32>):
    %out = te.compute "out" (%j) : tensor<4xf32> {
      %v = te.read %in[%j] : tensor<4xf32>
      te.yield %v : f32
    }
    te.yield %out : tensor<4xf32>
  } body {
  ^bb0(%a: memref<?xf32>, %from: index, %s: index, %b: memref<?xf32>, %to: index, %t: index):
    %lanes = vector.load %a[%from] : memref<?xf32>, vector<4xf32>
    vector.store %lanes, %b[%to] : memref<?xf32>, vector<4xf32>
    te.yield
  } reset {
  } update {
  }
  %i = sched.axis %B index = 0
  %outer, %inner = sched.split %B(%i) factor = 4
  sched.tensorize %B(%inner, %copy)
  func.return %B : tensor<20xf32>
}
