"""model-fuse-layers: joins the layers that the automatic scheduler may fuse."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Use
from xdsl.passes import ModulePass

from tenfold.analysis.layers import (
    has_schedule,
    is_large,
    is_stage,
    is_tunable,
    readers_of,
    scopes,
    tensor_bytes,
)
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import STREAMED
from tenfold.passes.model.checks import checked_model, formed_layers
from tenfold.passes.model.grouping import join_layers
from tenfold.passes.model.views import joined_in_place, reshaped_input


@dataclass(frozen=True)
class FuseLayersPass(ModulePass):
    """Moves a layer into the layers that read it, unless it is a product with a large result,
    or one that would keep a larger input alive by waiting for them.

    The scheduler can then inline it, or compute it strip by strip, and a chain of binarised layers
    keeps its values packed. A layer stays out if it or a reader has a schedule, or if a quantised
    product reads it, as that stages its own input. A slice and a layer with `tenfold.streamed` join
    even those. A reshape stays alone, to become a view, unless it lies between two layers that can
    be joined.
    """

    name = "model-fuse-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(checked_model(op)):
            join_layers(scope, _joins(formed_layers(scope)))


def _joins(layers: list[nn.LayerOp]) -> dict[Operation, list[Operation]]:
    """For each layer that can join its readers: itself, and then those readers."""
    guests = {
        layer
        for layer in layers
        if not has_schedule(layer) and (_is_streamed(layer) or not _is_large_product(layer))
        if _is_streamed(layer) or not _frees_memory(layer)
        if all(_can_join(layer, use) for value in layer.outputs for use in value.uses)
    }
    reshapes = ((layer, source) for layer in layers if (source := reshaped_input(layer)))
    views = {layer for layer, source in reshapes if not {layer, source.owner} <= guests}
    for concat in filter(joined_in_place, layers):
        views.add(concat)
        writers = (part.owner for part in concat.inputs if isinstance(part.owner, nn.LayerOp))
        for part in (*concat.inputs, *(each for layer in writers for each in layer.inputs)):
            while isinstance(part.owner, nn.LayerOp) and (source := reshaped_input(part.owner)):
                views.add(part.owner)
                part = source
    joins = ([layer, *(op for v in layer.outputs for op in readers_of(v))] for layer in layers)
    return {each[0]: each for each in joins if each[0] in guests and views.isdisjoint(each)}


def _is_large_product(layer: nn.LayerOp) -> bool:
    """Its result is best stored as it is: fused, a wider tensor after it may be stored instead."""
    return is_tunable(list(layer.body.ops)) and any(map(is_large, layer.outputs))


def _frees_memory(layer: nn.LayerOp) -> bool:
    """Whether it is a product that should not wait for a later reader, as its input is large."""
    inputs = sum(tensor_bytes(each) for each in layer.inputs if isinstance(each.owner, Operation))
    waits = all(layer.next_op not in readers_of(each) for each in layer.outputs)
    shrinks = inputs > 2 * sum(map(tensor_bytes, layer.outputs))
    return waits and shrinks and is_tunable(list(layer.body.ops))


def _is_streamed(layer: nn.LayerOp) -> bool:
    return any(STREAMED in op.attributes for op in layer.body.ops)


def _can_join(layer: nn.LayerOp, use: Use) -> bool:
    """Whether the scheduler is free to fuse the layer into the ops that read this operand."""
    if not isinstance(reader := use.operation, nn.LayerOp) or has_schedule(reader):
        return False
    inside = readers_of(reader.body.block.args[use.index])
    is_slice = all(isinstance(op, nn.SliceOp) for op in layer.body.ops if is_stage(op))
    return (
        is_slice or _is_streamed(layer) or not any(isinstance(op, qnn.ProductOp) for op in inside)
    )
