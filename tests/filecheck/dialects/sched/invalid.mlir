// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

// CHECK: index must be at least 0
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.axis %C index = -1
  func.return
}

// -----

// CHECK: property 'index' expected
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.reduce_axis %C
  func.return
}

// -----

// CHECK: give either factor or nparts
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a, %b = sched.split %C(%i) factor = 2 nparts = 2
  func.return
}

// -----

// CHECK: factor must be at least 1, not 0
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a, %b = sched.split %C(%i) factor = 0
  func.return
}

// -----

// CHECK: factor does not fit 64 bits
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a, %b = sched.split %C(%i) factor = 99999999999999999999
  func.return
}

// -----

// CHECK: give an index operand for each factor, or for neither
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a, %b, %c, %d = sched.tile %C(%i, %i, %n) x_factor = 2 y_factor = 1
  func.return
}

// -----

// CHECK: y_factor must be at least 1
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a, %b, %c, %d = sched.tile %C(%i, %i) x_factor = 2 y_factor = 0
  func.return
}

// -----

// CHECK: index should be of base attribute sched.axis
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.fuse %C(%i, %n)
  func.return
}

// -----

// CHECK: this value is not defined above
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.reorder %C(%later)
  func.return
}

// -----

// CHECK: Expected 2 operands, but got 1
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.unroll %C
  func.return
}

// -----

// CHECK: Expected 2 operands, but got 3
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.vectorize %C(%i, %i)
  func.return
}

// -----

// CHECK: index should be of base attribute tensor
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.parallel %n(%i)
  func.return
}

// -----

// CHECK: should be of base attribute string
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.bind %C(%i) thread = 1
  func.return
}

// -----

// CHECK: property 'key' expected
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.pragma %C(%i) value = 1
  func.return
}

// -----

// CHECK: should be of base attribute te.intrinsic
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.tensorize %C(%i, %C)
  func.return
}

// -----

// CHECK: property 'offset' expected
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.prefetch %C(%i, %C)
  func.return
}

// -----

// CHECK: should be of base attribute tensor
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.compute_at %C(%i, %C)
  func.return
}

// -----

// CHECK: Expected 1 operand, but got 2
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.compute_inline %C(%i)
  func.return
}

// -----

// CHECK: should be of base attribute tensor
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.compute_root %i
  func.return
}

// -----

// CHECK: property 'scope' expected
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.set_scope %C
  func.return
}

// -----

// CHECK: factor must be at least 1
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.storage_align %C(%i) factor = 0 offset = 0
  func.return
}

// -----

// CHECK: Expected 1 operand, but got 2
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.rolling_buffer %C(%i)
  func.return
}

// -----

// CHECK: the predicate must end in a te.yield of (i1)
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  sched.set_store_predicate %C {
    te.yield %n : index
  }
  func.return
}

// -----

// CHECK: the index map must take (index)
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.transform_layout %C {
  ^bb0(%x: i32):
    te.yield %n : index
  }
  func.return
}

// -----

// CHECK: should be of base attribute tensor
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.cache_read %C(%i) scope = "local" : tensor<8xf32>
  func.return
}

// -----

// CHECK: should be of base attribute tensor
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.cache_write %C scope = "local" : f32
  func.return
}

// -----

// CHECK: property 'factor_axis' expected
func.func @f(%C: tensor<8xf32>, %i: !sched.axis, %n: index) {
  %a = sched.rfactor %C(%i) : tensor<8xf32>
  func.return
}
