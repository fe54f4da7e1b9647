"""model-fuse-layers: joins the layers that the automatic scheduler may fuse."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tenfold.analysis.layers import is_tunable, model_function, readers_of
from tenfold.dialects import nn, qnn, sched
from tenfold.passes.model.grouping import Group, merge_tied, unwrap, wrap_in_layers
from tenfold.passes.model.views import reshaped_input


@dataclass(frozen=True)
class FuseLayersPass(ModulePass):
    """Moves a layer that sums no products into the layers that read it.

    The scheduler can then inline it, or compute it strip by strip, and a chain of binarised layers
    keeps its values packed. Nothing joins a layer that has a schedule, or a quantised product,
    which stages its own input. A reshape stays alone, to become a view, unless it lies between two
    layers that can be joined.
    """

    name = "model-fuse-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = model_function(op)
        layers = [each for each in function.body.ops if isinstance(each, nn.LayerOp)]
        joins = _joins(layers)
        if not joins:
            return
        runs = merge_tied([[layer] for layer in _sunk(layers, joins)], joins.values())
        stages: dict[Operation, Group] = {layer: unwrap(layer) for layer in layers}
        wrap_in_layers(function, [[op for layer in run for op in stages[layer]] for run in runs])


def _joins(layers: list[nn.LayerOp]) -> dict[Operation, list[Operation]]:
    """For each layer that can join its readers: itself, and then those readers."""
    closed = sched.Primitive | qnn.ProductOp
    hosts = {each for each in layers if not any(isinstance(op, closed) for op in each.body.ops)}

    def readers(layer: nn.LayerOp) -> set[Operation]:
        return {reader for value in layer.outputs for reader in readers_of(value)}

    def guests() -> list[nn.LayerOp]:
        movable = (each for each in layers if each in hosts and not is_tunable([*each.body.ops]))
        return [each for each in movable if readers(each) <= hosts]

    joining = set(guests())
    for layer in layers:
        if (source := reshaped_input(layer)) and not {layer, source.owner} <= joining:
            hosts.discard(layer)
    return {layer: [layer, *readers(layer)] for layer in guests()}


def _sunk(layers: list[nn.LayerOp], joins: dict[Operation, list[Operation]]) -> list[Operation]:
    """The layers in an order in which each that joins its readers runs just before the first."""
    places: dict[Operation, tuple[int, int]] = {}
    for position, layer in reversed(list(enumerate(layers))):
        first = min((places[reader][0] for reader in joins.get(layer, [])[1:]), default=position)
        places[layer] = first, position
    return sorted(layers, key=places.__getitem__)
