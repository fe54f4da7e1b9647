"""Marks where layers end among floats, which have no quantiser to say so.

A product with constant weights, or a loop, makes a layer with the element-wise nodes that finish
it. The nodes from there to the next such product make another. No rewrite crosses the end of a
layer, so these are few. Only a later node shows that a layer has ended.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from tenfold.frontend.models.builder import ModelBuilder
from tenfold.language.operation import OperatorCall
from tenfold.language.te import Tensor


class Role(Enum):
    """What a node does to the layers that it reads."""

    VIEW = auto()
    """It reshapes, transposes or pads. Its reader takes that over, so no layer ends in it."""
    STEP = auto()
    """It is element-wise, and continues a layer."""
    SELECTION = auto()
    """It picks elements. It ends a product's layer and continues any other, but starts none."""
    OTHER = auto()
    """The same, but it starts a layer if there is none to continue."""
    PRODUCT = auto()
    """It ends them all, and starts one that only steps continue."""
    QUANTISED = auto()
    """It ends them all, and starts one that a quantiser may end, even after other nodes."""


class Result(NamedTuple):
    """An output of a node, with what `ModelBuilder.layer` needs to end a layer there."""

    tensor: Tensor
    name: str
    operator: str
    source: str | None


class _Unfinished(NamedTuple):
    last: Result
    first: Tensor
    """The result of its first node, which identifies the layer."""
    role: Role
    """That of its first node."""

    @property
    def is_product(self) -> bool:
        return self.role is Role.PRODUCT


class FloatLayers:
    """Call `add` for each result of each node that is not constant, in order."""

    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._unfinished: dict[Tensor, _Unfinished] = {}

    def add(self, role: Role, operands: Sequence[Tensor], result: Result) -> None:
        """Where two products meet, as in a residual block, the last operand's layer goes on."""
        before = self._open(operands)
        products = [layer for layer in before if layer.is_product]
        if role in (Role.PRODUCT, Role.QUANTISED):
            ended = before
        elif role in (Role.SELECTION, Role.OTHER):
            ended = products
        else:
            ended = [layer for layer in products if layer.first is not products[-1].first]
        self._end(ended)
        others = (layer for layer in before if not any(layer is each for each in ended))
        before = sorted(others, key=lambda layer: not layer.is_product)
        if before:
            last = before[0].last
            if role is before[0].role is Role.OTHER:
                last = result
            elif role is not Role.VIEW:
                last = result._replace(operator=last.operator)
            self._unfinished[result.tensor] = before[0]._replace(last=last)
        elif role not in (Role.VIEW, Role.STEP, Role.SELECTION):
            self._unfinished[result.tensor] = _Unfinished(result, result.tensor, role)

    def operator(self, tensor: Tensor) -> str:
        """What a layer that ends in the tensor is named after: its product, or its last node that
        is more than a step. It is empty if the tensor is in no unfinished layer."""
        return "".join(layer.last.operator for layer in self._open([tensor]))

    def close(self, tensor: Tensor) -> None:
        """Ends no layer in this tensor. It stands for integers, which a layer would hide."""
        self._unfinished.pop(tensor, None)

    def _open(self, tensors: Sequence[Tensor]) -> list[_Unfinished]:
        layers = (self._unfinished[each] for each in tensors if each in self._unfinished)
        return [layer for layer in layers if not self._builder.is_layer(layer.last.tensor)]

    def _end(self, layers: Sequence[_Unfinished]) -> None:
        for last, *_ in layers:
            if isinstance(last.tensor.op, OperatorCall) and not self._builder.is_layer(last.tensor):
                self._builder.layer(*last)
