"""Counts the thresholds that a number reaches."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.language.te import Expr, Tensor, const, constant
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import formula_of, stage

_MOST_COMPARISONS = 7
"""Up to here, comparing with every threshold beats a search, whose loads are gathers."""


@formula_of(nn.ThresholdOp)
def threshold(
    data: Tensor,
    *,
    thresholds: NDArray[Any],
    signs: NDArray[Any] | None,
    lowest: int,
    out_dtype: str,
    name: str,
) -> Tensor:
    def level(*index: Expr) -> Expr:
        def entry(array: NDArray[Any]) -> Expr:
            if array.size == 1:
                return const(array.item(), data.dtype)
            return constant(array.squeeze(), f"{name}.table")(*_along(array, index))

        x = data(*index) if signs is None else data(*index) * entry(signs)
        if out_dtype == "bool":
            return x >= entry(thresholds[0])
        if len(thresholds) <= _MOST_COMPARISONS:
            count = reduce(operator.add, ((x >= entry(row)).astype("int32") for row in thresholds))
        else:
            rows = constant(np.moveaxis(thresholds, 0, -1).squeeze(), f"{name}.thresholds")
            count = _search(x, rows, _along(thresholds[0], index), len(thresholds))
        return (count + lowest).astype(out_dtype)

    return stage(data.shape, level, name)


def _along(array: NDArray[Any], index: Sequence[Expr]) -> list[Expr]:
    """The indices on the axes where an array that broadcasts is longer than 1."""
    return [index[axis] for axis in range(-array.ndim, 0) if array.shape[axis] > 1]


def _search(x: Expr, rows: Tensor, row: Sequence[Expr], unknown: int) -> Expr:
    """Bisection with no branches: every element takes the same steps, so it vectorises."""
    count = const(0, "int32")
    while unknown:  # The answer is among count, ..., count + unknown.
        leap = (unknown + 1) // 2
        count = Select(x >= rows(*row, count + (leap - 1)), count + leap, count)
        unknown -= leap
    return count
