"""Moving an allocation changes no result, and makes no call fail."""

import numpy as np

from tests.loops.support import build, transform

PREFIX_SUMS = """
func.func @f(%out: memref<?xi64> {tenfold.output}, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %scratch = memref.alloc(%n) : memref<?xi64>
    scf.for %j = %c0 to %n step %c1 {
      %x = arith.index_cast %j : index to i64
      memref.store %x, %scratch[%j] : memref<?xi64>
    }
    %zero = arith.constant 0 : i64
    %sum = scf.for %j = %c0 to %i step %c1 iter_args(%total = %zero) -> (i64) {
      %x = memref.load %scratch[%j] : memref<?xi64>
      %next = arith.addi %total, %x : i64
      scf.yield %next : i64
    }
    memref.store %sum, %out[%i] : memref<?xi64>
    memref.dealloc %scratch : memref<?xi64>
  }
  func.return
}"""


def test_a_buffer_of_symbolic_size_leaves_its_loop():
    text = str(transform(PREFIX_SUMS))
    assert text.index("memref.alloc") < text.index("scf.for")
    f, out = build(PREFIX_SUMS), np.full(5, -1, np.int64)
    f(out, -7)  # The loop does not run, so its negative size must not be an error.
    assert out.tolist() == [-1] * 5
    f(out, 5)
    assert out.tolist() == [0, 0, 1, 3, 6]
