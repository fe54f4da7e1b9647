// Sums each row of a matrix in eight lanes, with the rows shared among threads.
// docs/architecture.md gives the xdsl-opt command that takes this file to LLVM IR.

func.func @row_sum(%A: tensor<?x100xf32>, %rows: index) -> tensor<?xf32> {
  // What to compute.
  te.shape %A [%rows] : tensor<?x100xf32>
  %B = te.compute "B" (%i) [%rows] : tensor<?xf32> {
    %c0 = arith.constant 0 : index
    %c100 = arith.constant 100 : index
    %zero = arith.constant 0.0 : f32
    %sum = te.reduce (%k = %c0 to %c100) identity(%zero) : f32 {
      %a = te.read %A[%i, %k] : tensor<?x100xf32>
      te.yield %a : f32
    } combine(%x, %y) {
      %z = arith.addf %x, %y : f32
      te.yield %z : f32
    }
    te.yield %sum : f32
  }

  // How to run it. Eight does not divide 100, so the last step has four lanes.
  %terms = sched.reduce_axis %B index = 0
  %steps, %lanes = sched.split %B(%terms) factor = 8
  %partial = sched.rfactor %B(%lanes) factor_axis = 1 : tensor<?x8xf32>
  %lane = sched.axis %partial index = 1
  sched.reorder %partial(%steps, %lane)
  sched.vectorize %partial(%lane)
  %row = sched.axis %B index = 0
  sched.compute_at %partial(%B, %row)
  sched.parallel %B(%row)

  func.return %B : tensor<?xf32>
}
