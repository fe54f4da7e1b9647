"""model-pair-layers: a 1x1 convolution joins the depthwise one that reads it."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tenfold.analysis.layers import readers_of, scopes
from tenfold.analysis.row_windows import convolution_of, is_depthwise, is_pointwise
from tenfold.dialects import nn
from tenfold.dialects.conventions import target_string
from tenfold.passes.model.checks import checked_model, formed_layers
from tenfold.passes.model.grouping import join_layers
from tenfold.passes.sched.auto.products.depthwise import rolls_rows
from tenfold.target.cpu import parse_target


@dataclass(frozen=True)
class PairLayersPass(ModulePass):
    """Puts the two in one `nn.layer`, if nothing else reads the first and the target has caches.

    `sched-auto` then computes the first a row of a few channels at a time, just where the second
    needs it. In an inverted residual block that is the widest tensor.
    """

    name = "model-pair-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if rolls_rows(parse_target(target_string(op))):
            for scope in scopes(checked_model(op)):
                pairs = (_pair(layer) for layer in formed_layers(scope))
                join_layers(scope, {pair[0]: pair for pair in pairs if pair})


def _pair(layer: nn.LayerOp) -> list[Operation]:
    if not is_pointwise(convolution_of(layer)) or len(readers := readers_of(layer.outputs[0])) != 1:
        return []
    second = convolution_of(readers[0])
    if second is None or not is_depthwise(second):
        return []
    data = readers[0].regions[0].block.args[readers[0].operands.index(layer.outputs[0])]
    return [layer, readers[0]] if readers_of(data) == [second] else []
