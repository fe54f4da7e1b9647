"""A 3x3 convolution by Winograd's algorithm: fewer products, for a few more additions.

The result is cut into square tiles. Each tile's data, and the kernel, are read as polynomials and
evaluated at a few points along both axes. At each pair of points the convolution is then one matrix
product over the channels, and the tile follows by interpolation. A tile of 4 by 4 takes 36 products
in place of 144, and one of 2 by 2 takes 16 in place of 36.

The points are 0, infinity, and pairs of opposite sign, whose even and odd parts are shared.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, compute, const, constant, reduction
from tenfold.language.te.operators import if_then_else
from tenfold.operators.movement import bordered

_POINTS = {2: (1.0,), 4: (0.625, 1.5)}
"""By the size of a tile. These have a quarter of the error of 1 and 2, and exact powers."""


def winograd(
    data: Tensor,
    weights: NDArray[Any],
    bias: Tensor | None,
    padding: Sequence[Any],
    tile: int,
    name: str,
) -> Tensor:
    """`data` is NHWC, and `weights` HWIO. `padding` is (top, left, bottom, right)."""
    batch, (_, height, width, depth) = data.shape[0], extents(data)
    points, size, outputs = _POINTS[tile], tile + 2, weights.shape[-1]
    rows, columns = height + padding[0] + padding[2] - 2, width + padding[1] + padding[3] - 2
    down, across = ((count + tile - 1) // tile for count in (rows, columns))
    zero = const(0, data.dtype)

    def evaluated_down(n: Expr, y: Expr, i: Expr, x: Expr, c: Expr) -> Expr:
        def column(x: Expr) -> Expr:
            after = down * tile + 2 - padding[0] - height
            read = bordered(lambda h: data(n, h, x, c), [height], padding[:1], [after], zero)
            return _case(i, _evaluated([read(y * tile + a) for a in range(size)], points))

        after = across * tile + 2 - padding[1] - width
        return bordered(column, [width], padding[1:2], [after], zero)(x)

    half = compute((batch, down, size, across * tile + 2, depth), evaluated_down, f"{name}.down")

    def evaluated(n: Expr, i: Expr, j: Expr, y: Expr, x: Expr, c: Expr) -> Expr:
        return _case(j, _evaluated([half(n, y, i, x * tile + b, c) for b in range(size)], points))

    values = compute((batch, size, size, down, across, depth), evaluated, f"{name}.values")
    kernel = constant(_kernel_values(weights, points), f"{name}.weights")
    k = reduction.reduce_axis((0, depth), "rc")

    def product(n: Expr, i: Expr, j: Expr, y: Expr, x: Expr, c: Expr) -> Any:
        return reduction.sum_in_order(values(n, i, j, y, x, k) * kernel(i, j, k, c), axis=k)

    sums = compute((batch, size, size, down, across, outputs), product, f"{name}.sums")
    sums.op.is_transient = True

    def interpolated_down(n: Expr, y: Expr, a: Expr, j: Expr, x: Expr, c: Expr) -> Expr:
        return _case(a, _interpolated([sums(n, i, j, y, x, c) for i in range(size)], points))

    lines = compute((batch, down, tile, size, across, outputs), interpolated_down, f"{name}.rows")

    def element(n: Expr, h: Expr, w: Expr, c: Expr) -> Expr:
        line = [lines(n, h // tile, h % tile, j, w // tile, c) for j in range(size)]
        value = _case(w % tile, _interpolated(line, points))
        return value if bias is None else value + bias(c)

    return compute((batch, rows, columns, outputs), element, name)


def _case(index: Expr, values: Sequence[Expr]) -> Expr:
    """`values[index]`. The scheduler unrolls such an index, so the cases share their parts."""
    earlier = reversed(list(enumerate(values[:-1])))
    return reduce(
        lambda rest, case: if_then_else(index == case[0], case[1], rest), earlier, values[-1]
    )


def _weighted(terms: Sequence[Expr], factors: Sequence[float]) -> Expr:
    """Their sum, as a chain of multiply-adds from the last."""
    products = [
        x if factor == 1 else x * float(factor) for x, factor in zip(terms, factors, strict=True)
    ]
    return reduce(lambda total, product: total + product, reversed(products))


def _vanishing(points: Sequence[float]) -> list[float]:
    """The coefficients, lowest first, of the polynomial in x^2 that is zero at these points."""
    return np.atleast_1d(np.poly(np.square(points)))[::-1].tolist()


def _evaluated(cells: Sequence[Expr], points: Sequence[float]) -> list[Expr]:
    values = [_weighted(cells[::2], _vanishing(points))]
    for point in points:
        others = _vanishing([other for other in points if other != point])
        even, odd = _weighted(cells[2::2], others), _weighted(cells[1:-1:2], others)
        values += (_weighted([odd, even], [sign * point, 1]) for sign in (1, -1))
    return [*values, _weighted(cells[1::2], _vanishing(points))]


def _interpolated(values: Sequence[Expr], points: Sequence[float]) -> list[Expr]:
    pairs, last = list(zip(values[1:-1:2], values[2::2], strict=True)), 2 * len(points) - 1
    parts = [a + b for a, b in pairs], [a - b for a, b in pairs]
    cells: list[Expr] = []
    for power in range(last + 1):
        ends = [values[0]] * (power == 0) + [values[-1]] * (power == last)
        factors = [*(point**power for point in points), *[1] * len(ends)]
        cells.append(_weighted([*parts[power % 2], *ends], factors))
    return cells


def _kernel_values(weights: NDArray[Any], points: Sequence[float]) -> NDArray[Any]:
    """In float64, and in plain steps, so that every machine works out the same numbers."""
    finite = [0, *(sign * point for point in points for sign in (1, -1))]

    scales = {p: math.prod(p - q for q in finite if q != p) for p in finite}

    def along_first(taps: NDArray[Any]) -> NDArray[Any]:
        values = (((taps[2] * p + taps[1]) * p + taps[0]) / scales[p] for p in finite)
        return np.stack([*values, taps[2]])

    rows = along_first(weights.astype(np.float64))
    return np.stack([along_first(row).astype(weights.dtype) for row in rows])
