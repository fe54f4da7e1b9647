// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the callee needs a name
func.func @f() {
  native.call ""() : () -> ()
  func.return
}

// -----

// CHECK: cannot return a memref
func.func @f() {
  %r = native.call "g"() : () -> memref<f32>
  func.return
}

// -----

// CHECK: only memrefs and scalars can be passed
func.func @f(%v: vector<4xf32>) {
  native.call_packed "g"(%v) : (vector<4xf32>) -> ()
  func.return
}

// -----

// CHECK: expected 1 dtypes, got 0
func.func @f(%x: i8) {
  native.call_packed "g"(%x) {dtypes = []} : (i8) -> ()
  func.return
}

// -----

// CHECK: "uint16" is not a dtype of i8
func.func @f(%x: i8) {
  native.call_packed "g"(%x) {dtypes = ["uint16"]} : (i8) -> ()
  func.return
}

// -----

// CHECK: should be of base attribute memref
func.func @f(%x: index) {
  %p = native.address %x[%x] : index
  func.return
}

// -----

// CHECK: should be of base attribute memref
func.func @f(%x: index) {
  native.prefetch %x[%x] : index
  func.return
}

// -----

// CHECK: @g is not a function
func.func @f(%n: index) {
  native.parallel_for @g[%n]() : ()
  func.return
}

// -----

// CHECK: @f must take (index, index) and return nothing
func.func @f(%n: index) {
  native.parallel_for @f[%n]() : ()
  func.return
}
