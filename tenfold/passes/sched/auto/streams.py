"""Depth-first order: a run of nests takes one strip at a time, so inner tensors never exist whole.

The last stage, the root, is cut into strips. Each other nest is computed for each strip, and keeps
in a rolling buffer the rows that the next strip needs again. Within a strip, every nest is tiled as
if it stood alone.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from tenfold.analysis.schedule import Axis, Stage
from tenfold.dialects.model_attributes import STREAMED, STRIP, integer_mark
from tenfold.passes.sched.auto.editor import Editor, Share, ceil_div
from tenfold.passes.sched.auto.footprints import Box, needed_box, producers_of
from tenfold.passes.sched.auto.products.nest import Product
from tenfold.passes.sched.auto.strips import Strip
from tenfold.passes.sched.auto.survey import Summary, bits

_ENOUGH_USES = 48
"""How often a strip must use each element of an operand that it fetches from beyond the cache."""
_FEWEST_ROWS = 12
_LONG_SUM = 256
_MOST_REPEATS = 1.25
"""How often the strips together may compute a product, as those that cut its tiles in two do."""


class Head(NamedTuple):
    """The product that a stage finishes, and the stages that only exist inside its nest."""

    product: Product
    inner: tuple[Stage, ...]


class _Member(NamedTuple):
    extents: list[int]
    rolls: int | None
    """The axis along which neighbouring strips need some of the same elements."""


@dataclass
class _Plan:
    strip: Strip
    members: dict[Summary, _Member] = field(default_factory=dict[Summary, _Member])
    tile_bytes: int = 0
    fixed_bytes: int = 0
    """Of the operands that every strip reads again."""
    fewest_uses: float = float("inf")
    """Of an element of those, in one strip."""


class Streams:
    """Finds the streams of a program, and puts their nests in place."""

    def __init__(self, editor: Editor, heads: Mapping[Stage, Head], movable: set[Stage]) -> None:
        """`movable` are the stages that may be computed inside another's loop."""
        self.editor, self.survey, self.heads = editor, editor.survey, heads
        self._inner = {stage for head in heads.values() for stage in head.inner}
        self._movable = movable | self._inner
        candidates = movable - self._inner
        self._in_runs = {stage for stage in candidates if 1 in self._marks(stage, STREAMED)}
        self._large = {stage for stage in candidates - self._in_runs if self._is_large(stage)}
        self._wanted = self._large
        """Those of the two kinds that the current root may take."""
        self._places: dict[Stage, tuple[Stage, bool]] = {}
        """For each member, its root, and whether it rolls."""
        self._loops: dict[Stage, Axis] = {}

    def _marks(self, stage: Stage, name: str) -> set[int]:
        nest = self._nest_of(self.survey.summaries[stage])
        return {mark for each in nest if (mark := integer_mark(each.stage.op, name)) is not None}

    def _is_large(self, stage: Stage) -> bool:
        """Whether it is a product too large for the cache, or is marked as one."""
        if (head := self.heads.get(stage)) is None:
            return False
        # A long sum hides the trip to the next cache, which then costs less than strips would.
        is_long = self.survey.count(head.product.sums.reduce_axes) > _LONG_SUM
        most = self.editor.target.l2_bytes * (2 if is_long else 1)
        size = sum(map(self.survey.bytes_of, stage.tensors))
        return size > most or 0 in self._marks(stage, STREAMED)

    def begin(self, root: Summary) -> None:
        """Before a nest is scheduled: makes it the root of a stream, if it can be one."""
        if root.stage in self.editor.shares or root.stage in self.survey.recurrent:
            return
        asked = max(self._marks(root.stage, STRIP), default=0)
        self._wanted = self._in_runs if asked else self._large
        if (plan := self._best_plan(root, asked)) is None:
            return
        editor, (axis, size) = self.editor, plan.strip
        whole = [self.survey.extent(each) for each in root.axes]
        nests = (each for member in (root, *plan.members) for each in self._nest_of(member))
        threaded = editor.wants_threads(root, sum(map(editor.work, nests)))
        rolls = any(member.rolls is not None for member in plan.members.values())
        # A thread starts its band of strips by computing the rows that they share with the last.
        bands = ceil_div(editor.cores, prod(whole[:axis])) if threaded else 1
        band = ceil_div(whole[axis], min(bands, ceil_div(whole[axis], size)))
        if rolls or asked:  # Equal strips, and as many for each thread.
            size = ceil_div(band, ceil_div(band, size))
        band = band if rolls else whole[axis]

        def cut() -> list[Axis]:
            loops, axes = list(root.axes[:axis]), list(root.axes)
            if band < whole[axis]:
                outer, axes[axis] = editor.split(root.stage, axes[axis], band)
                loops.append(outer)
            strips, axes[axis] = editor.split(root.stage, axes[axis], size)
            loops.append(strips)
            if threaded:
                shared = slice(-1 if rolls else None)
                loops[shared] = editor.parallel(root.stage, loops[shared])
            self._loops[root.stage] = loops[-1]
            return axes

        editor.shares[root.stage] = Share(Strip(axis, size).extents(whole), axis, axis, cut)
        for member, (extents, rolled) in plan.members.items():
            self._wanted.discard(member.stage)
            self._places[member.stage] = root.stage, rolled is not None
            plain = 0 if rolled is None else rolled + 1
            editor.shares[member.stage] = Share(extents, 0, plain, member.axes.copy)

    def finish(self, stage: Stage) -> None:
        """After a nest is scheduled: attaches it to its stream, if it has one."""
        if stage in self._places:
            root, rolls = self._places[stage]
            self.editor.compute_at(stage, root, self._loops[root])
            if rolls:
                self.editor.roll(stage)

    def _nest_of(self, summary: Summary) -> list[Summary]:
        head = self.heads.get(summary.stage)
        return [summary, *(self.survey.summaries[s] for s in (head.inner if head else ()))]

    def _best_plan(self, root: Summary, asked: int) -> _Plan | None:
        """Strips of the height that a mark asks for. Or else the smallest that keep the products
        busy, and larger ones while they stay well inside the cache."""
        target, best = self.editor.target, None
        if not (wanted := self._wanted_above(root)):
            return None
        for strip in self._strips(root, asked):
            plan = self._plan(root, strip, may_roll=bool(asked))
            if (count := len(wanted.intersection(m.stage for m in plan.members))) == 0:
                continue
            if best is not None and (
                plan.tile_bytes > target.l2_bytes // 8 * target.has_os
                or count < len(wanted.intersection(m.stage for m in best.members))
            ):
                break
            is_busy = plan.fixed_bytes <= target.l2_bytes // 2 or plan.fewest_uses >= _ENOUGH_USES
            shares = {m: each.extents for m, each in plan.members.items()}
            shares[root] = strip.extents([self.survey.extent(axis) for axis in root.axes])
            is_busy = is_busy and all(map(self._fills_tiles, shares, shares.values()))
            if asked or is_busy or not target.has_os:
                best = plan
        return best

    def _fills_tiles(self, summary: Summary, extents: Sequence[int]) -> bool:
        """Whether so much of a nest leaves a product the rows and the columns of a good tile."""
        if (head := self.heads.get(summary.stage)) is None:
            return True
        sides = (
            (head.product.rows, _FEWEST_ROWS),
            ([head.product.column], 4 * self.editor.lanes(32)),
        )
        return all(
            prod(extents[n] for n in axes)
            >= min(self.survey.count(summary.axes[n] for n in axes), few)
            for axes, few in sides
        )

    def _wanted_above(self, root: Summary) -> set[Stage]:
        """Those that it reaches through no product that stays whole."""
        seen, pending = set[Stage](), [root]
        while pending:
            for producer in producers_of(self.editor, pending.pop()):
                if producer.stage not in seen and self._may_join(producer.stage):
                    seen.add(producer.stage)
                    pending.append(producer)
        return seen & self._wanted

    def _may_join(self, stage: Stage) -> bool:
        is_free = stage in self._movable and stage not in self._places
        is_plain = stage not in self.heads and not self._marks(stage, STRIP)
        return is_free and (is_plain or stage in self._wanted or stage in self._inner)

    def _strips(self, root: Summary, asked: int) -> Iterator[Strip]:
        """From small to large. The axes along which the root has its lanes stay whole."""
        whole = [self.survey.extent(axis) for axis in root.axes]
        head = self.heads.get(root.stage)
        last = min(head.product.column, len(whole) - 1) if head else len(whole) - 1
        if asked:  # An image's rows follow its batch.
            yield from [Strip(1, asked)] * (last > 1 and asked < whole[1])
            return
        # An image is not cut across its width, but the rows of a matrix may follow any batch.
        is_matrix = len(whole) < 4 or (head is not None and head.product.rows == [len(whole) - 2])
        for axis in reversed(range(min(last, len(whole) - 2 + is_matrix))):
            sizes = (base << n for n in range(whole[axis].bit_length()) for base in (1, 3))
            yield from (Strip(axis, size) for size in sorted(sizes) if size < whole[axis])

    def _plan(self, root: Summary, strip: Strip, may_roll: bool) -> _Plan:
        """Follows two neighbouring strips back through the producers."""
        editor, survey, plan = self.editor, self.survey, _Plan(strip)
        whole = [survey.extent(axis) for axis in root.axes]
        first = (ceil_div(whole[strip.axis], strip.size) - 2) // 2 * strip.size
        boxes: list[dict[Summary, Box]] = [
            {root: [range(at, at + n) for at, n in zip(starts, strip.extents(whole), strict=True)]}
            for start in (first, first + strip.size)
            for starts in [[start * (n == strip.axis) for n in range(len(whole))]]
        ]
        pending = producers_of(editor, root)
        strips = prod(whole[: strip.axis]) * whole[strip.axis] / strip.size
        while pending:
            producer = max(pending, key=lambda summary: summary.position)
            pending.remove(producer)
            readers = [survey.summaries[reader] for reader in producer.readers]
            inside = [reader for reader in readers if reader in boxes[0]]
            now, then = (needed_box(editor, producer, {r: b[r] for r in inside}) for b in boxes)
            if now is None or then is None:
                continue
            extents = [max(len(a), len(b)) for a, b in zip(now, then, strict=True)]
            size = sum(prod(extents) * bits(t.element_type) // 8 for t in producer.stage.tensors)
            if now == then and producer.stage not in self._inner:
                self._add_fixed(plan, size, prod(extents), {r: boxes[0][r] for r in inside})
                continue
            if inside != readers or not self._may_join(producer.stage):
                continue
            if producer.stage not in self._inner:
                if (member := self._member(producer, now, then, may_roll)) is None:
                    continue
                repeats = strips * prod(extents) / max(survey.count(producer.axes), 1)
                if (
                    member.rolls is None
                    and repeats > _MOST_REPEATS
                    and producer.stage in self.heads
                ):
                    continue
                plan.members[producer] = member._replace(extents=extents)
                plan.tile_bytes += size
                if member.rolls is not None and not may_roll:
                    continue  # The rows that strips share would grow with each producer.
            boxes[0][producer], boxes[1][producer] = now, then
            pending |= producers_of(editor, producer)
        return plan

    def _add_fixed(
        self, plan: _Plan, size: int, count: int, readers: Mapping[Summary, Box]
    ) -> None:
        plan.fixed_bytes += size
        terms = (
            prod(map(len, b)) * self.survey.count(r.stage.reduce_axes) for r, b in readers.items()
        )
        if size > self.editor.target.l1_bytes:
            plan.fewest_uses = min(plan.fewest_uses, sum(terms) / count)

    def _member(self, producer: Summary, now: Box, then: Box, may_roll: bool) -> _Member | None:
        """Strips must need different parts of it, or slide along an axis outside its tiles."""
        if any(a.stop <= b.start or b.stop <= a.start for a, b in zip(now, then, strict=True)):
            return _Member([], None)
        (axis, *others) = (n for n, (a, b) in enumerate(zip(now, then, strict=True)) if a != b)
        head, a, b = self.heads.get(producer.stage), now[axis], then[axis]
        tiled = (*head.product.rows[-1:], head.product.column) if head else (len(now) - 1,)
        slides = not others and axis not in tiled and a.start <= b.start
        is_thin = head is None and 4 * (a.stop - b.start) <= len(a)
        return _Member([], axis) if slides and (may_roll or is_thin) else None
