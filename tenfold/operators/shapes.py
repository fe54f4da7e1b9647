"""Operators that move elements and change none."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from tenfold.errors import TenfoldValueError
from tenfold.language.te import Expr, Tensor, const
from tenfold.operators.common import axis_number, integers, shape_of, stage

_KEEP, _INFER, _KEEP_REST, _MERGE, _SPLIT = 0, -1, -2, -3, -4


def transpose(data: Tensor, axes: Sequence[int] | None = None, name: str = "transpose") -> Tensor:
    """Axis n of the result is axis `axes[n]` of `data`. The default reverses them."""
    shape = shape_of(data)
    given = range(len(shape))[::-1] if axes is None else integers(axes, "axes")
    order = [axis_number(axis, len(shape)) for axis in given]
    if sorted(order) != list(range(len(shape))):
        raise TenfoldValueError(f"axes={list(given)} must name each of {len(shape)} axes once")
    return stage(
        [shape[axis] for axis in order],
        lambda *i: data(*(i[order.index(axis)] for axis in range(len(shape)))),
        name,
    )


def reshape(
    data: Tensor, newshape: int | Sequence[int], allowzero: bool = False, name: str = "reshape"
) -> Tensor:
    """The same elements in C order.

    In `newshape`, 0 keeps a size (unless `allowzero`), -1 is what remains, -2 keeps all further
    sizes, -3 merges two, and -4 splits one into the next two entries, of which one may be -1.
    """
    old, given = shape_of(data), integers(newshape, "newshape")
    new = _resolve(old, given, allowzero)
    if new is None:
        raise TenfoldValueError(
            f"cannot reshape {old} to {list(given)}; the new shape must hold its "
            f"{math.prod(old)} elements"
        )
    if 0 in old:
        return stage(new, lambda *_: const(0, data.dtype), name)
    return stage(new, lambda *i: data(*_source(old, new, i)), name)


def batch_flatten(data: Tensor, name: str = "batch_flatten") -> Tensor:
    """Merges all axes but the first."""
    if not (shape := shape_of(data)):
        raise TenfoldValueError("a scalar has no batch axis; use reshape")
    return reshape(data, (shape[0], math.prod(shape[1:])), allowzero=True, name=name)


def _resolve(old: Sequence[int], given: Sequence[int], allowzero: bool) -> list[int] | None:
    sizes, codes, new = iter(old), iter(given), list[int]()
    try:
        for code in codes:
            if code == _KEEP and not allowzero:
                new.append(next(sizes))
            elif code == _KEEP_REST:
                new += sizes
            elif code == _MERGE:
                new.append(next(sizes) * next(sizes))
            elif code == _SPLIT:
                if (parts := _complete([next(codes), next(codes)], next(sizes))) is None:
                    return None
                new += parts
            else:
                new.append(code)
                next(sizes, None)
    except StopIteration:
        return None
    return _complete(new, math.prod(old))


def _complete(sizes: list[int], total: int) -> list[int] | None:
    """`sizes` with any -1 filled in, if they can then hold `total` elements."""
    known = math.prod(size for size in sizes if size != _INFER)
    if sizes.count(_INFER) == 1 and known:
        sizes = [total // known if size == _INFER else size for size in sizes]
    return sizes if math.prod(sizes) == total and min(sizes, default=0) >= 0 else None


def _source(old: Sequence[int], new: Sequence[int], indices: Sequence[Expr]) -> list[Any]:
    source: list[Any] = [0] * len(old)
    for old_axes, new_axes in _groups(old, new):
        flat = indices[new_axes[0]]
        if math.prod(old) >= 2**31:
            flat = flat.astype("int64")
        for axis in new_axes[1:]:
            flat = flat * new[axis] + indices[axis]
        for axis in old_axes[:0:-1]:
            source[axis], flat = flat % old[axis], flat // old[axis]
        source[old_axes[0]] = flat
    return source


def _groups(old: Sequence[int], new: Sequence[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements. An axis that is kept is a run of its
    own, so its index needs no division."""
    old_axes, new_axes = ((n for n, size in enumerate(each) if size > 1) for each in (old, new))
    for first in old_axes:
        left, right = [first], [next(new_axes)]
        while excess := math.prod(old[n] for n in left) - math.prod(new[n] for n in right):
            if excess > 0:
                right.append(next(new_axes))
            else:
                left.append(next(old_axes))
        yield left, right
