"""The operators that read or write a tensor at computed places."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.nn.indexing import Border, Update
from tenfold.dialects.operator import same_extent
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.buffer import Buffer
from tenfold.language.te.expr import arithmetic, as_expr
from tenfold.language.te.extern_op import extern
from tenfold.language.te.ir_builder import IRBuilder
from tenfold.language.te.nodes import Select
from tenfold.language.te.operators import extreme
from tenfold.operators.formula import clamped, formula_of, loops_over, stage

Integers = Sequence[int]

_COMBINED: dict[str, tuple[Callable[[Expr, Expr], Expr], Callable[[Expr, Expr], Expr]]] = {
    Update.ADD: (operator.add, operator.or_),
    Update.MUL: (operator.mul, operator.and_),
    Update.MAX: (partial(extreme, "max"), operator.or_),
    Update.MIN: (partial(extreme, "min"), operator.and_),
}
"""For numbers, and for bools."""


def from_front(index: Expr, size: Any) -> Expr:
    """An index along an axis of that size. A negative one counts from the end."""
    return Select(index < 0, (index + size).astype(index.dtype), index)


@formula_of(nn.IotaOp)
def iota(*, shape: Integers, name: str) -> Tensor:
    return stage(shape, lambda i0: i0.astype("int64"), name)


@formula_of(nn.ExtendOp)
def extend(data: Tensor, *, mode: str, before: Integers, after: Integers, name: str) -> Tensor:
    axes = list(zip(extents(data), before, after, strict=True))

    def element(*index: Expr) -> Expr:
        return data(*(_repeated(mode, at, *axis) for at, axis in zip(index, axes, strict=True)))

    return stage([n + (a + b) if a + b else n for n, a, b in axes], element, name)


def _repeated(mode: str, index: Expr, size: Any, before: int, after: int) -> Expr:
    """The place in the data of a cell of the extended axis."""
    at = index - before
    if not before + after:
        return at
    if mode == Border.EDGE or same_extent(size, 1):
        return clamped(at, 0, size - 1)
    if mode == Border.WRAP:
        return at % size
    gap = int(mode == Border.SYMMETRIC)
    period = 2 * (size - 1 + gap)
    if isinstance(size, int) and max(before, after) < size + gap:
        at = arithmetic("max", at, -gap - at)
    else:
        at = at % arithmetic("max", period, 1)
    return arithmetic("min", at, period - gap - at)


@formula_of(nn.GatherNdOp)
def gather_nd(data: Tensor, indices: Tensor, *, batch_dims: int, name: str) -> Tensor:
    *rows, depth = extents(indices)
    sizes = extents(data)[batch_dims:]

    def element(*i: Expr) -> Expr:
        place = (from_front(indices(*i[: len(rows)], n), sizes[n]) for n in range(depth))
        return data(*i[:batch_dims], *place, *i[len(rows) :])

    return stage([*rows, *sizes[depth:]], element, name)


@formula_of(nn.ScatterNdOp)
def scatter_nd(
    data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str, name: str
) -> Tensor:
    *rows, depth = extents(indices)

    def place(given: Buffer, i: Sequence[Expr]) -> list[Any]:
        row = [given[*i[: len(rows)], n] for n in range(depth)]
        return [*_checked(row, extents(data)), *i[len(rows) :]]

    return _scattered(data, indices, updates, place, reduction, name)


@formula_of(nn.ScatterAlongOp)
def scatter_along(
    data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str, name: str
) -> Tensor:
    def place(given: Buffer, i: Sequence[Expr]) -> list[Any]:
        pairs = zip(extents(indices), i[len(i) - indices.ndim :], strict=True)
        index = given[tuple(0 if same_extent(size, 1) else at for size, at in pairs)]
        return [*_checked([*i[:axis], index], extents(data), axis), *i[axis + 1 :]]

    return _scattered(data, indices, updates, place, reduction, name)


def _checked(place: Sequence[Expr], sizes: Sequence[Any], trusted: int = 0) -> list[Expr]:
    """The first coordinates of an element. All but the `trusted` first of them come from data.

    An extern's accesses are checked by their flat offsets. So if any coordinate is outside its
    axis, the place becomes one beyond the whole tensor.
    """
    wide = [at.astype("int64") for at in place]
    wide[trusted:] = map(from_front, wide[trusted:], sizes[trusted:])
    pairs = zip(wide[trusted:], sizes[trusted:], strict=False)
    inside = reduce(operator.and_, ((at >= 0) & (at < size) for at, size in pairs), const(True))
    beyond = (as_expr(0 if axis else sizes[0]).astype("int64") for axis in range(len(wide)))
    return [Select(inside, at, other) for at, other in zip(wide, beyond, strict=True)]


def _scattered(
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    place: Callable[[Buffer, Sequence[Expr]], list[Any]],
    reduction: str,
    name: str,
) -> Tensor:
    """A copy of the data, and then one step for each update."""

    def write(ins: list[Buffer], outs: list[Buffer]) -> Any:
        ib = IRBuilder()
        result = ib.buffer_ptr(outs[0])
        with loops_over(ib, extents(data)) as i:
            result[i] = ins[0][i]
        with loops_over(ib, extents(updates)) as i:
            at, value = place(ins[1], i), ins[2][i]
            if reduction != Update.NONE:
                value = _COMBINED[reduction][data.dtype == "bool"](result[at], value)
            result[at] = value
        return ib.get()

    written = extern([data.shape], [data, indices, updates], write, f"{name}.written", data.dtype)
    return stage(data.shape, lambda *i: written(*i), name)
