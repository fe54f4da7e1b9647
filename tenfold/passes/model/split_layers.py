"""model-split-layers: cuts a layer wherever its schedule still stores a whole tensor."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import is_large, is_stage, layer_name, return_op, returned
from tenfold.passes.loops.structure import symbols
from tenfold.passes.model.calls import entries, layer_calls
from tenfold.passes.model.grouping import Group, merge_tied, ties, wrap_in_layers
from tenfold.passes.model.outline_layers import outline_layers


@dataclass(frozen=True)
class SplitLayersPass(ModulePass):
    """Cuts a scheduled layer after each layer of the file, and each large tensor, that is stored.

    All the buffers of one call are alive together, so shorter calls give a smaller arena. It runs
    once the layers are outlined and scheduled.
    """

    name = "model-split-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        taken = symbols(op)
        for entry in entries(op):
            for call, layer in list(layer_calls(entry)):
                if len(parts := merge_tied(_runs(layer), ties(layer.body.block))) > 1:
                    wrap_in_layers(layer, parts)
                    taken.remove(layer.sym_name.data)
                    _inline(call, layer)
            outline_layers(entry, taken)


def _runs(layer: func.FuncOp) -> list[Group]:
    """The layer's stages in order, cut after each that would be worth a buffer in the arena."""
    runs: list[Group] = [[]]
    results = {value.owner for value in returned(layer)}
    for op in filter(is_stage, layer.body.ops):
        runs[-1].append(op)
        if layer_name(op) or op in results or any(map(is_large, op.results)):
            runs.append([])
    return list(filter(None, runs))


def _inline(call: func.CallOp, callee: func.FuncOp) -> None:
    end = return_op(callee)
    Rewriter.inline_block(callee.body.block, InsertPoint.before(call), call.operands)
    Rewriter.replace_op(call, [], list(end.operands))
    Rewriter.erase_op(end)
    Rewriter.erase_op(callee)
