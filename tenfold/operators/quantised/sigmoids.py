"""The logistic function and the hyperbolic tangent of int16, which give 15 fraction bits.

TFLite has two forms of each. Its operators, and TFLM's LSTM, interpolate a table. LiteRT's LSTM
uses gemmlowp's series.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import qnn
from tenfold.language.te import Expr, Tensor, constant, functions
from tenfold.operators.formula import formula_of, stage
from tenfold.operators.quantised import gemmlowp
from tenfold.operators.quantised.expressions import where, within

_LAST = 255


def gemmlowp_sigmoid(x: Expr) -> Expr:
    """The logistic function of a number with 12 fraction bits, as int16."""
    return gemmlowp.logistic(x.astype("int32"), 12, 16).astype("int16")


def gemmlowp_tanh(x: Expr, integer_bits: int) -> Expr:
    """The hyperbolic tangent of a number with `15 - integer_bits` fraction bits, as int16."""
    return gemmlowp.tanh(x.astype("int32"), 15 - integer_bits, 16).astype("int16")


def table_sigmoid(x: Expr, multiplier: int = 3, shift: int = 0) -> Expr:
    """The logistic function of `x * multiplier / (3 * 2^(12 + shift))`, as int16."""
    argument = _argument(x, multiplier, shift)
    upper = _interpolated(argument, 9, limit=0x7FFF << 10)
    return (where(argument < 0, 2**25 - 1 - upper, upper) + 2**9 >> 10).astype("int16")


def table_tanh(x: Expr, multiplier: int = 3, shift: int = 0) -> Expr:
    """The hyperbolic tangent of `x * multiplier / (3 * 2^(12 + shift))`, as int16."""
    argument = _argument(x, multiplier, shift)
    size = _interpolated(argument, 8, limit=0xFFFF << 8) - 2**23
    return (where(argument < 0, -size - 1, size) + 2**7 >> 8).astype("int16")


@formula_of(qnn.SigmoidOp)
def sigmoid(data: Tensor, *, function: str, multiplier: int, shift: int, name: str) -> Tensor:
    formula = table_tanh if function == "tanh" else table_sigmoid
    return stage(data.shape, lambda *i: formula(data(*i), multiplier, shift), name)


def _argument(x: Expr, multiplier: int, shift: int) -> Expr:
    return x.astype("int32") * multiplier + ((1 << shift) >> 1) >> shift


def _interpolated(argument: Expr, bits: int, limit: int) -> Expr:
    """The table between two entries, with `bits` more fraction bits, or past its end `limit`."""
    size = functions.abs(argument)
    entry = constant(_entries(), "sigmoid_table")(within(size >> bits, 0, _LAST))
    between = ((entry & 0xFFFF) << bits) + (size & (1 << bits) - 1) * (entry >> 16)
    return where(size >> bits < _LAST, between, limit)


def _entries() -> NDArray[np.int32]:
    """The logistic function in steps of 1/24. The high half of an entry is the rise to the next.

    A sample is raised by half of the error that a chord makes midway.
    """
    curve = 2**16 / (1 + np.exp(-np.arange(2 * _LAST + 1) / 48))
    left, middle, right = curve[:-1:2], curve[1::2], curve[2::2]
    samples = np.append(np.rint(left + (middle - (left + right) / 2) / 2), 0xFFFF).astype(np.int32)
    return samples | np.diff(samples, append=samples[-1]) << 16
