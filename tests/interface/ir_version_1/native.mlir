// tenfold IR, version 1
builtin.module {
  func.func private @body(index, index, memref<4x8xi8>) -> ()
  func.func private @bare(index, index) -> ()
  func.func @ops(%a: memref<4x8xi8>, %n: index, %x: f32) {
    %p = native.address %a[%n] : memref<4x8xi8>
    native.prefetch %a[%n] : memref<4x8xi8>
    %y = native.call "cbrtf"(%x) : (f32) -> f32
    native.call "fill"(%p, %n) : (!native.ptr, index) -> ()
    native.call_packed "log"(%a, %x) {dtypes = ["uint8", "float32"]} : (memref<4x8xi8>, f32) -> ()
    %r = native.call_packed "next"() : () -> i32
    native.parallel_for @body[%n](%a) : (memref<4x8xi8>)
    native.parallel_for @bare[%n]() : ()
    func.return
  }
}
