"""loops-keep-in-registers: gives a small, reused buffer constant subscripts."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import func, memref
from xdsl.ir import Operation

from tenfold.dialects.conventions import LoopKind, loop_kind, set_loop_kind
from tenfold.passes.loops.extents import NestReader
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import (
    ALLOCATIONS,
    READS,
    WRITES,
    Loop,
    accessed,
    buffer_users,
    constant_bytes,
    counter,
    enclosing_loops,
    is_marked,
    walk,
)
from tenfold.target.cpu import Target

_MOST_GROWTH = 1024
"""How many ops the unrolling may add to the nests around one buffer."""


@dataclass(frozen=True)
class KeepInRegistersPass(FunctionPass):
    """Marks for unrolling the short serial loops that index a small local buffer.

    LLVM keeps a stack buffer in registers only if all its subscripts are constants, and a
    schedule usually unrolls the update of a tile but not the loops that copy it out. A buffer
    qualifies if it fits the vector registers and either some loop uses its elements again and
    again, or it is allocated inside a vector loop.
    """

    name = "loops-keep-in-registers"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        capacity = target.vector_registers * target.vector_bits // 8
        reader = NestReader()
        unrolled_for: dict[Operation, int] = {}
        for buffer in walk(function):
            if type(buffer) in ALLOCATIONS and 0 < (constant_bytes(buffer) or 0) <= capacity:
                _mark(_loops_to_unroll(buffer, reader), reader, unrolled_for)


def _loops_to_unroll(allocation: Operation, reader: NestReader) -> set[Loop]:
    """The serial loops in the buffer's subscripts, if unrolling them is enough, and pays."""
    indexing: set[Loop] = set()
    pays = any(is_marked(loop, LoopKind.VECTORIZE) for loop in enclosing_loops(allocation))
    for user in buffer_users(allocation.results[0]):
        if isinstance(user, memref.DeallocOp):
            continue
        if not isinstance(user, READS + WRITES):
            return set()
        subscripts = [reader.read(subscript) for subscript in accessed(user)[1]]
        for loop in enclosing_loops(user, allocation.parent):
            var = reader.variable(counter(loop))
            if not any(var in subscript.variables for subscript in subscripts):
                pays = True
                continue
            tile = reader.tile(loop)
            if tile is None or reader.trips(loop) is None or loop_kind(loop) is LoopKind.PARALLEL:
                return set()
            subscripts = [subscript.substitute({var: tile.first}) for subscript in subscripts]
            indexing.add(loop)
        if any(subscript.value is None for subscript in subscripts):
            return set()
    return {loop for loop in indexing if pays and loop_kind(loop) is LoopKind.SERIAL}


def _mark(loops: set[Loop], reader: NestReader, growth: dict[Operation, int]) -> None:
    """Mark all the loops or none. `growth` counts what has been added to each outermost nest."""
    nests = {[loop, *enclosing_loops(loop)][-1] for loop in loops}
    before = {nest: reader.unrolled_size(nest) for nest in nests}
    for loop in loops:
        set_loop_kind(loop, LoopKind.UNROLL)
    grown: dict[Operation, int] = {
        nest: growth.get(nest, 0) + reader.unrolled_size(nest) - before[nest] for nest in nests
    }
    if sum(grown.values()) <= _MOST_GROWTH:
        growth.update(grown)
        return
    for loop in loops:
        set_loop_kind(loop, LoopKind.SERIAL)
