"""Padding and joining tensors, which changes no element."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_shape
from tenfold.language.te import Expr, Tensor, compute
from tenfold.language.te.operators import all_of, if_then_else
from tenfold.operators.common import axis_number, shape_of


def pad(data: Tensor, before: Sequence[int], after: Sequence[int], fill: Expr, name: str) -> Tensor:
    """`data` in a border of `fill`, with that many cells before and after it along each axis."""
    sizes = shape_of(data)
    shape = checked_shape([sum(each) for each in zip(before, sizes, after, strict=True)], name)

    def element(*index: Expr) -> Expr:
        source = [at - cells for at, cells in zip(index, before, strict=True)]
        inside = [at >= 0 for at, cells in zip(source, before, strict=True) if cells]
        inside += [at < n for at, n, cells in zip(source, sizes, after, strict=True) if cells]
        return if_then_else(all_of(*inside), data(*source), fill) if inside else data(*source)

    return compute(shape, element, name)


def concatenate(parts: Sequence[Tensor], axis: int, name: str) -> Tensor:
    """One or more tensors of one dtype, joined along `axis`."""
    shapes = [shape_of(part) for part in parts]
    axis = axis_number(axis, len(shapes[0]))
    outer, inner = shapes[0][:axis], shapes[0][axis + 1 :]
    for shape in shapes:
        if len(shape) <= axis or shape != (*outer, shape[axis], *inner):
            raise TenfoldValueError(
                f"the shapes {list(shapes[0])} and {list(shape)} differ outside axis {axis}"
            )
    starts = [0, *accumulate(shape[axis] for shape in shapes)]

    def among(first: int, stop: int, index: Sequence[Expr]) -> Expr:
        """Chooses by bisection, so that many parts do not nest deeply."""
        if stop - first == 1:
            return parts[first](*index[:axis], index[axis] - starts[first], *index[axis + 1 :])
        middle = (first + stop) // 2
        early, late = among(first, middle, index), among(middle, stop, index)
        return if_then_else(index[axis] < starts[middle], early, late)

    shape = checked_shape((*outer, starts[-1], *inner), name)
    return compute(shape, lambda *index: among(0, len(parts), index), name)
