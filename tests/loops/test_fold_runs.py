"""A horizontal sum counts each term once, whatever the length."""

import numpy as np
import pytest

from tests.loops.support import build, transform

MAXIMUM = """%greater = arith.cmpf ogt, %total, %term : f32
             %new = arith.select %greater, %total, %term : f32"""


@pytest.mark.parametrize(
    ("length", "element", "combiner", "reference"),
    [
        (32, "f32", "%new = arith.addf %total, %term : f32", np.add),
        (23, "f32", MAXIMUM, np.maximum),
        (7, "i32", "%new = arith.xori %term, %total : i32", np.bitwise_xor),
        (13, "i32", "%new = arith.minsi %total, %term : i32", np.minimum),
    ],
)
def test_fold(length, element, combiner, reference):
    terms, totals = f"memref<{length}x{length}x{element}>", f"memref<{length}x{element}>"
    text = f"""
    func.func @f(%a: {terms}, %out: {totals} {{tenfold.output}}) {{
      affine.for %i = 0 to {length} {{
        affine.for %r = 0 to {length} {{
          %total = memref.load %out[%i] : {totals}
          %term = memref.load %a[%i, %r] : {terms}
          {combiner}
          memref.store %new, %out[%i] : {totals}
        }} {{tenfold.reduction}}
      }}
      func.return
    }}"""
    assert "vector.shuffle" in str(transform(text))
    # Each position holds the extreme of one row.
    row = np.arange(length, dtype="float32" if element == "f32" else "int32") * 3 - 11
    a = np.stack([np.roll(row, shift) for shift in range(length)])
    out = row + 1
    expected = reference(out, reference.reduce(a, axis=1))
    build(text)(a, out)
    np.testing.assert_array_equal(out, expected)
