// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

func.func private @body(index, index, memref<4x8xi8>)
func.func private @bare(index, index)

func.func @ops(%a: memref<4x8xi8>, %n: index, %x: f32) {
  // CHECK: %p = native.address %a[%n] : memref<4x8xi8>
  %p = native.address %a[%n] : memref<4x8xi8>
  // CHECK: native.prefetch %a[%n] : memref<4x8xi8>
  native.prefetch %a[%n] : memref<4x8xi8>
  // CHECK: %y = native.call "cbrtf"(%x) : (f32) -> f32
  %y = native.call "cbrtf"(%x) : (f32) -> f32
  // CHECK: native.call "fill"(%p, %n) : (!native.ptr, index) -> ()
  native.call "fill"(%p, %n) : (!native.ptr, index) -> ()
  // CHECK: native.call_packed "log"(%a, %x) {dtypes = ["uint8", "float32"]} : (memref<4x8xi8>, f32) -> ()
  native.call_packed "log"(%a, %x) {dtypes = ["uint8", "float32"]} : (memref<4x8xi8>, f32) -> ()
  // CHECK: %r = native.call_packed "next"() : () -> i32
  %r = native.call_packed "next"() : () -> i32
  // CHECK: native.parallel_for @body[%n](%a) : (memref<4x8xi8>)
  native.parallel_for @body[%n](%a) : (memref<4x8xi8>)
  // CHECK: native.parallel_for @bare[%n]() : ()
  native.parallel_for @bare[%n]() : ()
  func.return
}
