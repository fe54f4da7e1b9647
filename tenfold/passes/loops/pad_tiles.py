"""loops-pad-tiles: a tile at the end of an axis of unknown length runs without guards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation

from tenfold.analysis.index import IndexExpr, as_index, minimum
from tenfold.dialects.conventions import ROOM, LoopKind
from tenfold.language.arithmetic import INDEX, Value
from tenfold.passes.loops.extents import loop_bounds
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.rebuilder import Iterations, Rebuilder
from tenfold.passes.loops.structure import (
    ALLOCATIONS,
    READS,
    WRITES,
    Loop,
    accessed,
    as_loop,
    counter,
    is_defined_in,
    root_buffer,
    walk,
)
from tenfold.passes.loops.symbolic_values import Condition, Symbolic
from tenfold.target.cpu import Target

_PLAIN = (*READS, *WRITES, memref.ReinterpretCastOp, memref.CastOp, memref.SubviewOp)


@dataclass(frozen=True)
class PadTilesPass(FunctionPass):
    """Gives a constant extent to each loop with `tenfold.room`, which says for how many iterations
    the buffers that it writes have room.

    A guard around each row of a register tile would cost more than the rows that it saves. So a
    tile that is not full has one row fewer, or a third of them. Its spare rows read what the last
    real one reads, and write cells that nothing reads.
    """

    name = "loops-pad-tiles"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        _Padder(function).run()


def _source(buffer: Value) -> Value:
    root = root_buffer(buffer)
    return _source(root.owner.source) if isinstance(root.owner, memref.SubviewOp) else root


class _Padder(Rebuilder):
    def __init__(self, function: func.FuncOp) -> None:
        super().__init__(function)
        self._written: set[Value] = set()
        self._count: int | None = None
        """The extent of the marked loop, in the version that is being written."""
        self._true: dict[Value, IndexExpr] = {}
        """For the counter of each padded loop, the number of its iteration."""

    def concerns(self, op: Operation) -> bool:
        return ROOM in op.attributes

    def rebuild_loop(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        plain = partial(super().rebuild_loop, whole, carried)
        if (tile := self._tile_in(whole.loop)) is None:
            return plain()
        loop, stop, most = tile
        if loop is whole.loop and self._count is not None:
            self._written = {
                _source(accessed(op)[0]) for op in walk(loop) if isinstance(op, WRITES)
            }
            return self._pad(whole, self._count)
        if self._count is not None or carried:
            return plain()

        def version(count: int) -> list[Symbolic]:
            self._count = count
            self.rebuild_loop(whole, carried)
            self._count = None
            return []

        def versions(count: int, *fewer: int) -> list[Symbolic]:
            """The branches stand outside the loops over terms."""
            if not fewer:
                return version(count)
            needs_all = Condition((stop - fewer[0] - 1,)).given(self.facts)
            return self.choose(needs_all, partial(version, count), partial(versions, *fewer))

        return versions(*sorted({most, most - 1, most // 3, 0}, reverse=True))

    def _tile_in(self, outer: Loop) -> tuple[Loop, IndexExpr, int] | None:
        """The marked loop that `outer` is or only repeats, with its extent and its room."""
        inside = walk(outer)
        touching = (op for op in inside if any(isinstance(v.type, MemRefType) for v in op.operands))
        found = [loop for op in inside if ROOM in op.attributes and (loop := as_loop(op))]
        if len(found) != 1 or any(isinstance(op, ALLOCATIONS) for op in inside):
            return None
        if not all(isinstance(op, _PLAIN) for op in touching):
            return None
        start, stop, _ = loop_bounds(found[0], self.reader.read)
        if start != 0 or any(is_defined_in(self.reader.values[v], outer) for v in stop.variables):
            return None
        room: Any = found[0].attributes[ROOM]
        return found[0], self.translate(stop), room.value.data

    def _pad(self, whole: Iterations, count: int) -> list[Symbolic]:
        def iteration(number: IndexExpr, carried: list[Symbolic]) -> list[Symbolic]:
            self._true[counter(whole.loop)] = number
            self.iterate(whole, minimum(number, whole.stop - 1), carried)
            del self._true[counter(whole.loop)]
            return []

        return self.write_loop(replace(whole, stop=as_index(count)), [], LoopKind.UNROLL, iteration)

    def copy(self, op: Operation) -> None:
        buffers = (each for each in op.operands if isinstance(each.type, MemRefType))
        if not self._true or self._written.isdisjoint(map(_source, buffers)):
            return super().copy(op)
        indices = [each for each in op.operands if each.type == INDEX]
        before = {each: self.mapped[each] for each in (*indices, *self._true)}
        self.mapped |= self._true
        self.mapped |= {each: self.translate(self.reader.read(each)) for each in indices}
        super().copy(op)
        self.mapped |= before
