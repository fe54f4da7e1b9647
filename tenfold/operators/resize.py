"""Resizing. The indices and the weights along each axis are tables, worked out while compiling."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.dialects.nn.resize import Arithmetic, Coordinates, Method, Nearest
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, constant
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import clamped, formula_of, stage

Array = NDArray[Any]
Tap = tuple[Array, Array]
"""For each index of the result along one axis: an index of the data, and its weight."""

_HALF = np.float32(0.5)
_BITS = 10
"""Fraction bits of a fixed-point position or weight."""
_ONE = 1 << _BITS
_TIE = np.float32(1e-6)
"""onnxruntime takes a position this near to a half as a tie."""


@dataclass(frozen=True)
class _Axis:
    """One axis, which goes from `size` elements to `count`."""

    size: int
    count: int
    scale: np.float32
    coordinates: str

    def onnx_positions(self) -> Array:
        """Where each index of the result lies in the data, in the steps of onnxruntime."""
        i, scale = np.arange(self.count, dtype=np.float32), self.scale
        size, count = np.float32(self.size), np.float32(self.count)
        match self.coordinates:
            case _ if scale == 1:
                return i
            case Coordinates.ASYMMETRIC:
                return i / scale
            case Coordinates.TF_HALF_PIXEL_FOR_NN:
                return (i + _HALF) / scale
            case Coordinates.ALIGN_CORNERS | Coordinates.PYTORCH_HALF_PIXEL if count == 1:
                return i
            case Coordinates.ALIGN_CORNERS:
                return i * (size - 1) / (count - 1)
            case Coordinates.HALF_PIXEL_SYMMETRIC:
                offset = size / 2 * (1 - count / (scale * size))
                return (offset + (i.astype(np.float64) + 0.5) / scale - 0.5).astype(np.float32)
            case _:
                return (i + _HALF) / scale - _HALF

    def tflite_positions(self, fixed_point: bool = False) -> Array:
        """The same in the steps of TFLite, as floats or in fixed point."""
        is_aligned = self.coordinates in (Coordinates.ALIGN_CORNERS, Coordinates.ALIGNED_HALF_PIXEL)
        size, count = (n - (is_aligned and self.count > 1) for n in (self.size, self.count))
        is_centred = self.coordinates not in (Coordinates.ALIGN_CORNERS, Coordinates.ASYMMETRIC)
        moves_back = self.coordinates == Coordinates.HALF_PIXEL
        if fixed_point:
            step = (_ONE * size + count // 2) // count
            return np.arange(self.count) * step + step // 2 * is_centred - _ONE // 2 * moves_back
        i = np.arange(self.count, dtype=np.float32) + _HALF * is_centred
        return i * (np.float32(size) / np.float32(count)) - _HALF * moves_back

    def nearest(self, mode: str, arithmetic: str) -> Array:
        """The index of the data that each position rounds to."""
        is_tflite = arithmetic == Arithmetic.TFLITE
        positions = self.tflite_positions() if is_tflite else self.onnx_positions()
        below = np.floor(positions)
        excess, tie = positions - below - _HALF, 0 if is_tflite else _TIE
        goes_up = {
            Nearest.ROUND_PREFER_FLOOR: excess > tie,
            Nearest.ROUND_PREFER_CEIL: excess >= -tie,
            Nearest.FLOOR: False,
            Nearest.CEIL: positions > below,
            Nearest.CEIL_IF_SMALLER: (positions > below) & (self.scale < 1),
        }
        return self.inside(below + goes_up[Nearest(mode)])

    def taps(self, arithmetic: str, fixed_point: bool) -> tuple[Tap, Tap]:
        """The elements before and after each position."""
        if arithmetic != Arithmetic.TFLITE:
            positions, one = self.onnx_positions().clip(0, self.size - 1), np.float32(1)
            lower = self.inside(positions)
            upper = self.inside(lower + 1)
            if fixed_point:
                positions, one = (positions * _ONE).astype(np.int64), _ONE
            ends = (each.astype(positions.dtype) * one for each in (upper, lower))
            middle = positions.dtype.type(one / 2)
            first, second = (np.where(lower == upper, middle, abs(positions - n)) for n in ends)
            return (lower, first), (upper, second)
        if fixed_point:  # At an edge both taps are one element, so their weights do not matter.
            positions = self.tflite_positions(True).clip(0, (self.size - 1) * _ONE)
            lower, weight = self.inside(positions >> _BITS), positions % _ONE
            return (lower, _ONE - weight), (self.inside(lower + 1), weight)
        positions = self.tflite_positions()
        lower = self.inside(np.floor(positions))
        weight = positions - lower.astype(np.float32)
        return (lower, 1 - weight), (self.inside(np.ceil(positions)), weight)

    def inside(self, indices: Array) -> Array:
        """As int32, with the edge in place of any that lie outside the data."""
        return indices.clip(0, self.size - 1).astype(np.int32)


@formula_of(nn.ResizeOp)
def resize(
    data: Tensor,
    *,
    axes: Sequence[int],
    counts: Sequence[int],
    scales: Array | None,
    method: str,
    coordinates: str,
    nearest: str,
    arithmetic: str,
    name: str,
) -> Tensor:
    sizes = [extents(data)[axis] for axis in axes]
    ratios = np.divide(counts, sizes).astype(np.float32) if scales is None else scales
    rows = zip(axes, sizes, counts, ratios, strict=True)
    resized = {axis: _Axis(size, count, scale, coordinates) for axis, size, count, scale in rows}
    shape = [resized[n].count if n in resized else size for n, size in enumerate(data.shape)]

    def element(*index: Expr) -> Expr:
        if method == Method.LINEAR:
            return _interpolated(data, index, resized, arithmetic, name)
        source = list(index)
        for axis, each in resized.items():
            source[axis] = _source(each.nearest(nearest, arithmetic), index[axis], each.size, name)
        return data(*source)

    return stage(shape, element, name)


def _interpolated(
    data: Tensor, index: Sequence[Expr], resized: dict[int, _Axis], arithmetic: str, name: str
) -> Expr:
    """The weighted sum of the elements at the corners around a position.

    The order of the terms, and of the factors in each, is the runtime's: it decides the rounding.
    """
    is_tflite, is_signed = arithmetic == Arithmetic.TFLITE, data.dtype.startswith("int")
    fixed_point = is_signed if is_tflite else arithmetic == Arithmetic.ONNX_FIXED_POINT
    integer = "int32" if data.dtype != "int16" and len(resized) < 3 else "int64"
    wide = integer if fixed_point else "float32"

    def sides(axis: int) -> Iterator[tuple[Expr, Expr]]:
        for indices, weights in resized[axis].taps(arithmetic, fixed_point):
            source = _source(indices, index[axis], resized[axis].size, name)
            yield source, constant(weights.astype(wide), f"{name}.weights")(index[axis])

    order, terms = list(resized)[:: -1 if is_tflite else 1], list[Expr]()
    for corner in product(*map(sides, order)):
        sources, weights = zip(*corner, strict=True)
        place = dict(enumerate(index)) | dict(zip(order, sources, strict=True))
        value = data(*place.values()).astype(wide)
        value_first = is_tflite and not fixed_point
        factors = (value, *weights[::-1]) if value_first else (*weights[::-1], value)
        terms.append(functools.reduce(operator.mul, factors))
    total = functools.reduce(operator.add, terms)
    return _rounded(total, data.dtype, _BITS * len(resized), is_tflite)


def _source(indices: Array, at: Expr, size: int, name: str) -> Expr:
    """`indices[at]`, in a form that needs no bounds check."""
    repeats = -(-len(indices) // size)
    if np.array_equal(indices, np.arange(len(indices)) // repeats):
        return at // repeats
    return clamped(constant(indices, f"{name}.indices")(at), 0, size - 1)


def _rounded(total: Expr, dtype: str, fraction_bits: int, is_tflite: bool) -> Expr:
    """A weighted sum in `dtype`. TFLite rounds halves away from zero, and onnxruntime truncates."""
    if dtype == "float32":
        return total
    if total.type.is_float:
        return (total + 0.5 if is_tflite else total).astype("int32").astype(dtype)
    half = (1 << fraction_bits - 1) * is_tflite
    offset = Select(total < 0, total + ((1 << fraction_bits) - 1 - half), total + half)
    return (offset >> fraction_bits).astype(dtype)
