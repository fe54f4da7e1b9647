"""Writes the combiner of an extremum anew, as a total order in which NaN has a place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from tenfold.analysis.combiners import predicate
from tenfold.analysis.extrema import EXTREMES, Combiner, Key, Order
from tenfold.dialects.te.base import terminator
from tenfold.language.arithmetic import InsertBefore, Value
from tenfold.passes.sched.reductions.positions import Positions

IS_LATER = "tenfold.is_later"
"""On the test of positions. A stage that takes its terms in order need not make it."""

_Truth = Value | bool
_EXTREME_OPS: dict[tuple[str, bool, bool], Any] = {kind: op for op, kind in EXTREMES.items()}


class Ranking:
    """Appends to a combiner, and changes what it yields. Ops left unused are never lowered."""

    def __init__(self, block: Block, positions: Positions | None = None) -> None:
        self._block, self._positions = block, positions
        self._last, self._size = terminator(block), len(block.args) // 2
        self._b = InsertBefore(self._last)

    def write_extreme(self, member: int, key: Key) -> None:
        """Writes one minimum or maximum op, for a member that is its own key."""
        op = _EXTREME_OPS[key.kind, key.greatest, key.nan_wins]
        self._last.operands[member] = self._b.apply(op, key.best, key.term)

    def write_choice(self, group: Sequence[int], order: Order) -> None:
        """Makes all the members of the group come from the side that is first in the order."""
        later = self._is_later()
        take = later if order.last_wins else self._not(later)
        for key in reversed(order.keys):
            take = self._decide(key, take, later)
        members = list(group)
        if (positions := self._positions) is not None:
            members += positions.members
            if positions.nowhere is not None:
                nowhere = positions.nowhere
                take = self._or(take, self._b.compare("eq", positions.best[0], nowhere))
                take = self._and(take, self._b.compare("ne", positions.term[0], nowhere))
        condition = self._b.number(take, i1) if isinstance(take, bool) else take
        for n in members:
            best, term = self._block.args[n], self._block.args[self._size + n]
            self._last.operands[n] = self._b.select(condition, term, best)

    def _is_later(self) -> _Truth:
        """Whether the term comes after the accumulator's. Without positions it always does."""
        if self._positions is None:
            return True
        later: _Truth = False
        for best, term in zip(self._positions.best[::-1], self._positions.term[::-1], strict=True):
            later = self._decide(Key(best, term, "s", True, False, None), later, True)
        if not isinstance(later, bool):
            cast(Operation, later.owner).attributes[IS_LATER] = UnitAttr()
        return later

    def _decide(self, key: Key, at_tie: _Truth, later: _Truth) -> _Truth:
        """Whether the term wins by this key."""
        best, term, way = key.best, key.term, "g" if key.greatest else "l"
        test = self._b.compare
        is_float = key.kind == "f"
        nan, other = (term, best) if key.nan_wins else (best, term)
        if is_float:  # It holds too if only the side that then wins is NaN.
            wins = self._and(test("ord", other, other), test(f"u{way}t", term, best))
        else:
            wins = test(f"{key.kind}{way}t", term, best)
        if at_tie is not False:
            wins = self._or(wins, self._and(test("oeq" if is_float else "eq", term, best), at_tie))
        if key.last_nan_wins is not None:
            at_tie = later if key.last_nan_wins else self._not(later)
        if not is_float or at_tie is False:
            return wins
        return self._or(wins, self._and(test("uno", nan, nan), at_tie))

    def _not(self, a: _Truth) -> _Truth:
        return not a if isinstance(a, bool) else self._b.xor(a, 1)

    def _and(self, a: _Truth, b: _Truth) -> _Truth:
        if isinstance(a, bool) or isinstance(b, bool):
            return False if a is False or b is False else b if a is True else a
        return self._b.and_(a, b)

    def _or(self, a: _Truth, b: _Truth) -> _Truth:
        if isinstance(a, bool) or isinstance(b, bool):
            return True if a is True or b is True else b if a is False else a
        return self._b.or_(a, b)


def keep_nans(combiner: Combiner, group: Sequence[int]) -> None:
    """Makes each minimum or maximum that takes a NaN from the term also keep an earlier NaN.

    It is for a group that is not an extremum as a whole, such as `max(best, abs(term))`.
    """
    bests, terms = set(group), {member + combiner.size for member in group}
    found: list[tuple[arith.SelectOp, bool]] = []
    for op in combiner.block.walk():
        if isinstance(op, arith.SelectOp) and isinstance(test := op.cond.owner, arith.CmpfOp):
            name = predicate(test)
            dropped, taken = (op.lhs, op.rhs) if name[0] == "o" else (op.rhs, op.lhs)
            is_order = name[1:] in ("lt", "le", "gt", "ge")
            is_extreme = is_order and set(test.operands) == {dropped, taken}
            if is_extreme and combiner.uses(dropped) & bests and combiner.uses(taken) & terms:
                found.append((op, (name[1] == "g") == (test.lhs is op.lhs)))
    for op, greatest in found:
        Rewriter.replace_op(op, _EXTREME_OPS["f", greatest, True](op.lhs, op.rhs))
