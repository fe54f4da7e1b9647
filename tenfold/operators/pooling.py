"""Pooling over the height and width of images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.language.te import Expr, Tensor, const, constant, reduction
from tenfold.language.te.dtypes import parse
from tenfold.language.te.expr import div
from tenfold.language.te.operators import all_of, if_then_else
from tenfold.operators.common import integers, shape_of, stage

Sizes = int | Sequence[int]


@dataclass(frozen=True)
class _Window:
    """How a window moves along one axis of the data."""

    axis: int
    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    ceil_mode: bool

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def places(self) -> int:
        room = self.before + self.size + self.after - self.span
        return (room + (self.stride - 1) * self.ceil_mode) // self.stride + 1

    @property
    def reach(self) -> int:
        """How many positions it covers in all, padding included."""
        return (self.places - 1) * self.stride + self.span

    def counts(self, include_pad: bool) -> NDArray[np.int64]:
        """How many taps count at each place. The overhang of `ceil_mode` never does."""
        low, high = (-self.before, self.size + self.after) if include_pad else (0, self.size)
        starts = np.arange(self.places) * self.stride - self.before
        first, stop = (np.clip(-((starts - e) // self.dilation), 0, self.taps) for e in (low, high))
        return np.maximum(stop - first, 1)


def max_pool2d(
    data: Tensor,
    pool_size: Sizes = (1, 1),
    strides: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    padding: Sizes = (0, 0),
    layout: str = "NCHW",
    ceil_mode: bool = False,
    name: str = "max_pool2d",
) -> Tensor:
    """The greatest element of each window. A NaN wins, and padding never does.

    `padding` is one size, (vertical, horizontal), or (top, left, bottom, right).
    """
    windows = _windows(data, pool_size, strides, dilation, padding, layout, ceil_mode)
    type_ = parse(data.dtype)
    padded = _pad(data, windows, -np.inf if type_.is_float else type_.lowest, f"{name}_pad")
    return _reduce(reduction.max, padded, windows, data.dtype, name)


def avg_pool2d(
    data: Tensor,
    pool_size: Sizes = (1, 1),
    strides: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    padding: Sizes = (0, 0),
    layout: str = "NCHW",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    name: str = "avg_pool2d",
) -> Tensor:
    """The mean of each window. An integer mean rounds toward zero.

    Integers of 8 and 16 bits are summed without overflow, and wider ones in their own dtype.
    """
    windows = _windows(data, pool_size, strides, dilation, padding, layout, ceil_mode)
    type_, wide = parse(data.dtype), data.dtype
    if type_.bits < 32:
        fits = type_.is_float or (windows[0].taps * windows[1].taps) << type_.bits < 2**31
        wide = "float32" if type_.is_float else "int32" if fits else "int64"
    total = _reduce(
        reduction.sum, _pad(data, windows, 0, f"{name}_pad"), windows, wide, f"{name}_sum"
    )
    counts = np.outer(*(window.counts(count_include_pad) for window in windows)).astype(wide)
    table = None if counts.min() == counts.max() else constant(counts, f"{name}_count")

    def mean(*i: Expr) -> Expr:
        count = const(counts[0, 0], wide) if table is None else table(*(i[w.axis] for w in windows))
        return div(total(*i), count).astype(data.dtype)

    return stage(shape_of(total), mean, name)


def _pair(value: Sizes, what: str) -> tuple[int, ...]:
    sizes = integers(value, what)
    if len(sizes) not in (1, 2) or min(sizes) < 1:
        raise TenfoldValueError(f"{what} must be one or two positive integers, not {value!r}")
    return sizes * (2 // len(sizes))


def _windows(
    data: Tensor,
    pool_size: Sizes,
    strides: Sizes,
    dilation: Sizes,
    padding: Sizes,
    layout: str,
    ceil_mode: bool,
) -> list[_Window]:
    shape, pads = shape_of(data), integers(padding, "padding")
    if not isinstance(layout, str) or sorted(layout) != sorted("NCHW"):
        raise TenfoldValueError(f"unknown layout {layout!r}; use 'NCHW' or 'NHWC'")
    if len(shape) != 4:
        raise TenfoldValueError(f"{layout} data must have rank 4, not shape {shape}")
    if len(pads) not in (1, 2, 4) or min(pads) < 0:
        raise TenfoldValueError(f"padding must be 1, 2 or 4 integers from 0, not {padding!r}")
    pads *= 4 // len(pads)
    axes = [layout.index(letter) for letter in "HW"]
    steps = _pair(pool_size, "pool_size"), _pair(strides, "strides"), _pair(dilation, "dilation")
    windows = [
        _Window(axis, shape[axis], taps, stride, spacing, before, after, bool(ceil_mode))
        for axis, taps, stride, spacing, before, after in zip(
            axes, *steps, pads[:2], pads[2:], strict=True
        )
    ]
    for window in windows:
        if window.places < 1:
            raise TenfoldValueError(
                f"a window that spans {window.span} does not fit axis {window.axis} of shape "
                f"{shape}; use a smaller pool_size, or more padding"
            )
    return windows


def _pad(data: Tensor, windows: Sequence[_Window], fill: float, name: str) -> Tensor:
    windows = [window for window in windows if window.before or window.reach > window.size]
    if not windows:
        return data
    shape = list(shape_of(data))
    for window in windows:
        shape[window.axis] = window.reach

    def element(*i: Expr) -> Expr:
        source, inside = list(i), list[Expr]()
        for window in windows:
            source[window.axis] = at = i[window.axis] - window.before
            inside += [at >= 0, at < window.size]
        return if_then_else(all_of(*inside), data(*source), const(fill, data.dtype))

    return stage(shape, element, name)


def _reduce(
    reducer: reduction.Reducer, padded: Tensor, windows: Sequence[_Window], dtype: str, name: str
) -> Tensor:
    shape = list(shape_of(padded))
    for window in windows:
        shape[window.axis] = window.places
    taps = [
        reduction.reduce_axis((0, w.taps), n) for w, n in zip(windows, ("ry", "rx"), strict=True)
    ]

    def element(*i: Expr) -> Any:
        source = list(i)
        for window, tap in zip(windows, taps, strict=True):
            source[window.axis] = i[window.axis] * window.stride + tap * window.dilation
        return reducer(padded(*source).astype(dtype), axis=taps)

    return stage(shape, element, name)
