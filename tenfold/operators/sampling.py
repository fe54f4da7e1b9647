"""Reads images at positions that are computed at run time. No position leaves the image."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.nn.resize import Method
from tenfold.dialects.nn.sampling import Outside
from tenfold.language.te import Expr, Tensor, const, functions, reduction
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import clamped, formula_of, ordered_sum, stage

_TAPS: dict[str, int] = {Method.NEAREST: 1, Method.LINEAR: 2, Method.CUBIC: 4}
_CUBIC = -0.75


def _index(place: Expr, size: Expr) -> Expr:
    return clamped(place.astype("int32"), 0, size - 1)


@formula_of(nn.GridSampleOp)
def grid_sample(
    data: Tensor, grid: Tensor, *, method: str, outside: str, align_corners: bool, name: str
) -> Tensor:
    """The index and the weight of each tap along each axis are stages that all channels share."""
    sizes, taps, zero = data.shape[2:], _TAPS[method], const(0, data.dtype)

    def tables(axis: int) -> Sequence[Tensor]:
        def entry(tap: Expr, *point: Expr) -> tuple[Expr, Expr]:
            coordinate = grid(*point, len(sizes) - 1 - axis)
            return _grid_tap(coordinate, tap, sizes[axis], method, outside, align_corners)

        shape = (taps, *grid.shape[:-1])
        return [stage(shape, lambda *i: entry(*i)[n], f"{name}.taps") for n in (0, 1)]  # noqa: B023

    places, weights = zip(*map(tables, range(len(sizes))), strict=True)

    def element(*index: Expr) -> Any:
        point = (index[0], *index[2:])

        def term(steps: Sequence[Any]) -> Expr:
            found = [table(step, *point) for table, step in zip(places, steps, strict=True)]
            value = data(*index[:2], *map(_index, found, sizes))
            if outside == Outside.ZEROS:
                value = Select(reduce(operator.or_, found) < 0, zero, value)
            shares = [table(step, *point) for table, step in zip(weights, steps, strict=True)]
            return value if taps == 1 else reduce(operator.mul, shares) * value

        if taps == 1 or taps ** len(sizes) <= 8:
            return reduce(operator.add, map(term, product(range(taps), repeat=len(sizes))))
        steps = [reduction.reduce_axis((0, taps), f"tap{n}") for n in range(len(sizes))]
        return ordered_sum(term([step.var for step in steps]), axis=steps)

    return stage((*data.shape[:2], *grid.shape[1:-1]), element, name)


def _grid_tap(
    coordinate: Expr, tap: Expr, size: Expr, method: str, outside: str, align_corners: bool
) -> tuple[Expr, Expr]:
    """A tap's index, which is -1 among the zeros, and its weight."""
    dtype, length = coordinate.dtype, size.astype(coordinate.dtype)
    x = (
        (coordinate + 1) / 2 * (length - 1)
        if align_corners
        else ((coordinate + 1) * length - 1) / 2
    )
    x = clamped(x, const(-(2.0**30), dtype), const(2.0**30, dtype))
    x = functions.nearbyint(x) if method == Method.NEAREST else x
    low = const(0 if align_corners else -0.5, dtype)
    high = length - 1 - low

    def reflected(x: Expr) -> Expr:
        period, distance = arithmetic("max", (high - low) * 2, 1), functions.abs(x - low)
        rest = distance - functions.floor(distance / period) * period
        return low + arithmetic("min", rest, period - rest)

    place = functions.floor(x) + (tap - int(method == Method.CUBIC)).astype(dtype)
    d = functions.abs(x - place)
    weight = 1 - d
    if method == Method.CUBIC:
        far = ((_CUBIC * d - 5 * _CUBIC) * d + 8 * _CUBIC) * d - 4 * _CUBIC
        weight = Select(d <= 1, ((_CUBIC + 2) * d - (_CUBIC + 3)) * d * d + 1, far)
    if outside == Outside.ZEROS:
        return Select((place >= 0) & (place < length), place.astype("int32"), -1), weight
    return _index(reflected(place) if outside == Outside.REFLECTION else place, size), weight


class _BoxAxis:
    """The sampling points of all the boxes along one axis of the image."""

    def __init__(self, boxes: Tensor, column: int, size: Expr, cells: int, **options: Any) -> None:
        self.size, self._options = size, options
        self._boxes, self._column, self._cells = boxes, column, cells

    def _cell(self, box: Expr) -> tuple[Expr, Expr]:
        """Where the first cell starts, and the length of each."""
        dtype, shift = self._boxes.dtype, 0.5 * self._options["half_pixel"]
        scale = const(self._options["factor"], dtype)
        start, end = (self._boxes(box, self._column + n) * scale - shift for n in (0, 2))
        length = end - start if shift else arithmetic("max", end - start, 1)
        return start, length / self._cells

    def points(self, box: Expr) -> Expr:
        """How many a cell has, as a float."""
        given = self._options["samples"]
        return const(given, self._boxes.dtype) if given else functions.ceil(self._cell(box)[1])

    def visited(self, box: Expr) -> Expr:
        """Points that follow the box's size are over half an element apart, so few are inside."""
        given = self._options["samples"]
        return (
            const(given)
            if given
            else clamped(self.points(box).astype("int32"), 0, 2 * self.size + 8)
        )

    def taps(self, box: Expr, cell: Expr, point: Expr) -> tuple[Expr, list[tuple[Expr, Expr]]]:
        """Whether a point is near the image, and the index and the weight on each side of it."""
        (start, length), points, dtype = self._cell(box), self.points(box), self._boxes.dtype
        start, number = start + cell.astype(dtype) * length, point.astype(dtype)
        if not self._options["samples"]:  # Passes over those that lie well before the image.
            before = functions.floor((-1 - start) * points / length) - 2
            number += clamped(before, 0, points - self.visited(box).astype(dtype))
        x, end = start + (number + 0.5) * length / points, self.size.astype(dtype)
        within = clamped(x, 0, end - 1)
        low = functions.floor(within)
        sides = [(low, 1 - (within - low)), (low + 1, within - low)]
        return (x >= -1) & (x <= end), [(_index(at, self.size), share) for at, share in sides]


@formula_of(nn.RoiAlignOp)
def roi_align(
    data: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    kind: str,
    counts: Sequence[int],
    name: str,
    **options: Any,
) -> Tensor:
    """As in ONNX, a maximum is over the weighted corners of the points, and not over their sums."""
    axes = [_BoxAxis(boxes, 1 - n, data.shape[2 + n], counts[n], **options) for n in (0, 1)]
    is_max, zero = kind == nn.Pooling.MAX, const(0, data.dtype)

    def pooled(box: Expr, channel: Expr, y: Expr, x: Expr) -> Any:
        steps = [reduction.reduce_axis((0, axis.visited(box)), "point") for axis in axes]
        has_row, rows = axes[0].taps(box, y, steps[0].var)
        has_column, columns = axes[1].taps(box, x, steps[1].var)
        corners = [
            above * beside * data(images(box), channel, row, column)
            for (row, above), (column, beside) in product(rows, columns)
        ]
        value = reduction.max(*corners) if is_max else reduce(operator.add, corners)
        reducer = reduction.max if is_max else ordered_sum
        return reducer(Select(has_row & has_column, value, zero), axis=steps)

    totals = stage((boxes.shape[0], data.shape[1], *counts), pooled, f"{name}.pooled")

    def element(*i: Expr) -> Expr:
        rows, columns = (axis.points(i[0]) for axis in axes)
        value = totals(*i) if is_max else totals(*i) / (rows * columns)
        return Select((rows > 0) & (columns > 0), value, zero)

    return stage(totals.shape, element, name)
