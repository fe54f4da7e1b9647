"""Loads and stores in a vector loop, in the cheapest form that their lanes' offsets allow.

No form touches memory outside the span from the lowest to the highest offset of its lanes, and
none writes an element that another thread might own.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from xdsl.dialects import func, memref, scf, vector
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Region

from tenfold.analysis.index import IndexExpr
from tenfold.dialects import vec
from tenfold.language.arithmetic import Value, is_vector, lanes_of, vector_type
from tenfold.passes.loops.lanes import LaneWriter
from tenfold.passes.loops.structure import element_bytes
from tenfold.passes.loops.symbolic_values import Buffer
from tenfold.target.cpu import Target

_WIDEST_STRIDE = 4
"""Up to this stride, reading the whole span and shuffling beats a gather."""

_SHORTEST_RUN = 4


def has_cheap_masks(target: Target, element: Attribute) -> bool:
    """Whether a masked access is one instruction, and not a branch for each lane."""
    return element_bytes(element) >= target.isa.mask_bytes


def _runs(offsets: Sequence[int]) -> list[range] | None:
    """The lanes, grouped by consecutive offsets, if the groups are long enough to pay."""
    starts = [0, *(i for i in range(1, len(offsets)) if offsets[i] != offsets[i - 1] + 1)]
    if len(starts) > 1 and len(offsets) < _SHORTEST_RUN * len(starts):
        return None
    return [range(*ends) for ends in pairwise([*starts, len(offsets)])]


class MemoryWriter(LaneWriter):
    """Adds loads and stores to `LaneWriter`."""

    def __init__(self, function: func.FuncOp, target: Target) -> None:
        super().__init__(function)
        self.target = target
        self.thread_depth = 0
        """The scope of the innermost parallel loop: what is allocated from there on is private."""

    def _locate(self, buffer: Buffer, subscripts: Sequence[Value]) -> IndexExpr:
        offset = self.offset(buffer, subscripts)
        return self.facts.simplify(
            offset * buffer.lanes + self.lane if buffer.lanes > 1 else offset
        )

    def _is_in_bounds(self, buffer: Buffer, offset: IndexExpr) -> bool:
        return self.facts.proves(offset) and self.facts.proves(self.size(buffer) - 1 - offset)

    def load(self, op: memref.LoadOp) -> Value:
        buffer = self.buffer(op.memref)
        flat, offset = self.flat(buffer), self._locate(buffer, op.indices)
        mask = None if self.mask is None or self._is_in_bounds(buffer, offset) else self.mask
        if not self.varies(offset):
            return self._load_uniform(flat, offset, mask and not mask.is_reached and mask.value)
        active = mask and mask.value
        base, offsets, rest = self.by_lane(offset)
        if not rest.terms:
            low = min(offsets)
            span, runs = max(offsets) - low + 1, _runs(offsets)
            is_dense = span <= (self.lanes if runs else self.lanes * _WIDEST_STRIDE)
            if is_dense and (active is None or len(set(offsets)) == self.lanes):
                spread = active and self._spread_mask(active, offsets)
                whole = self._load_run(flat, base + low, span, spread)
                return self.shuffle(whole, (at - low for at in offsets))
            if runs:
                return self._load_runs(flat, base, offsets, runs, active)
        nothing = self.splat(0, op.res.type, self.lanes)
        operands = [*self._scattered(flat, base, offset, active), nothing]
        return self.emit(vec.GatherOp, operands, nothing.type)

    def _load_uniform(self, flat: Value, offset: IndexExpr, mask: Any) -> Value:
        element = flat.type.element_type
        if not mask:
            return self.emit(memref.LoadOp, [flat, self.index(offset)], element)
        is_read = self.reduce("or", mask)
        with self.block() as then:
            self.add(scf.YieldOp(self._load_uniform(flat, offset, None)))
        with self.block() as otherwise:
            self.add(scf.YieldOp(self.number(0, element)))
        return self.add(scf.IfOp(is_read, [element], Region(then), Region(otherwise))).results[0]

    def _load_run(self, flat: Value, start: IndexExpr, length: int, mask: Value | None) -> Value:
        element, address = flat.type.element_type, [flat, self.index(start)]
        if mask is None:
            return self.emit(vector.LoadOp, address, vector_type(element, length))
        nothing = self.splat(0, element, length)
        return self.emit(vector.MaskedLoadOp, [*address, mask, nothing], nothing.type)

    def _load_runs(
        self, flat: Value, base: IndexExpr, offsets: list[int], runs: list[range], mask: Any
    ) -> Value:
        lanes, result = range(self.lanes), None
        for run in runs:
            start = base + offsets[run.start]
            part = self._load_run(flat, start, len(run), mask and self.shuffle(mask, run))
            part = self.shuffle(part, (run.index(i) if i in run else 0 for i in lanes))
            if result is not None:
                part = self.shuffle(result, (i + self.lanes * (i in run) for i in lanes), part)
            result = part
        assert result is not None
        return result

    def _spread(self, value: Value, offsets: Sequence[int], filler: Value) -> Value:
        """The lanes at their distinct offsets from the lowest, with `filler` in the gaps."""
        lane_at = {offset: lane for lane, offset in enumerate(offsets)}
        span = range(min(offsets), max(offsets) + 1)
        return self.shuffle(value, (lane_at.get(at, self.lanes) for at in span), filler)

    def _spread_mask(self, mask: Value, offsets: Sequence[int]) -> Value:
        return self._spread(mask, offsets, self.splat(0, i1, self.lanes))

    def _scattered(self, flat: Value, base: IndexExpr, offset: IndexExpr, mask: Any) -> list[Value]:
        indices = self.index_vector(offset - base)
        return [flat, self.index(base), indices, mask or self.splat(1, i1, self.lanes)]

    def store(self, op: memref.StoreOp) -> None:
        buffer, value = self.buffer(op.memref), self.value(op.value)
        flat, offset = self.flat(buffer), self._locate(buffer, op.indices)
        mask = self.mask and self.mask.value
        if not self.varies(offset) and not is_vector(value):
            operands = [value, flat, self.index(offset)]
            with self.only_if(self.reduce("or", mask)) if mask else self.guard([]):
                self.create(memref.StoreOp, operands)
            return
        value = self.widen(value)
        base, offsets, rest = self.by_lane(offset)
        if not rest.terms and len(set(offsets)) == self.lanes:
            is_private = (home := buffer.allocated_at) is not None and home >= self.thread_depth
            may_rewrite = is_private and mask is not None and self._is_in_bounds(buffer, offset)
            low = min(offsets)
            span, runs = max(offsets) - low + 1, _runs(offsets)
            if span > self.lanes and runs:
                for run in runs:
                    part, active = self.shuffle(value, run), mask and self.shuffle(mask, run)
                    self._store_run(flat, base + offsets[run.start], part, active, may_rewrite)
                return
            is_cheap = has_cheap_masks(self.target, op.value.type)
            if span == self.lanes or (is_cheap and span <= self.lanes * _WIDEST_STRIDE):
                if span > self.lanes:
                    mask = mask or self.splat(1, i1, self.lanes)
                whole = self._spread(value, offsets, value)
                active = mask and self._spread_mask(mask, offsets)
                self._store_run(flat, base + low, whole, active, may_rewrite)
                return
        self.create(vec.ScatterOp, [*self._scattered(flat, base, offset, mask), value])

    def _store_run(
        self, flat: Value, start: IndexExpr, value: Value, mask: Value | None, may_rewrite: bool
    ) -> None:
        if mask is not None and not may_rewrite:
            self.create(vector.MaskedStoreOp, [flat, self.index(start), mask, value])
            return
        if mask is not None:
            # A masked store would keep a register tile in memory.
            value = self.select(mask, value, self._load_run(flat, start, lanes_of(value), None))
        self.create(vector.StoreOp, [value, flat, self.index(start)])
