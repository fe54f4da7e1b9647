// RUN: xdsl-opt %s --split-input-file -p te-check-reads | filecheck %s

// A branch keeps the read inside the tensor.
// CHECK-LABEL: @guarded
// CHECK:       te.read %A[%at]
func.func @guarded(%A: tensor<20xf32>) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %c1 = arith.constant 1 : index
    %inside = arith.cmpi sge, %x, %c1 : index
    %r = scf.if %inside -> (f32) {
      %at = arith.subi %x, %c1 : index
      %v = te.read %A[%at] : tensor<20xf32>
      scf.yield %v : f32
    } else {
      %zero = arith.constant 0.0 : f32
      scf.yield %zero : f32
    }
    te.yield %r : f32
  }
  func.return %B : tensor<20xf32>
}

// -----

// Some calls are in bounds, so each call is checked instead.
// CHECK-LABEL: @depends_on_the_call
// CHECK:       te.read %A[%n]
func.func @depends_on_the_call(%A: tensor<20xf32>, %n: index) -> tensor<20xf32> {
  %B = te.compute "B" (%x) : tensor<20xf32> {
    %v = te.read %A[%n] : tensor<20xf32>
    te.yield %v : f32
  }
  func.return %B : tensor<20xf32>
}
