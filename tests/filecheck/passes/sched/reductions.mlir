// RUN: xdsl-opt %s --split-input-file -p sched-to-loops | filecheck %s

// A maximum that is written as a comparison keeps a NaN. Its partial results start from minus
// infinity, because the declared identity would beat an init below it.
// CHECK-LABEL: @maximum
// CHECK:       %[[LOW:.*]] = arith.constant 0xff800000 : f32
// CHECK:       memref.store %[[LOW]], %B_rf
// CHECK:       arith.maximumf
// CHECK:       memref.store %start, %B
// CHECK:       arith.maximumf
func.func @maximum(%A: tensor<8xf32>, %start: f32) -> tensor<f32> {
  %B = te.compute "B" () : tensor<f32> {
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %identity = arith.constant -1.0 : f32
    %top = te.reduce (%k = %c0 to %c8) identity(%identity) init(%start) : f32 {
      %a = te.read %A[%k] : tensor<8xf32>
      te.yield %a : f32
    } combine(%x, %y) {
      %keep = arith.cmpf ogt, %x, %y : f32
      %z = arith.select %keep, %x, %y : f32
      te.yield %z : f32
    }
    te.yield %top : f32
  }
  %k = sched.reduce_axis %B index = 0
  %outer, %inner = sched.split %B(%k) factor = 4
  %B_rf = sched.rfactor %B(%inner) factor_axis = 0 : tensor<4xf32>
  func.return %B : tensor<f32>
}
