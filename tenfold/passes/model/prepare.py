"""model-prepare: drops what no result needs, and names each layer's stage after the layer."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.passes import ModulePass

from tenfold.analysis.layers import (
    drop_steps,
    layer_name,
    marked_layers,
    model_function,
    needed_ops,
    returned,
)
from tenfold.analysis.schedule.definition import is_tensor
from tenfold.dialects import sched, te
from tenfold.dialects.arena import LAYER_NAMES


@dataclass(frozen=True)
class PreparePass(ModulePass):
    """Erases the tensors that no result needs, with their schedules, and lists the layers.

    A stage's name passes to its buffer, so `tenfold.layers` tells `model-outline-layers` where
    each layer ends, whatever the lowering has done in between.
    """

    name = "model-prepare"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = model_function(op)
        _prune(function)
        layers = marked_layers(function)
        for stage in function.body.ops:
            if isinstance(stage, te.TensorOp):
                if (name := layer_name(stage)) is not None:
                    stage.label = StringAttr(name)
                elif stage.label.data in layers:
                    stage.label = StringAttr(f"{stage.label.data}.part")
        function.attributes[LAYER_NAMES] = ArrayAttr(map(StringAttr, layers))


def _prune(function: func.FuncOp) -> None:
    needed = set(needed_ops(returned(function)))
    dead = {
        op: None
        for op in function.body.ops
        if op not in needed and not isinstance(op, sched.Primitive)
        if any(map(is_tensor, op.results))
    }
    drop_steps(function, lambda step: any(value.owner in dead for value in step.operands))
    for op in reversed(dead):
        function.body.block.erase_op(op)
