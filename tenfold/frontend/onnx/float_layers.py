"""Marks where the layers of a float model end, which has no quantisers to say so.

A product with constant weights makes a layer with the element-wise nodes that finish it. The nodes
from there to the next such product make another. Only a later node shows that a layer has ended.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenfold.dialects import nn
from tenfold.frontend.models.builder import ModelBuilder
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.onnx.graph import Node
from tenfold.language.operation import OperatorCall
from tenfold.language.te import Operation, Tensor

_PASSED_THROUGH = {nn.ReshapeOp, nn.TransposeOp, nn.PadOp}
"""The product that reads these takes them over, so they end no layer."""


class _Unfinished(NamedTuple):
    """A layer so far, with the arguments that `ModelBuilder.layer` needs to end it."""

    tensor: Tensor
    name: str
    operator: str
    source: str
    is_product: bool


class FloatLayers:
    """Call `add` for each result of each node that is not constant, in order."""

    def __init__(self, builder: ModelBuilder, known: KnownTensors) -> None:
        self._builder, self._known = builder, known
        self._unfinished: dict[str, _Unfinished] = {}

    def add(
        self, node: Node, ops: Sequence[Operation], source: str, name: str, result: Tensor
    ) -> None:
        """`ops` lead from the node's operands to its result, which the file calls `source`."""
        kinds = {op.kind if isinstance(op, OperatorCall) else nn.ControlOp for op in ops}
        is_step = kinds <= {nn.ElementwiseOp}
        calls = (op for op in ops if isinstance(op, OperatorCall))
        is_product = any(
            issubclass(op.kind, nn.ProductOp) and op.inputs[1] in self._known for op in calls
        )
        before = [self._unfinished[key] for key in node.reads if key in self._unfinished]
        for layer in before:
            if (is_product or (layer.is_product and not is_step)) and self._is_open(layer):
                self._builder.layer(layer.tensor, layer.name, layer.operator, layer.source)
        before = sorted(filter(self._is_open, before), key=lambda layer: not layer.is_product)
        if kinds <= _PASSED_THROUGH:
            if before:
                self._unfinished[source] = before[0]
        elif before:
            self._unfinished[source] = before[0]._replace(tensor=result, name=name, source=source)
        elif not is_step:
            self._unfinished[source] = _Unfinished(result, name, node.operator, source, is_product)

    def _is_open(self, layer: _Unfinished) -> bool:
        is_operator = isinstance(layer.tensor.op, OperatorCall)
        return is_operator and not self._builder.is_layer(layer.tensor)
