"""Follows the counters of a loop while compiling, to find how many steps it takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import arith

from tenfold.analysis.constants import can_evaluate, evaluate
from tenfold.analysis.interpreter import Array, Floats
from tenfold.analysis.recursion import postorder
from tenfold.dialects import nn
from tenfold.frontend.models.known import KnownTensors
from tenfold.language.operation import OperatorCall, extents
from tenfold.language.te import Graph, Operation, Tensor

_MOST_RUNS, _LONGEST_RUN = 512, 2**16
_LONGEST_TRACE = 2**20

Values = Mapping[Tensor, Array]


class Bound(NamedTuple):
    steps: int
    is_exact: bool
    """Whether it always takes that many. If not, the data may end the loop earlier."""


class Counters:
    """The carried tensors that are one number, start as constants, and never depend on data.

    `before` are the placeholders for the carried tensors of a step, and `after` what it makes of
    them. Each array here has an element for each of a run of steps.
    """

    def __init__(
        self,
        first: Sequence[Tensor],
        before: Sequence[Tensor],
        after: Sequence[Tensor],
        known: KnownTensors,
    ) -> None:
        self._known, self._graph = known, Graph()
        self._first, self._next = (dict(zip(before, each, strict=True)) for each in (first, after))

    def bound(self, condition: Tensor, most: int | None) -> Bound | None:
        """The steps until the condition, which is tested before each, first fails; or `most`.

        If it also depends on data, those of its terms that do not still give a bound.
        """
        terms = self._terms(condition)
        tests = [term for term in terms if self._counters([term]) is not None]
        is_exact, steps = len(tests) == len(terms), 0
        for values, length, is_settled in self._runs(tests):
            holds = np.ones(length, bool)
            for test in tests:
                holds &= self._value(test, values)
            steps += length if holds.all() else int(holds.argmin())
            if most is not None and (steps >= most or (is_settled and holds.all())):
                return Bound(most, is_exact)
            if not holds.all():
                return Bound(steps, is_exact)
            if is_settled:
                return None
        return None if most is None else Bound(most, False)

    def trace(self, tensor: Tensor, steps: int) -> Array | None:
        """What a tensor of one number is in each step, if that depends only on counters."""
        if steps > _LONGEST_TRACE or self._counters([tensor]) is None:
            return None
        parts: list[Array] = []
        for values, length, _ in self._runs([tensor]):
            parts.append(np.broadcast_to(self._value(tensor, values), length))
            if sum(map(len, parts)) >= steps:
                return np.concatenate(parts)[:steps]
        return None

    def _runs(self, wanted: Sequence[Tensor]) -> Iterator[tuple[Values, int, bool]]:
        """The counters in runs of steps, each with its length, and whether they stay as they are.

        It guesses that each goes on by equal amounts, and keeps as much as a step then confirms.
        """
        counters = self._counters(wanted) or []
        now = {each: self._known[self._first[each]].reshape(1) for each in counters}
        length = 2
        for _ in range(_MOST_RUNS):
            following = self._stepped(now, 1)
            guess = {each: _line(now[each], following[each], length) for each in counters}
            after, is_right = self._stepped(guess, length), np.ones(length, bool)
            for each in counters:
                is_right[:-1] &= after[each][:-1] == guess[each][1:]
            kept = length if is_right.all() else int(is_right.argmin()) + 1
            is_settled = all((following[each] == now[each]).all() for each in counters)
            yield {each: guess[each][:kept] for each in counters}, kept, is_settled
            now = {each: after[each][kept - 1 : kept] for each in counters}
            length = min(2 * kept, _LONGEST_RUN)

    def _stepped(self, values: Values, length: int) -> Values:
        return {x: np.broadcast_to(self._value(self._next[x], values), length) for x in values}

    def _value(self, tensor: Tensor, counters: Values) -> Array:
        values = dict(counters)
        for op in postorder([tensor.op], self._sources):
            if (result := op.output(0)) in self._known:
                values[result] = self._known[result].reshape(1)
            elif isinstance(op, OperatorCall):
                inputs = [values[each] for each in op.inputs]
                is_move = op.kind is not nn.ElementwiseOp
                found = inputs[0] if is_move else evaluate(self._ir(op), inputs, Floats.COMPILED)
                values[result] = found
        return values[tensor]

    def _sources(self, op: Operation) -> list[Operation]:
        follows = self._can_follow(op) and op.output(0) not in self._known
        return [each.op for each in op.input_tensors] if follows else []

    def _counters(self, wanted: Sequence[Tensor]) -> list[Tensor] | None:
        """The counters that these tensors depend on, or `None` if they depend on more."""
        found: dict[Tensor, None] = {}
        pending = list(wanted)
        while pending:
            for op in postorder([pending.pop().op], self._sources):
                tensor = op.output(0)
                if any(size != 1 for size in extents(tensor)):
                    return None
                if tensor in self._first and self._first[tensor] in self._known:
                    if self._next[tensor].dtype != tensor.dtype:
                        return None
                    pending += [] if tensor in found else [self._next[tensor]]
                    found[tensor] = None
                elif tensor not in self._known and not self._can_follow(op):
                    return None
        return list(found)

    def _can_follow(self, op: Operation) -> bool:
        if not isinstance(op, OperatorCall):
            return False
        if op.kind is nn.ElementwiseOp:
            return can_evaluate(self._ir(op), Floats.COMPILED)
        return op.kind.only_selects(op.options)

    def _terms(self, condition: Tensor) -> list[Tensor]:
        """Splits a condition into the bools that it is the `and` of."""
        found, terms = [condition], list[Tensor]()
        for tensor in found:
            op: Any = tensor.op
            if isinstance(op, OperatorCall) and self._is_conjunction(op):
                found += [each for each in op.input_tensors if each not in found]
            else:
                terms.append(tensor)
        return terms

    def _is_conjunction(self, op: OperatorCall) -> bool:
        if not all(each.dtype == "bool" and set(extents(each)) <= {1} for each in op.inputs):
            return False
        if op.kind is not nn.ElementwiseOp:
            return op.kind.only_selects(op.options)
        block = self._ir(op).body.block
        steps = list(block.ops)[:-1]
        is_and = len(steps) == 1 and isinstance(steps[0], arith.AndIOp)
        return is_and and set(steps[0].operands) == set(block.args)

    def _ir(self, op: OperatorCall) -> Any:
        return self._graph.value(op.output(0)).owner


def _line(first: Array, second: Array, length: int) -> Array:
    """`first`, `second`, and so on by equal amounts. Bools stay as they are."""
    if first.dtype == bool:
        return first.repeat(length)
    with np.errstate(all="ignore"):
        return np.append(first, first + np.arange(1, length).astype(first.dtype) * (second - first))
