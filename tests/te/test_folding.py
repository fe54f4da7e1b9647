"""A formula on constants gives what it gives on the same numbers at run time, or is refused."""

import operator
from contextlib import suppress

import numpy as np
import pytest

from tenfold import TenfoldError, te
from tenfold.language.te.expr import Const
from tests.te.support import DTYPES, FLOATS, assert_same, edge_pairs, elementwise

ANY = [operator.add, operator.sub, operator.mul, te.min, te.max, operator.lt, operator.ne]
ANY += [lambda a, b: te.abs(a), *(lambda a, b, dtype=dtype: a.astype(dtype) for dtype in DTYPES)]
INTEGER = [operator.floordiv, operator.mod, te.truncdiv, te.truncmod, operator.xor]
INTEGER += [operator.lshift, operator.rshift, lambda a, b: ~a]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64", *FLOATS])
def test_folding_agrees_with_the_code(dtype):
    a, b = edge_pairs(dtype)
    if dtype.endswith("int64"):
        a[-1] = 2**60 + 2**36 + 1  # Rounded to float64 first, this would be a tie in float32.
    formulas = ANY + ([operator.truediv, lambda a, b: -a] if dtype in FLOATS else INTEGER)
    constants = [(te.const(x, dtype), te.const(y, dtype)) for x, y in zip(a, b, strict=True)]
    count = 0
    for n, computed in enumerate(elementwise(formulas, a, b)):
        folded = computed.copy()
        for position, pair in enumerate(constants):
            with suppress(TenfoldError):
                if isinstance(result := formulas[n](*pair), Const):
                    folded[position], count = np.array(result.value, result.dtype), count + 1
        assert_same(folded, computed, f"formula {n}")
    assert count > len(formulas) * len(a) / 2
