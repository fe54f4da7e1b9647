"""AVERAGE_POOL_2D, MAX_POOL_2D and MEAN. The two averages round differently."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold import operators
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import layout
from tenfold.frontend.models.checks import BYTES, MAX_TERMS
from tenfold.frontend.models.windows import Window
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite.layer import TWO_ROUNDINGS, Layer, Operand
from tenfold.language.te import Expr, Tensor, compute, const, constant, functions, reduction
from tenfold.language.te.nodes import Select
from tenfold.operators.common import axis_number
from tenfold.operators.formula import clamped
from tenfold.operators.gemmlowp import quantized_multiplier


def max_pool_2d(layer: Layer) -> Tensor:
    data, rows, columns = _pool(layer)
    (low, high), limits = layer.clamp(), np.iinfo(data.dtype)
    clamps = (low, high) != (limits.min, limits.max)
    greatest = operators.max_pool2d(
        data.stored,
        (rows.kernel, columns.kernel),
        (rows.stride, columns.stride),
        padding=(rows.before, columns.before, rows.after, columns.after),
        layout="NHWC",
        name=f"{layer.name}.max" if clamps else layer.name,
    )
    return operators.clip(greatest, low, high, layer.name) if clamps else greatest


def average_pool_2d(layer: Layer) -> Tensor:
    """The mean of the stored integers inside the image, with halves going away from zero."""
    data, rows, columns = _pool(layer)
    _check_terms(rows.kernel * columns.kernel)
    padded = data.stored
    before, after = (0, rows.before, columns.before, 0), (0, rows.after, columns.after, 0)
    if any(before + after):
        padded = layout.pad(padded, before, after, const(0, data.dtype), f"{layer.name}.padded")
    dy = reduction.reduce_axis((0, rows.kernel), "dy")
    dx = reduction.reduce_axis((0, columns.kernel), "dx")

    def window_sum(n: Expr, y: Expr, x: Expr, c: Expr) -> Any:
        cell = padded(n, y * rows.stride + dy, x * columns.stride + dx, c)
        return reduction.sum(cell.astype("int32"), [dy, dx])

    shape = (data.shape[0], rows.positions, columns.positions, data.shape[3])
    total = compute(shape, window_sum, f"{layer.name}.sum")
    divisor = _Divisor(rows, columns, layer.name)

    def average(n: Expr, y: Expr, x: Expr, c: Expr) -> Expr:
        value = total(n, y, x, c)
        size = divisor.nearest(functions.abs(value), y, x)
        return clamped(Select(value < 0, -size, size), *layer.clamp()).astype(data.dtype)

    return compute(shape, average, layer.name)


class _Divisor:
    """Divides by the number of cells that a window has inside the image.

    Where that varies, it multiplies by a reciprocal, since no CPU divides a vector of integers.
    With r = ceil(2^k / n), floor(v * r / 2^k) = floor(v / n) for all v < 2^k / n, and v < 256 n.
    """

    _BITS = 22
    _MOST_CELLS = 128

    def __init__(self, rows: Window, columns: Window, name: str) -> None:
        self._windows, self._cells = (rows, columns), rows.kernel * columns.kernel
        counts = np.arange(min(self._cells, self._MOST_CELLS) + 1, dtype=np.int32).clip(1)
        self._reciprocals = constant(-(-(1 << self._BITS) // counts), f"{name}.reciprocals")

    def nearest(self, value: Expr, y: Expr, x: Expr) -> Expr:
        """For a value that is not negative."""
        count = _cells_inside(self._windows[0], y) * _cells_inside(self._windows[1], x)
        value = value + (count >> 1)
        if self._cells > self._MOST_CELLS or not any(w.before + w.after for w in self._windows):
            return (value.astype("uint32") // count.astype("uint32")).astype("int32")
        return (value * self._reciprocals(count)) >> self._BITS


def _cells_inside(window: Window, position: Expr) -> Expr:
    if not window.before + window.after:
        return const(window.kernel, "int32")
    start = position * window.stride - window.before
    return clamped(start + window.kernel, 0, window.size) - clamped(start, 0, window.size)


def _pool(layer: Layer) -> tuple[Operand, Window, Window]:
    """Like the runtimes, pools work on stored integers whatever the output's scale is."""
    data = layer.input(0, BYTES)
    layer.output_quantization(data.dtype)
    rows, columns = layer.windows(data, (layer.option("FilterHeight"), layer.option("FilterWidth")))
    return data, _trimmed(rows), _trimmed(columns)


def _trimmed(window: Window) -> Window:
    """Without the cells that lie outside the image at every position."""
    travel = (window.positions - 1) * window.stride
    early, late = max(0, window.before - travel), max(0, window.after - travel)
    return Window(
        window.size,
        window.kernel - early - late,
        window.stride,
        before=window.before - early,
        after=window.after - late,
    )


def mean(layer: Layer) -> Tensor:
    data = layer.input(0, BYTES)
    given, result = data.quantization, layer.output_quantization(data.dtype)
    axes = {axis_number(axis, len(data.shape)) for axis in layer.integers(1, "list of axes")}
    count = math.prod(data.shape[axis] for axis in axes)
    _check_terms(count)
    total = _sum(data, sorted(axes), layer.option("KeepDims", False), f"{layer.name}.sum")
    offset = count * given.zero_point
    centred = compute(total.shape, lambda *i: total(*i) - offset, f"{layer.name}.centred")
    # The division by the count goes into the multiplier, which is not normalised again.
    multiplier, exponent = quantized_multiplier(given.scale / result.scale)
    spare = min(count.bit_length() - 1, 31 + exponent)
    scaled = qnn.fixed_point_multiply(
        centred,
        (multiplier << spare) // count,
        exponent - spare,
        TWO_ROUNDINGS,
        f"{layer.name}.scaled",
    )
    low, high = (limit - result.zero_point for limit in layer.clamp((None, None)))
    return compute(
        total.shape,
        lambda *i: (clamped(scaled(*i), low, high) + result.zero_point).astype(data.dtype),
        layer.name,
    )


def _sum(data: Operand, axes: Sequence[int], keeps_rank: bool, name: str) -> Tensor:
    terms = {axis: reduction.reduce_axis((0, data.shape[axis]), f"k{axis}") for axis in axes}
    kept = [axis for axis in range(len(data.shape)) if keeps_rank or axis not in terms]

    def element(*index: Expr) -> Any:
        source = dict(zip(kept, index, strict=True)) | terms
        term = data.tensor(*(source[axis] for axis in sorted(source))).astype("int32")
        return reduction.sum(term, list(terms.values())) if terms else term

    return compute([1 if axis in terms else data.shape[axis] for axis in kept], element, name)


def _check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise TenfoldValueError(
            f"it averages {count:,} values, whose sum could overflow; "
            f"average at most {MAX_TERMS:,} at a time"
        )
