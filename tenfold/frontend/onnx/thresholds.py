"""From sums to levels, by integer thresholds that stand for all the float steps between them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.frontend.bnn.thresholds import fold_steps
from tenfold.frontend.onnx import bits
from tenfold.frontend.onnx.factors import byte_type
from tenfold.frontend.onnx.formulas import Expressions
from tenfold.frontend.onnx.values import Activation
from tenfold.frontend.onnx.view import MAX_TABLE, View, compact
from tenfold.language.te import Expr, Tensor, const, constant
from tenfold.language.te.nodes import Select
from tenfold.operators.common import shape_of, stage

_MOST_COMPARISONS = 7
"""Up to here, comparing with every threshold beats a search, whose loads are gathers."""


class Levels(NamedTuple):
    """The integers that a quantiser gives. Bipolar ones are -1 and 1, and are stored as bits."""

    low: int
    high: int
    bipolar: bool = False

    @property
    def steps(self) -> int:
        return 1 if self.bipolar else self.high - self.low

    @property
    def dtype(self) -> str:
        return "bool" if self.bipolar else str(byte_type(self.low, self.high))


BIPOLAR = Levels(-1, 1, bipolar=True)
TERNARY = Levels(-1, 1)


def level_of(x: Expr, table: NDArray[Any], levels: Levels, at: Expressions) -> Expr:
    """The level of `x`: one up for each threshold that it is at or above.

    `table` is [step, ...], rises along its first axis, and otherwise broadcasts to the tensor.
    """
    if levels.bipolar:
        return x >= at.element(table[0])
    if len(table) <= _MOST_COMPARISONS:
        count = reduce(operator.add, ((x >= at.element(row)).astype("int32") for row in table))
    else:
        count = _search(x, table, at)
    return (count + levels.low).astype(levels.dtype)


def _search(x: Expr, table: NDArray[Any], at: Expressions) -> Expr:
    """Bisection with no branches: every element takes the same steps, so it vectorises."""
    rows = np.moveaxis(table, 0, -1).squeeze()
    stored, place = constant(rows, f"{at.name}.thresholds"), at.along(table.shape[1:])
    count, unknown = const(0, "int32"), len(table)
    while unknown:  # The answer is among count, ..., count + unknown.
        leap = (unknown + 1) // 2
        count = Select(x >= stored(*place, count + (leap - 1)), count + leap, count)
        unknown -= leap
    return count


def folded(
    data: Activation,
    levels: Levels,
    reaches: Callable[[NDArray[np.float64]], NDArray[np.bool_]],
    constants: Sequence[NDArray[Any]],
    name: str,
) -> View | None:
    """The levels of `data` from its sums alone, if they are a monotonic function of those.

    `reaches` says of values [step, ...] whether each gets past that step. `constants` are the
    arrays that it varies with.
    """
    if data.coding is None or not data.holds_sums or not all(s.monotonic for s in data.steps):
        return None
    sums, bound = data.view.stored, max(-data.coding.low, data.coding.high)
    cells = np.broadcast_shapes((1,) * sums.ndim, *(c.shape for c in (*data.constants, *constants)))
    shape = (levels.steps, *cells)
    if math.prod(shape) > MAX_TABLE // 8 or bound >= np.iinfo(np.int32).max:
        return None

    def passes(total: Any) -> NDArray[np.bool_]:
        return reaches(np.broadcast_to(data.at(total), shape))

    def step_passed(totals: NDArray[np.int64]) -> NDArray[np.int64]:
        return passes(signs * totals.reshape(shape)).ravel().astype(np.int64)

    signs = np.where(passes(bound).sum(axis=0) < passes(-bound).sum(axis=0), -1, 1)
    # With the signs taken out, every step of every channel rises, and all are bisected at once.
    limits = fold_steps(step_passed, math.prod(shape), 1, bound)[1].reshape(shape)
    if data.signed_sums and levels in (BIPOLAR, TERNARY) and math.prod(cells[:-1]) == 1:
        rows = np.broadcast_to(limits.reshape(levels.steps, -1), (levels.steps, shape_of(sums)[-1]))
        result = bits.threshold(data.signed_sums(signs), np.ascontiguousarray(rows.T), name)
    else:
        result = _compared(sums, compact(signs), (limits + 1).astype(np.int32), levels, name)
    return replace(data.view, stored=result)


def _compared(
    sums: Tensor, signs: NDArray[np.int64], table: NDArray[np.int32], levels: Levels, name: str
) -> Tensor:
    def element(*index: Expr) -> Expr:
        at = Expressions(index, name)
        return level_of(sums(*index) * at.element(signs.astype(np.int32)), table, levels, at)

    return stage(shape_of(sums), element, name)
