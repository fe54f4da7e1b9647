"""Finds the best scores along an axis, and fetches them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.dialects import nn
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions, reduction
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import formula_of, stage


@formula_of(nn.TopKOp)
def top_k(
    data: Tensor,
    *,
    axis: int,
    count: int,
    largest: bool,
    last_wins: bool,
    skips_nan: bool,
    name: str,
) -> Tensor:
    keys = _keys(data, axis, skips_nan, name) if data.dtype == "float32" else data
    length = extents(data)[axis]

    def across(size: int, reducer: reduction.Reducer, term: Callable[..., Expr], name: str) -> Any:
        """Has `size` places n along the axis, and reduces `term(read, n, k)` over the places k."""
        k = reduction.reduce_axis((0, length), "k")

        def element(*i: Expr) -> Any:
            def read(tensor: Tensor, place: Expr) -> Expr:
                return tensor(*i[:axis], place, *i[axis + 1 :])

            return reducer(term(read, i[axis], k.var), k)

        return stage((*data.shape[:axis], size, *data.shape[axis + 1 :]), element, name)

    if count == 1:
        extreme = reduction.max if largest else reduction.min
        best = across(1, extreme, lambda read, _, k: read(keys, k), f"{name}.best")
        nowhere = const(0 if last_wins else length - 1, "int64")

        def if_best(read: Any, _: Expr, k: Expr) -> Expr:
            return Select(read(keys, k) == read(best, 0), k.astype("int64"), nowhere)

        return across(1, reduction.max if last_wins else reduction.min, if_best, name)

    def beats(read: Any, n: Expr, k: Expr) -> Expr:
        theirs, ours = read(keys, k), read(keys, n)
        better = theirs > ours if largest else theirs < ours
        return (better | ((theirs == ours) & (k > n if last_wins else k < n))).astype("int32")

    ranks = across(length, reduction.sum, beats, f"{name}.ranks")

    def if_ranked(read: Any, n: Expr, k: Expr) -> Expr:
        return Select(read(ranks, k) == n, k.astype("int64"), const(0, "int64"))

    return across(count, reduction.max, if_ranked, name)


def _keys(scores: Tensor, axis: int, skips_nan: bool, name: str) -> Tensor:
    """Integers in the order of the scores."""
    greatest = const(2**31 - 1, "int32")

    def key(*index: Expr) -> Expr:
        score = scores(*index)
        size = functions.reinterpret("int32", score) & greatest
        nan = Select(index[axis] == 0, greatest, -greatest) if skips_nan else greatest
        return Select(functions.isnan(score), nan, Select(score < 0, -size, size))

    return stage(scores.shape, key, f"{name}.keys")


@formula_of(nn.TakeAlongOp)
def take_along(data: Tensor, indices: Tensor, *, axis: int, name: str) -> Tensor:
    return stage(indices.shape, lambda *i: data(*i[:axis], indices(*i), *i[axis + 1 :]), name)
