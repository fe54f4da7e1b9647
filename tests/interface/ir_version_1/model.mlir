// tenfold IR, version 1
builtin.module {
  func.func @main(%x: tensor<2x6xi8> {tenfold.name = "x"}) -> tensor<2xi32> {
    %sums_weights = te.constant "sums.weights" dense<[[-11, -4, 3, 10, -6, 1], [8, -8, -1, 6, -10, -3], [4, 11, -5, 2, 9, -7]]> : tensor<3x6xi8>
    %sums = qnn.dense "sums"(%x, %sums_weights) {tenfold.layer = "sums", input_zero_point = dense<3> : tensor<i32>, kernel_zero_point = dense<0> : tensor<i32>} : (tensor<2x6xi8>, tensor<3x6xi8>) -> tensor<2x3xi32>
    %hidden = qnn.requantize "hidden"(%sums) {tenfold.layer = "hidden", input_scale = dense<1.000000e+00> : tensor<f32>, input_zero_point = dense<0> : tensor<i32>, output_scale = dense<1.600000e+01> : tensor<f32>, output_zero_point = dense<-2> : tensor<i32>} : (tensor<2x3xi32>) -> tensor<2x3xi8>
    %y = te.compute "y" (%i) {tenfold.layer = "y"} : tensor<2xi32> {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %0 = arith.constant 0 : i32
      %1 = te.reduce (%k = %c0 to %c3) identity(%0) : i32 {
        %2 = te.read %hidden[%i, %k] : tensor<2x3xi8>
        %3 = arith.extsi %2 : i8 to i32
        %4 = arith.index_cast %k : index to i32
        %5 = arith.constant 1 : i32
        %6 = arith.addi %4, %5 : i32
        %7 = arith.muli %3, %6 : i32
        te.yield %7 : i32
      } combine(%x_1, %y_1) {
        %8 = arith.addi %x_1, %y_1 : i32
        te.yield %8 : i32
      }
      te.yield %1 : i32
    }
    %k_1 = sched.reduce_axis %y index = 0
    %k_outer, %k_inner = sched.split %y(%k_1) factor = 2
    sched.unroll %y(%k_inner)
    func.return %y : tensor<2xi32>
  }
}
