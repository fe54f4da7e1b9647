"""The one order in which floats are summed along axes. docs/nn.md states it for users.

It depends on nothing but the indices of the terms, so no vector width, layout, number of threads
or symbolic extent changes a bit. The partial sums take the place of the last reduced axis. If that
axis is innermost they fill the lanes of a vector, and otherwise the innermost axis does.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from tenfold.dialects.operator import same_extent
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, reduction
from tenfold.operators.formula import ordered_sum, stage

PARTIALS = 16

Element = Callable[..., Expr]
"""Gives a value for the indices of an element."""


class Fold(NamedTuple):
    """A way to combine floats. The automatic scheduler does not reorder the terms of `reducer`."""

    reducer: reduction.Reducer
    join: Callable[[Expr, Expr], Expr]
    start: float


SUM = Fold(ordered_sum, operator.add, 0.0)
PRODUCT = Fold(
    reduction.Reducer(operator.mul, lambda dtype: const(1, dtype), "product", in_order=True),
    operator.mul,
    1.0,
)


def line_total(
    like: Tensor, axes: Sequence[int], term: Element, name: str, fold: Fold = SUM
) -> Element:
    """Combines the terms along `axes` in float64. `term` takes the indices of an element of `like`.

    The function that is returned takes such indices too, and ignores those along `axes`.
    """
    if not axes:
        return lambda *index: term(*index).astype("float64")
    shape, (*outer, last) = extents(like), axes
    length = shape[last]
    is_short = isinstance(length, int) and 0 < length <= PARTIALS
    count = length if is_short else PARTIALS

    def placed(index: Sequence[Any], along_last: Any) -> list[Any]:
        return [along_last if n == last else 0 if n in axes else at for n, at in enumerate(index)]

    def partial(*index: Expr) -> Any:
        source, where = dict(enumerate(index)), None
        steps = [reduction.reduce_axis((0, shape[n]), f"k{n}") for n in outer]
        source |= {n: step.var for n, step in zip(outer, steps, strict=True)}
        if not is_short:
            rounds = (length + PARTIALS - 1) // PARTIALS
            steps.append(step := reduction.reduce_axis((0, rounds), f"k{last}"))
            source[last] = step.var * PARTIALS + index[last]
            if not isinstance(length, int) or length % PARTIALS:
                where = source[last] < length
        value = term(*source.values()).astype("float64")
        return fold.reducer(value, axis=steps, where=where) if steps else value

    read: Element = partial
    if outer or not is_short:
        sizes = [count if n == last else 1 if n in axes else size for n, size in enumerate(shape)]
        read = stage(sizes, partial, name)

    def total(*index: Expr) -> Expr:
        parts = [read(*placed(index, const(n))) for n in range(count)]
        for half in (8, 4, 2, 1):  # A partial result without terms would change nothing.
            parts = [reduce(fold.join, parts[n::half]) for n in range(min(half, len(parts)))]
        return reduce(fold.join, parts, const(fold.start, "float64"))

    return total


def line_mean(like: Tensor, axes: Sequence[int], term: Element, name: str) -> Element:
    """`line_total`, divided by the number of its terms."""
    if any(same_extent(extents(like)[axis], 0) for axis in axes):
        return lambda *_: const(math.nan, "float64")
    total = line_total(like, axes, term, name)
    return lambda *index: total(*index) / line_length(like, axes, "float64")


def line_length(data: Tensor, axes: Sequence[int], dtype: str) -> Expr:
    """How many elements a line along `axes` has."""
    sizes = (data.shape[axis].astype("int64") for axis in axes)
    return reduce(operator.mul, sizes, const(1, "int64")).astype(dtype)


def per_line(data: Tensor, axes: Sequence[int], element: Element, name: str) -> Element:
    """Stores one value for each line along `axes`. The result reads it at any element's indices."""
    shape = [1 if n in axes else size for n, size in enumerate(data.shape)]
    return of_line(stage(shape, element, name), axes)


def of_line(values: Tensor, axes: Sequence[int]) -> Element:
    """Reads a tensor whose `axes` have an extent of 1, whatever the indices along those."""
    return lambda *index: values(*(0 if n in axes else at for n, at in enumerate(index)))
