"""What expressions are before anything is built: dtypes, folding, text and refusals."""

import numpy as np
import pytest

from tenfold import TenfoldError, te
from tenfold.analysis import index
from tenfold.language.te import from_index, substitute, to_index
from tenfold.tvm import tir
from tests.te.support import DTYPES

V = {dtype: te.var(dtype, dtype) for dtype in DTYPES}
x, y, f = te.var("x"), te.var("y"), te.var("f", "float32")
A = te.placeholder((4, 6), name="A")


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        ("float16", 1.5, "float32"),
        ("float64", "float32", "float64"),
        ("int64", "float16", "float16"),
        ("float16", 2, "float16"),
        ("int8", 1, "int32"),
        ("int8", np.int8(1), "int32"),
        ("float32", np.float64(1), "float32"),
        ("int8", "uint16", "uint16"),
        ("uint8", "int16", "int16"),
        ("int8", "uint8", "uint8"),
        ("uint32", 1, "uint32"),
        ("int32", 2**31, "int64"),
        ("bool", "bool", "bool"),
        ("bool", "int8", "int8"),
        ("float64", 1e300, "float64"),
    ],
)
def test_promotion(a, b, dtype):
    a, b = V[a], V.get(b, b)
    sums = [] if dtype == "bool" else [a + b]  # A sum of bools is refused.
    for result in (*sums, b * a, te.max(a, b), te.if_then_else(x < y, b, a)):
        assert result.dtype == dtype
    assert (a < b).dtype == "bool"


def test_a_python_int_takes_the_other_dtype_in_bit_operations():
    narrow = V["int8"]
    assert {e.dtype for e in (narrow << 1, narrow & 3, 1 | narrow, 1 << narrow)} == {"int8"}
    assert (narrow << x).dtype == (narrow ^ tir.const(1)).dtype == "int32"


@pytest.mark.parametrize(
    ("expr", "value", "dtype"),
    [
        (tir.const(3), 3, "int32"),
        (tir.const(2**31), 2**31, "int64"),
        (tir.const(True), 1, "bool"),
        (tir.const(1.5), 1.5, "float32"),
        (tir.const(-1.9, "int8"), -1, "int8"),
        (te.const(1.5, "int32"), 1, "int32"),
        (te.const(2.0), 2, "int32"),
        (te.const(1, "int"), 1, "int32"),
        (te.const(1, "float"), 1.0, "float32"),
        (te.const(-7) // 2, -4, "int32"),
        (te.const(-7) % 2, 1, "int32"),
        (te.truncdiv(-7, 2), -3, "int32"),
        (te.truncmod(-7, 2), -1, "int32"),
        (te.div(-7, 2), -3, "int32"),
        (tir.ceildiv(7, 2), 4, "int32"),
        (te.const(100, "int8") + te.const(100, "int8"), -56, "int8"),
        (tir.const(True) ^ True, 0, "bool"),
        (~te.const(5, "uint8"), 250, "uint8"),
        (te.const(-8) >> 1, -4, "int32"),
        (te.const(7, "uint8") / 2, 3, "int32"),
        (tir.const(1.0) / 3, float(np.float32(1) / np.float32(3)), "float32"),
        (te.min(4, 2, 3), 2, "int32"),
        (te.abs(-3), 3, "int32"),
        (te.all(True, te.const(1) < 2), 1, "bool"),
        (te.if_then_else(False, 1, 2.5), 2.5, "float32"),
        (te.const(2).astype("bool"), 1, "bool"),
        (te.min_value("float32"), float(np.finfo("float32").min), "float32"),
        (te.max_value("float16"), 65504, "float16"),
        (te.max_value("uint64"), 2**64 - 1, "uint64"),
    ],
    ids=str,
)
def test_constants_fold(expr, value, dtype):
    assert (expr.value, expr.dtype) == (value, dtype)


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (A[x, y] + 31, "A[x, y] + 31.0"),
        (x - (y - 1) * 2, "x - (y - 1) * 2"),
        (x - (y + x), "x - (y + x)"),
        (x * 1 + 0, "x"),
        ((x < y) == (y < 2), "(x < y) == (y < 2)"),
        (te.all(x < 1, te.any(y > 2, ~(f > 0))), "x < 1 and (y > 2 or ~(f > 0.0))"),
        (te.max(x, 1).astype("int64") << 2, "int64(max(x, 1)) << int64(2)"),
        (-(f + 0.1), "-(f + 0.1)"),
        (
            te.sum(A[0, (k := te.reduce_axis((0, 6), "k"))], k, k < 2),
            "sum(A[0, k], axis=[k], where=k < 2)",
        ),
    ],
    ids=str,
)
def test_text(expr, text):
    assert str(expr) == text


@pytest.mark.parametrize(
    ("error", "words", "write"),
    [
        (RuntimeError, "two integers", lambda: x / 2),
        (TypeError, "te.power", lambda: f**2),
        (TypeError, "te.abs", lambda: abs(f)),
        (ValueError, "te.if_then_else", lambda: x < 1 and y < 1),
        (ValueError, "te.if_then_else", lambda: 0 < x < 4),
        (ValueError, "te.if_then_else", lambda: not x),
        (ValueError, "te.if_then_else", lambda: bool(A[0, 0] == 0)),
        (ValueError, "run time", lambda: te.compute((4,), lambda i: 1 if i == 0 else 2)),
        (ValueError, "at least one", te.all),
        (TenfoldError, "must be bool", lambda: te.any(x < 1, y)),
        (TenfoldError, "does not fit uint32", lambda: V["uint32"] + -1),
        (TenfoldError, "does not fit int8", lambda: tir.const(128, "int8")),
        (TenfoldError, "does not fit uint8", lambda: te.const(300).astype("uint8")),
        (TenfoldError, "does not fit float32", lambda: f * 1e300),
        (TenfoldError, "does not fit", lambda: tir.const(2**64)),
        (TenfoldError, "does not fit", lambda: te.const(float("nan"), "int32")),
        (TenfoldError, "give a dtype", lambda: te.const(0.5)),
        (TenfoldError, "negate", lambda: -V["uint8"]),
        (TenfoldError, "needs integers", lambda: f // 2),
        (TenfoldError, "needs integers", lambda: f % 2),
        (TenfoldError, "needs integers", lambda: f << 1),
        (TenfoldError, "needs an integer", lambda: ~f),
        (TenfoldError, "constant zero", lambda: x // 0),
        (TenfoldError, "constant zero", lambda: te.truncmod(x, 0)),
        (TenfoldError, "constant zero", lambda: f / 0),
        (TenfoldError, "0 to 7", lambda: V["int8"] << 8),
        (TenfoldError, "0 to 31", lambda: x >> -1),
        (TenfoldError, "one dtype", lambda: tir.Select(x < 1, x, f)),
        (TenfoldError, "must be bool", lambda: tir.Select(x, x, x)),
        (TenfoldError, "must be bool", lambda: te.if_then_else(x, x, x)),
        (TenfoldError, "needs a float", lambda: te.power(x, 2)),
        (TenfoldError, "needs a float", lambda: te.exp(x)),
        (TenfoldError, "needs an integer", lambda: te.popcount(f)),
        (TenfoldError, "unknown dtype", lambda: x.astype("int7")),
        (TenfoldError, "a number", lambda: x + "1"),
        (TenfoldError, "lanes", lambda: x.astype("int32x4") + x.astype("int32x2")),
        (TenfoldError, "same number of bits", lambda: tir.reinterpret("int8", x)),
        (TenfoldError, "from 0 to 3", lambda: tir.Shuffle([x.astype("int32x4")], [4])),
    ],
)
def test_refusals(error, words, write):
    with pytest.raises(error, match=words) as caught:
        write()
    assert isinstance(caught.value, TenfoldError)


def test_sizes_and_axes_can_be_looked_up():
    k = te.reduce_axis((0, 4))
    assert [x, y, k].index(k) == 2
    assert (x + 1, 4) == (x + 1, te.const(4))
    assert x != y
    assert x not in (1, None)


def test_long_and_shared_expressions_print_and_substitute():
    total = doubled = x
    for n in range(1, 5001):
        total, doubled = total + y * n, doubled + doubled
    assert str(substitute(total, {y: x})).count("x") == 5001
    assert len(str(substitute(doubled, {x: y}))) < 200_000


def test_substitution_reaches_tensors_and_the_bounds_of_a_reduction():
    k, other = te.reduce_axis((x, x + 2), "k"), te.placeholder((4, 6), name="B")
    moved = substitute(te.sum(A[x, k], axis=k), {x: y}, {A: other})
    assert str(moved) == "sum(B[y, k], axis=[k])"
    assert (str(moved.axis[0].dom.min), str(moved.axis[0].dom.stop)) == ("y", "y + 2")


def test_index_expressions_convert_both_ways():
    a, b = index.Var("a"), index.Var("b")
    names = {x: a.expr, y: b.expr}
    exact = to_index(te.min(x * y, (x >> 2) - (y & 7)) - 3, names)
    assert exact == index.minimum(a.expr * b, a.expr // 4 - b.expr % 8) - 3
    assert to_index(from_index(exact, {a: x, b: y}), names) == exact
    assert to_index(x ^ y, names) is to_index(x + te.var("z"), names) is None
