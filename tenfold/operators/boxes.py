"""A detector's boxes: decoding them from anchors, and non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions, reduction
from tenfold.language.te.buffer import Buffer
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.extern_op import extern
from tenfold.language.te.ir_builder import IRBuilder
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import clamped, formula_of, loops_over, stage

_OUT = -(2**63)
"""The key of a box that is no candidate."""
_LAST = 2**31 - 1
_HEAT = 16
"""The boxes in one heat."""


def decoded_middle(offset: Expr, scale: Expr, middle: Expr, size: Expr) -> Expr:
    """The middle of a box along one axis, from that of its anchor and the anchor's size."""
    offset, scale, middle, size = (x.astype("float64") for x in (offset, scale, middle, size))
    return (offset / scale * size + middle).astype("float32")


def decoded_reach(growth: Expr, scale: Expr, size: Expr) -> Expr:
    """Half the size of a box along one axis, from the size of its anchor."""
    growth, scale, size = (x.astype("float64") for x in (growth, scale, size))
    return (0.5 * functions.exp(growth / scale) * size).astype("float32")


@formula_of(nn.SuppressOp)
def suppress(
    boxes: Tensor, scores: Tensor, *, count: int, least_score: float, most_overlap: float, name: str
) -> Tensor:
    """The candidates leave a tournament one by one, and each meets only the boxes kept so far.

    Nothing is sorted beyond the last box that is kept. At worst n boxes take a time in proportion
    to `n * (log(n) + count)`. The tournament is serial, so the boxes first meet in heats, which
    vectors and threads can hold.
    """
    *lines, size = extents(scores)
    heats = -(-size // _HEAT)
    with np.errstate(over="ignore"):
        least, most = (const(float(np.float32(x)), "float32") for x in (least_score, most_overlap))

    def key(scores: Callable[[Expr], Expr], heat: Expr, lane: Expr) -> Expr:
        index = lane * heats + heat
        own = _key(scores(clamped(index, 0, size - 1)), index, least)
        return Select(index < size, own, const(_OUT, "int64"))

    def leader(*at: Expr) -> Any:
        lane = reduction.reduce_axis((0, _HEAT), "lane")
        return reduction.max(key(lambda n: scores(*at[:-1], n), at[-1], lane.var), lane)

    def select(ins: list[Buffer], outs: list[Buffer]) -> Any:
        def box(index: Expr) -> list[Expr]:
            return [ins[0][clamped(index, 0, size - 1), side] for side in range(4)]

        def take_turn() -> None:
            clashes[0] = 0
            with ib.for_range(0, clamped(kept[0], 0, count), "place") as n:
                overlap = _overlap(box(result[*line, n]), box(tree.winner))
                clashes[0] = clashes[0] | (overlap > most).astype("int32")
            with ib.if_scope(clashes[0] < 1):
                result[*line, clamped(kept[0], 0, count - 1)] = tree.winner
                kept[0] = kept[0] + 1
            tree.drop_winner(partial(key, lambda n: ins[1][*line, n]))

        ib = IRBuilder()
        with loops_over(ib, lines) as line:
            tree, result = _Tournament(ib, heats), ib.buffer_ptr(outs[0])
            tree.play(lambda heat: ins[2][*line, heat])
            with ib.for_range(0, count, "place") as n:
                result[*line, n] = -1
            kept, clashes = ib.allocate("int32", 1, "kept"), ib.allocate("int32", 1, "clashes")
            kept[0] = 0
            goes_on = tree.has_winner & (kept[0] < count)
            with (
                ib.for_range(0, heats, "round"),
                ib.if_scope(goes_on),
                ib.for_range(0, _HEAT, "turn"),
                ib.if_scope(goes_on),
            ):
                take_turn()
        return ib.get()

    leaders = stage((*lines, heats), leader, f"{name}.heats")
    places = extern([(*lines, count)], [boxes, scores, leaders], select, f"{name}.places", "int32")
    places.op.contract = False
    return stage(places.shape, lambda *i: places(*i), name)


def _key(score: Expr, index: Expr, least: Expr) -> Expr:
    """An int64 that is the greater, the sooner the box's turn comes."""
    size = functions.reinterpret("int32", score) & _LAST
    key = Select(score < 0, -size, size).astype("int64") << 32 | (_LAST - index).astype("int64")
    return Select(score >= least, key, const(_OUT, "int64"))


class _Tournament:
    """Statements for a tree in which node n holds the greater key of nodes 2n and 2n + 1.

    Its `size` leaves are the leaders of the heats. Box n is in heat `n % size`.
    """

    def __init__(self, ib: IRBuilder, size: int) -> None:
        self.ib, self.size = ib, size
        self.keys = ib.allocate("int64", 2 * size, "tree")
        self.has_winner = self.keys[1] > const(_OUT, "int64")
        self.winner = _LAST - self.keys[1].astype("int32")

    def _match(self, node: Expr) -> None:
        self.keys[node] = arithmetic("max", self.keys[2 * node], self.keys[2 * node + 1])

    def play(self, leader: Callable[[Expr], Expr]) -> None:
        with self.ib.for_range(0, self.size, "heat") as n:
            self.keys[self.size + n] = leader(n)
        with self.ib.for_range(1, self.size, "match") as n:
            self._match(self.size - n)

    def drop_winner(self, key: Callable[[Expr, Expr], Expr]) -> None:
        """The next in its heat takes its place. `key` takes a heat and a lane of it."""
        ib, out = self.ib, const(_OUT, "int64")
        found, best = ib.allocate("int32", 1, "heat"), ib.allocate("int64", 1, "next")
        found[0], best[0] = self.winner % self.size, out
        heat = clamped(found[0], 0, self.size - 1)
        with ib.for_range(0, _HEAT, "lane") as lane:
            other = key(heat, lane)
            best[0] = arithmetic("max", best[0], Select(other < self.keys[1], other, out))
        self.keys[self.size + heat] = best[0]
        with ib.for_range(1, (2 * self.size - 1).bit_length(), "level") as level:
            self._match(clamped((self.size + found[0]) >> level, 1, self.size - 1))


def _overlap(a: Sequence[Expr], b: Sequence[Expr]) -> Expr:
    """The intersection over the union."""

    def greater(x: Expr, y: Expr) -> Expr:
        return Select(x < y, y, x)

    def shared(axis: int) -> Expr:
        end = Select(b[axis + 2] < a[axis + 2], b[axis + 2], a[axis + 2])
        return greater(end - greater(a[axis], b[axis]), zero)

    zero = const(0, "float32")
    first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    both = shared(0) * shared(1)
    return Select((first <= 0) | (second <= 0), zero, both / (first + second - both))
