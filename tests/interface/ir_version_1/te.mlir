// tenfold IR, version 1
builtin.module {
  func.func @reduction(%A: tensor<?x4xui8>, %n: i32) -> tensor<?xui8> {
    %size = arith.index_cast %n : i32 to index
    te.shape %A [%size] : tensor<?x4xui8>
    %W = te.constant "W \22quoted\22" dense<[1, 2, 3, 4]> : tensor<4xi8>
    %B = te.compute "B" (%i) [%size] {te.tag = "comm_reduce"} : tensor<?xui8> {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i8
      %one = arith.constant 1 : i8
      %sum = te.reduce (%k = %c0 to %i) identity(%zero) init(%one) : i8 {
        %a = te.read %A[%i, %k] : tensor<?x4xui8>
        %odd = arith.trunci %a : i8 to i1
        te.yield %a where %odd : i8
      } combine(%x, %y) {
        %z = arith.addi %x, %y : i8
        te.yield %z : i8
      }
      te.yield %sum : i8
    }
    func.return %B : tensor<?xui8>
  }
  func.func @opaque(%first: tensor<1xf32>, %next: tensor<4xf32>, %n: index) {
    %state = te.state "state" : tensor<4xf32>
    %scan = te.scan "scan" (%state) init(%first) update(%next) : tensor<4xf32>
    %B = te.extern "B" (%scan) [%n] : tensor<?xf32> {
    ^bb0(%a: memref<4xf32>, %b: memref<?xf32>):
      te.yield
    }
    func.return
  }
  func.func @intrinsic(%A: tensor<9x4xf32>) {
    %copy = te.intrinsic "copy" strides [array<i64: 1>, array<i64>] offset_factors [1, 4] pattern {
    ^bb0(%x: tensor<4xf32>):
      %y = te.compute "y" (%i) : tensor<4xf32> {
        %v = te.read %x[%i] : tensor<4xf32>
        te.yield %v : f32
      }
      te.yield %y : tensor<4xf32>
    } body {
    ^bb0(%in: memref<?xf32>, %from: index, %s: index, %out: memref<?xf32>, %to: index, %t: index):
      te.yield
    } reset {
    } update {
    }
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %C = te.tensor_compute "C" (%row) reduce(%k = %c0 to %c1) : tensor<9x4xf32> {
      te.apply %copy (%A) at(%row, %c0) extents(%c1, %c4) scalars()
    }
    func.return
  }
}
