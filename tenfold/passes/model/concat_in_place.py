"""model-concat-in-place: layers write their parts of a concatenation where those belong."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass

from tenfold.analysis.layers import (
    Value,
    has_schedule,
    most_elements,
    readers_of,
    scopes,
    tensor_bytes,
)
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import IN_PLACE, STREAMED, STRIP
from tenfold.dialects.operator import Shaped
from tenfold.dialects.parts import Part
from tenfold.passes.model.checks import checked_model, formed_layers
from tenfold.passes.model.views import only_op, reshaped_input

_COMPUTES = (
    *(nn.ConvOp, nn.MatmulOp, nn.PoolOp, nn.ResizeOp, nn.ElementwiseOp, nn.LookupOp),
    *(nn.TransposeOp, nn.SliceOp, nn.PadOp, nn.SoftmaxOp),
    *(qnn.RequantizeOp, qnn.QuantizeOp, qnn.DequantizeOp, qnn.BinaryOp),
)
"""These end in a `te.compute`, which can store with any strides."""
_SHORTEST_RUN = 16
"""In bytes. Shorter runs are no vectors, and are best interleaved by a layer of their own."""


@dataclass(frozen=True)
class ConcatInPlacePass(ModulePass):
    """Gives `tenfold.part` to the op that ends each part of an `nn.concat`, and marks the concat
    with `tenfold.in_place`. It then takes no code, and its parts no memory of their own.

    Each part must be a layer's result of a constant shape that nothing else reads. A reshape may
    lie between the two if the part is one run of the whole.
    """

    name = "model-concat-in-place"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(checked_model(op)):
            for layer in formed_layers(scope):
                if isinstance(concat := only_op(layer), nn.ConcatOp) and (
                    parts := _parts(layer, concat)
                ):
                    concat.attributes[IN_PLACE] = UnitAttr()
                    for writer, part in parts.items():
                        part.attach(writer)


def _parts(layer: nn.LayerOp, concat: nn.ConcatOp) -> dict[Operation, Part]:
    shape = concat.result.shape
    is_free = STREAMED not in concat.attributes and STRIP not in concat.attributes
    if not is_free or not all(isinstance(size, int) and size for size in shape):
        return {}
    axis, start, parts = concat.options["axis"] % len(shape), 0, dict[Operation, Part]()
    outer = dict[Value, Value](zip(layer.body.block.args, layer.inputs, strict=True))
    for argument in concat.inputs:
        tensor, runs = outer.get(argument), math.prod(shape[:axis])
        while runs == 1 and (view := _owner(tensor)) and (source := reshaped_input(view)):
            tensor = source
        if tensor is None or (writer := _writer(tensor)) is None or writer in parts:
            return {}
        if runs > 1 and tensor_bytes(tensor) < _SHORTEST_RUN * runs:
            return {}
        extents = Shaped.of(tensor).shape if runs == 1 else shape
        strides = tuple(math.prod(extents[n + 1 :]) for n in range(len(extents)))
        parts[writer] = Part(math.prod(shape), start, strides)
        start += most_elements(tensor) // runs
    return parts


def _owner(tensor: Value | None) -> nn.LayerOp | None:
    """The layer that gives it, if it has no other use."""
    owner = tensor.owner if tensor is not None and tensor.has_one_use() else None
    return owner if isinstance(owner, nn.LayerOp) else None


def _writer(tensor: Value) -> Operation | None:
    layer: Any = _owner(tensor)
    if layer is None or has_schedule(layer):
        return None
    assert isinstance(tensor, OpResult)
    result = layer.body.block.last_op.operands[tensor.index]
    is_last = isinstance(result.owner, _COMPUTES) and len(readers_of(result)) == 1
    return result.owner if is_last and Shaped.of(tensor).shape and most_elements(tensor) else None
