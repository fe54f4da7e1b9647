// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: i8 must be wider than i32
func.func @f(%v: vector<4xi32>) {
  %r = vec.extsi %v : vector<4xi32> to vector<4xi8>
  func.return
}

// -----

// CHECK: i32 must be narrower than i32
func.func @f(%v: vector<4xi32>) {
  %r = vec.trunci %v : vector<4xi32> to vector<4xi32>
  func.return
}

// -----

// CHECK: differ in length
func.func @f(%v: vector<4xi8>) {
  %r = vec.extui %v : vector<4xi8> to vector<8xi32>
  func.return
}

// -----

// CHECK: expected a vector of one dimension
func.func @f(%v: vector<2x2xi8>) {
  %r = vec.uitofp %v : vector<2x2xi8> to vector<2x2xf32>
  func.return
}

// -----

// CHECK: expected integer elements
func.func @f(%v: vector<4xf32>) {
  %r = vec.sitofp %v : vector<4xf32> to vector<4xf32>
  func.return
}

// -----

// CHECK: expected float elements
func.func @f(%v: vector<4xi32>) {
  %r = vec.fptosi %v : vector<4xi32> to vector<4xi32>
  func.return
}

// -----

// CHECK: expected integer elements
func.func @f(%v: vector<4xf32>) {
  %r = vec.fptoui %v : vector<4xf32> to vector<4xindex>
  func.return
}

// -----

// CHECK: exactly one side must have index elements
func.func @f(%v: vector<4xi32>) {
  %r = vec.index_cast %v : vector<4xi32> to vector<4xi64>
  func.return
}

// -----

// CHECK: expected integer or index elements
func.func @f(%v: vector<4xf32>) {
  %r = vec.cmpi eq, %v, %v : vector<4xf32>
  func.return
}

// -----

// CHECK: unknown predicate 16
func.func @f(%v: vector<4xf32>) {
  %r = "vec.cmpf"(%v, %v) <{predicate = 16}> : (vector<4xf32>, vector<4xf32>) -> vector<4xi1>
  func.return
}

// -----

// CHECK: expected a mask of type vector<4xi1>
func.func @f(%m: vector<2xi1>, %v: vector<4xf32>) {
  %r = vec.select %m, %v, %v : vector<2xi1>, vector<4xf32>
  func.return
}

// -----

// CHECK: expected index elements
func.func @f() {
  %r = vec.step : vector<4xi32>
  func.return
}

// -----

// CHECK: expected a memref of one dimension
func.func @f(%a: memref<2x2xf32>, %o: index, %i: vector<4xi32>, %m: vector<4xi1>, %v: vector<4xf32>) {
  %r = vec.gather %a[%o] [%i], %m, %v : memref<2x2xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  func.return
}

// -----

// CHECK: differ in element type
func.func @f(%a: memref<?xf32>, %o: index, %i: vector<4xi32>, %m: vector<4xi1>, %v: vector<4xf32>) {
  vec.scatter %a[%o] [%i], %m, %i : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xi32>
  func.return
}
