"""loops-sink-stores: keeps a sum in a register across a loop that can fail."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import cf, func, memref
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects import native
from tenfold.dialects.conventions import LoopKind
from tenfold.language.arithmetic import Value
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import (
    Loop,
    buffer_users,
    is_defined_in,
    is_marked,
    loop_around,
    root_buffer,
    walk,
)
from tenfold.target.cpu import Target


@dataclass(frozen=True)
class SinkStoresPass(FunctionPass):
    """Makes a loop with a check in it accumulate in a temporary, and store the result after it.

    LLVM does that for other loops. It will not here, since it takes the element to matter when the
    check fails. The element must have been stored just before the loop, as a reduction's is.
    """

    name = "loops-sink-stores"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        checks = (each for each in walk(function) if isinstance(each, cf.AssertOp))
        for loop in dict.fromkeys(map(loop_around, checks)):
            if loop is not None and not is_marked(loop, LoopKind.PARALLEL):
                _sink(loop)


def _sink(loop: Loop) -> None:
    inside = walk(loop)
    if any(isinstance(op, func.CallOp | native.CallOp | native.CallPackedOp) for op in inside):
        return
    for store in list(loop.body.block.ops):
        if not isinstance(store, memref.StoreOp):
            continue
        place = list(store.operands[1:])
        users = [op for op in buffer_users(root_buffer(store.memref)) if loop.is_ancestor(op)]
        if (
            not any(is_defined_in(value, loop) for value in place)
            and all(_place(op) == place for op in users)
            and _is_stored_before(loop, place)
        ):
            cell = memref.AllocaOp.get(store.value.type, shape=[])
            before, after = memref.LoadOp.get(place[0], place[1:]), memref.LoadOp.get(cell, [])
            entry = [cell, before, memref.StoreOp.get(before, cell, [])]
            Rewriter.insert_op(entry, InsertPoint.before(loop))
            leaving = [after, memref.StoreOp.get(after, place[0], place[1:])]
            Rewriter.insert_op(leaving, InsertPoint.after(loop))
            for op in users:
                op.operands = [*op.operands[: -len(place)], cell.memref]


def _place(op: Operation) -> list[Value] | None:
    """The buffer and the subscripts of a scalar access."""
    return [op.memref, *op.indices] if isinstance(op, memref.LoadOp | memref.StoreOp) else None


def _is_stored_before(loop: Loop, place: list[Value]) -> bool:
    """Whether the element is stored above the loop, and so exists even if the loop never runs."""
    op: Operation | None = loop
    while op is not None and not (isinstance(op, memref.StoreOp) and _place(op) == place):
        op = op.prev_op
    return op is not None
