"""Functions of one byte, as tables of the reference kernels' 256 answers.

LiteRT works LOGISTIC and TANH out in binary32. TFLM does so in fixed point, for int8 only, and
now and then lands one step away.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.fixed_point import Integers
from tenfold.dialects import nn
from tenfold.dialects.model_attributes import Quantization
from tenfold.dialects.nn.base import BYTES
from tenfold.frontend.tflite.layer import Layer, Operand
from tenfold.frontend.tflite.quantization import away
from tenfold.language.operation import call
from tenfold.language.te import Tensor, constant
from tenfold.operators.quantised import gemmlowp
from tenfold.operators.quantised.expressions import (
    high_product,
    quantized_multiplier,
    rounded_shift,
)
from tenfold.operators.quantised.gemmlowp import ONE

Floats = NDArray[np.float32]

_FRACTION = 27
"""Fraction bits of the argument in TFLM."""
_REACH = 15
"""From an argument of about this size, TFLM gives the function's limit."""


def logistic(layer: Layer) -> Tensor:
    def in_fixed_point(x: Integers) -> Integers:
        return rounded_shift(gemmlowp.logistic(x, _FRACTION), 23) - 128

    return _tabulate(layer, lambda x: 1 / (1 + _in_binary32(np.exp, -x)), in_fixed_point)


def tanh(layer: Layer) -> Tensor:
    def in_fixed_point(x: Integers) -> Integers:
        return rounded_shift(gemmlowp.tanh(x, _FRACTION), 24)

    return _tabulate(layer, lambda x: _in_binary32(np.tanh, x), in_fixed_point)


def rescale(data: Operand, result: Quantization, name: str) -> Tensor:
    """As CONCATENATION brings an input to the quantisation of its output."""
    given = data.quantization
    with np.errstate(all="ignore"):
        ratio = np.float32(given.scale) * (np.float32(1) / np.float32(result.scale))
        values = _every_value(data.dtype).astype(np.float32)
        steps = away(values * ratio + np.float32(-given.zero_point) * ratio)
    return _look_up(data.tensor, steps + result.zero_point, name)


def _in_binary32(function: np.ufunc, x: Floats) -> Floats:
    """Rounded from binary64, since NumPy's float32 functions vary with the CPU."""
    return function(x.astype(np.float64)).astype(np.float32)


def _tabulate(
    layer: Layer, in_floats: Callable[[Floats], Any], in_fixed_point: Callable[[Integers], Integers]
) -> Tensor:
    data = layer.input(0, BYTES)
    given, result = data.quantization, layer.output_quantization(data.dtype)
    centred = _every_value(data.dtype) - given.zero_point
    if layer.match == "tflm" and data.dtype == "int8":
        return _look_up(data.tensor, _as_tflm(in_fixed_point, centred, given.scale), layer.name)
    with np.errstate(all="ignore"):
        real = in_floats(np.float32(given.scale) * centred.astype(np.float32))
        steps = away(real * (np.float32(1) / np.float32(result.scale)))
    return _look_up(data.tensor, steps + result.zero_point, layer.name)


def _as_tflm(function: Callable[[Integers], Integers], centred: Integers, scale: float) -> Integers:
    multiplier, exponent = quantized_multiplier(min(scale * 2**_FRACTION, ONE))
    left, right = max(exponent, 0), max(-exponent, 0)
    radius = (_REACH << _FRACTION) >> left
    inside = np.where(np.abs(centred) < radius, centred, 0)
    argument = rounded_shift(high_product(inside << left, multiplier), right)
    return np.select([centred <= -radius, centred >= radius], [-128, 127], function(argument))


def _every_value(dtype: str) -> Integers:
    return np.arange(256, dtype=np.int64) + np.iinfo(dtype).min


def _look_up(data: Tensor, results: NDArray[Any], name: str) -> Tensor:
    """Replaces `_every_value` by `results`, saturated."""
    limits = np.iinfo(data.dtype)
    stored = np.clip(results, limits.min, limits.max).astype(data.dtype)
    table = constant(stored, f"{name}.table")
    return call(nn.LookupOp, [data, table], name)
