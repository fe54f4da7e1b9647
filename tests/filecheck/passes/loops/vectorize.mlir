// RUN: xdsl-opt %s --split-input-file -p loops-vectorize | filecheck %s

// What is the same in all lanes is loaded as a scalar.
// CHECK-LABEL: @uniform
// CHECK:       %x = memref.load %a[%o]
// CHECK-NEXT:  vector.broadcast %x
// CHECK-NEXT:  vector.store
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @uniform(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 8 {
      %from = affine.apply affine_map<(o, j) -> (o)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// Panels of 16 are plain loads.
// CHECK-LABEL: @packed
// CHECK:       vector.load {{.*}} vector<16xf32>
// CHECK:       vector.load {{.*}} vector<16xf32>
// CHECK-NOT:   gather
// CHECK:       vector.store {{.*}} vector<32xf32>
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @packed(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 32 {
      %from = affine.apply affine_map<(o, j) -> (((32 * o + j) floordiv 16) * 1000 + (32 * o + j) mod 16)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// A reversal is a shuffle.
// CHECK-LABEL: @reversed
// CHECK:       vector.load {{.*}} vector<4xf32>
// CHECK-NEXT:  vector.shuffle {{.*}} [3, 2, 1, 0]
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @reversed(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 4 {
      %from = affine.apply affine_map<(o, j) -> (o - j)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// A short stride reads its span, and not one element more.
// CHECK-LABEL: @strided
// CHECK:       vector.load {{.*}} vector<10xf32>
// CHECK-NEXT:  vector.shuffle {{.*}} [0, 3, 6, 9]
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @strided(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 4 {
      %from = affine.apply affine_map<(o, j) -> (o + 3 * j)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// Lanes that may cross a row are not evenly spaced.
// CHECK-LABEL: @across_rows
// CHECK:       vec.gather
// CHECK:       vec.scatter
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @across_rows(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 8 {
      %from = affine.apply affine_map<(o, j) -> (((8 * o + j) mod 10) * 4 + (8 * o + j) floordiv 10)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (100 * j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// An odd width is one vector.
// CHECK-LABEL: @odd
// CHECK:       vector.store {{.*}} vector<19xf32>
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @odd(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 19 {
      %from = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// A long loop is cut into strips.
// CHECK-LABEL: @long
// CHECK:       affine.for %j = 0 to 31250000 {
// CHECK:       vector.store {{.*}} vector<32xf32>
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @long(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 1000000000 {
      %from = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// A run-time tail is one masked step.
// CHECK-LABEL: @masked_tail
// CHECK-NOT:   affine.for
// CHECK:       vector.maskedload
// CHECK:       vector.maskedstore
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @masked_tail(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to min affine_map<(o) -> (8, o)>(%o) {
      %from = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xf32>
      memref.store %x, %b[%to] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// AVX2 cannot mask bytes, so there it is a scalar loop.
// CHECK-LABEL: @scalar_tail
// CHECK:       affine.for %j = 0 to min
// CHECK-NOT:   vector
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @scalar_tail(%a: memref<?xi8>, %b: memref<?xi8>, %o: index) {
    affine.for %j = 0 to min affine_map<(o) -> (8, o)>(%o) {
      %from = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %to = affine.apply affine_map<(o, j) -> (j)>(%o, %j)
      %x = memref.load %a[%from] : memref<?xi8>
      memref.store %x, %b[%to] : memref<?xi8>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// A guard becomes a mask on the side that reads.
// CHECK-LABEL: @guarded
// CHECK:       %[[MASK:.*]] = vec.cmpi sge
// CHECK:       vector.maskedload %a[%c0], %[[MASK]]
// CHECK:       vec.select %[[MASK]]
// CHECK-NEXT:  vector.store
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @guarded(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    %zero = arith.constant 0.0 : f32
    affine.for %j = 0 to 8 {
      %inside = arith.cmpi slt, %j, %o : index
      %x = scf.if %inside -> (f32) {
        %read = memref.load %a[%j] : memref<?xf32>
        scf.yield %read : f32
      } else {
        scf.yield %zero : f32
      }
      memref.store %x, %b[%j] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}

// -----

// A call has no vector form.
// CHECK-LABEL: @call
// CHECK:       affine.for %j = 0 to 8
// CHECK-NOT:   vector
builtin.module attributes {tenfold.target = "x86-64-v3"} {
  func.func @call(%a: memref<?xf32>, %b: memref<?xf32>, %o: index) {
    affine.for %j = 0 to 8 {
      %x = memref.load %a[%j] : memref<?xf32>
      %y = native.call "cbrtf"(%x) : (f32) -> f32
      memref.store %y, %b[%j] : memref<?xf32>
    } {tenfold.loop = "vectorize"}
    func.return
  }
}
