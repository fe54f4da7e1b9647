"""model-fuse-layers: joins the layers that the automatic scheduler may fuse."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Use
from xdsl.passes import ModulePass

from tenfold.analysis.layers import Scope, is_large, is_stage, is_tunable, readers_of, scopes
from tenfold.dialects import nn, qnn, sched
from tenfold.passes.model.checks import checked_model, formed_layers
from tenfold.passes.model.grouping import Group, merge_tied, unwrap, wrap_in_layers
from tenfold.passes.model.views import reshaped_input


@dataclass(frozen=True)
class FuseLayersPass(ModulePass):
    """Moves a layer into the layers that read it, unless it is a product with a large result.

    The scheduler can then inline it, or compute it strip by strip, and a chain of binarised layers
    keeps its values packed. A layer stays out if it or a reader has a schedule, or if a quantised
    product reads it, as that stages its own input. A reshape stays alone, to become a view,
    unless it lies between two layers that can be joined.
    """

    name = "model-fuse-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(checked_model(op)):
            _fuse(scope)


def _fuse(scope: Scope) -> None:
    layers, steps = formed_layers(scope), list(filter(is_stage, scope.body.ops))
    if not (joins := _joins(layers)):
        return
    runs = merge_tied([[step] for step in _sunk(steps, joins)], joins.values())
    stages: dict[Operation, Group] = {layer: unwrap(layer) for layer in layers}
    wrap_in_layers(scope, [[op for step in run for op in stages.get(step, [step])] for run in runs])


def _joins(layers: list[nn.LayerOp]) -> dict[Operation, list[Operation]]:
    """For each layer that can join its readers: itself, and then those readers."""
    guests = {
        layer
        for layer in layers
        if not _is_scheduled(layer) and not _is_large_product(layer)
        if all(_can_inline(use) for value in layer.outputs for use in value.uses)
    }
    reshapes = ((layer, source) for layer in layers if (source := reshaped_input(layer)))
    views = {layer for layer, source in reshapes if not {layer, source.owner} <= guests}
    joins = ([layer, *(op for v in layer.outputs for op in readers_of(v))] for layer in layers)
    return {each[0]: each for each in joins if each[0] in guests and views.isdisjoint(each)}


def _is_scheduled(layer: nn.LayerOp) -> bool:
    return any(isinstance(op, sched.Primitive) for op in layer.body.ops)


def _is_large_product(layer: nn.LayerOp) -> bool:
    """Its result is best stored as it is: fused, a wider tensor after it may be stored instead."""
    return is_tunable(list(layer.body.ops)) and any(map(is_large, layer.outputs))


def _can_inline(use: Use) -> bool:
    """Whether the scheduler is free to fuse a producer into the ops that read this operand."""
    if not isinstance(reader := use.operation, nn.LayerOp) or _is_scheduled(reader):
        return False
    inside = readers_of(reader.body.block.args[use.index])
    return not any(isinstance(op, qnn.ProductOp) for op in inside)


def _sunk(layers: list[Operation], joins: dict[Operation, list[Operation]]) -> list[Operation]:
    """The layers in an order in which each that joins its readers runs just before the first."""
    places: dict[Operation, tuple[int, int]] = {}
    for position, layer in reversed(list(enumerate(layers))):
        first = min((places[reader][0] for reader in joins.get(layer, [])[1:]), default=position)
        places[layer] = first, position
    return sorted(layers, key=places.__getitem__)
