"""model-allocate-arena: a model takes its arena from the heap, and not from its caller."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import return_op
from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects.arena import MemoryPlan
from tenfold.dialects.conventions import argument_attributes
from tenfold.passes.model.calls import declare_arguments, entries


@dataclass(frozen=True)
class AllocateArenaPass(ModulePass):
    """Replaces the argument that `model-plan-arena` added by one allocation for each call.

    The function then takes only its inputs and outputs, as one from `tenfold.build` does.
    """

    name = "model-allocate-arena"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in filter(MemoryPlan.of, entries(op)):
            arena = {argument_name(each): each for each in entry.args}.get("arena", entry.args[-1])
            tables = [argument_attributes(entry, a.index) for a in entry.args if a is not arena]
            allocation = memref.AllocOp([], [], arena.type)
            Rewriter.insert_op(allocation, InsertPoint.at_start(entry.body.block))
            release = memref.DeallocOp.get(allocation.memref)
            Rewriter.insert_op(release, InsertPoint.before(return_op(entry)))
            arena.replace_all_uses_with(allocation.memref)
            entry.body.block.erase_arg(arena)
            declare_arguments(entry, tables)
            MemoryPlan.detach(entry)
