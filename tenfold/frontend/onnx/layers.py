"""Marks where the layers of a file end, with their names, operators and quantisation.

A layer ends at each output and at each new tensor of quantised integers, QONNX's levels included.
The passes keep the marks, and drop one whose op turns out to change nothing.
`float_layers` adds the layers among floats.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, UnitAttr, i64

from tenfold.analysis.recursion import postorder
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import AS_LEVELS, LEVELS, Quantization
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.onnx.call import TensorList
from tenfold.frontend.onnx.file import QONNX, ModelFile, Node
from tenfold.frontend.onnx.float_layers import FloatLayers, Result, Role
from tenfold.language.operation import OperatorCall
from tenfold.language.te import Operation, Tensor

_QUANTISED = ("int8", "uint8", "int16", "uint16", "int32")
_VIEWS = {nn.ReshapeOp, nn.TransposeOp}
_MOVES = {*_VIEWS, nn.SliceOp, nn.PadOp, nn.ConcatOp, nn.Pooling.MAX}
_STEPS = {*_VIEWS, nn.ElementwiseOp, nn.ThresholdOp, qnn.QuantizeOp, qnn.DequantizeOp}


@dataclass(frozen=True)
class _Facts:
    """About one tensor of the file."""

    operator: str = ""
    """The first operator since the last layer that is more than element-wise, such as Conv. The
    next layer takes its name as `tenfold.operator`."""
    quantization: Quantization | None = None
    """Of the integers that it holds, or that it stands for."""
    is_levels: bool = False
    """Whether it is bytes or bits, dequantised and no more."""
    declared: tuple[int, int, int] | None = None
    """The levels that an annotation promises for its floats."""
    is_reshaped: bool = False
    """Whether it comes from a reshape. A transpose of it then moves elements, and is a layer."""


class LayerMarker:
    """Decides which tensors are layers. Call `add_input`, then `add` for each result in order."""

    def __init__(self, file: ModelFile, builder: ModelBuilder, known: KnownTensors) -> None:
        self._file, self._builder, self._known = file, builder, known
        self._outputs, self._is_qonnx = set(file.graph.outputs), file.is_qonnx
        self._facts: dict[Tensor, _Facts] = {}
        self._names: set[str] = set()
        self._floats = FloatLayers(builder)
        self.ports: dict[str, Port] = {}
        """The inputs and the computed outputs, by their names in the file."""

    def add_input(self, source: str, port: Port) -> None:
        self.ports[source] = port._replace(levels=None)
        self._facts[port.tensor] = _Facts(quantization=port.quantization, declared=port.levels)

    def add(
        self, node: Node, operands: Mapping[str, Any], source: str | None, name: str, result: Tensor
    ) -> Tensor:
        """Marks a result of the node as the layer `name`, if it is one.

        The main graph calls it `source`, unless it is inside a function. Returns the tensor to go
        on with, which is a copy if an output needs an op of its own.
        """
        if name in self._names:  # The last node of a function has given it already.
            return result
        self._names.add(name)
        if result in self._known:
            self._facts.setdefault(result, _Facts(is_levels=node.operator == "DequantizeLinear"))
            return result
        given = [tensor for key in node.reads for tensor in _tensors(operands[key])]
        ops = self._ops_between(set(given), result)
        kinds = set(map(_kind, ops))
        varying = [each for each in given if each not in self._known]
        before = self._facts.get(varying[0], _Facts()) if varying else _Facts()
        facts = self._after(node, given, before, kinds, result)
        operator = facts.operator or node.operator
        if shuffles := before.is_reshaped and kinds == {nn.TransposeOp}:
            facts = replace(facts, operator=operator, is_reshaped=False)
        if ops and not self._is_qonnx:
            role = self._role(ops, kinds, before, result)
            self._floats.add(role, varying, Result(result, name, node.operator, source))
        if facts.is_levels:
            self._floats.close(result)
        operator = self._floats.operator(result) or operator

        # A QONNX node gives floats, so its layer is the integers inside it, or those it moves.
        levels = [op.output(0) for op in ops if op.output(0).dtype != "float32"]
        moves_levels = self._is_qonnx and facts.is_levels and kinds <= _MOVES
        is_new = (shuffles or not kinds <= _VIEWS) and not self._builder.is_layer(result)
        if source in self._outputs:
            quantization = facts.quantization if result.dtype in _QUANTISED else None
            result = self._builder.layer(result, name, operator, source, quantization)
            self.ports[source] = Port(name, result, quantization)
        elif node.domain == QONNX and levels:
            self._builder.layer(levels[0], name, operator, source, facts.quantization)
        elif is_new and (moves_levels or result.dtype in _QUANTISED):
            self._builder.layer(result, name, operator, source, facts.quantization)
            if moves_levels:
                self._builder.annotate(result, {AS_LEVELS: UnitAttr()})
        else:
            return self._noted(source, result, facts, kinds)
        return self._noted(source, result, replace(facts, operator=""), kinds)

    def _role(
        self, ops: Sequence[Operation], kinds: set[Any], before: _Facts, result: Tensor
    ) -> Role:
        if kinds <= {*_VIEWS, nn.PadOp}:
            return Role.VIEW
        if kinds <= _STEPS:
            return Role.STEP
        if kinds <= {*_VIEWS, nn.SliceOp, nn.PadOp}:
            return Role.SELECTION
        calls = (op for op in ops if isinstance(op, OperatorCall))
        weights = [op.inputs[1] for op in calls if issubclass(op.kind, nn.ProductOp)]
        if result.dtype in _QUANTISED or (weights and before.is_levels):
            return Role.QUANTISED
        is_product = nn.ControlOp in kinds or any(each in self._known for each in weights)
        return Role.PRODUCT if is_product else Role.OTHER

    def _noted(self, source: str | None, result: Tensor, facts: _Facts, kinds: set[Any]) -> Tensor:
        """Records the facts, and puts `tenfold.levels` on floats that are declared to be whole.

        A reshape or a transpose inherits that from its input without a mark, since passes look
        through it.
        """
        declared = self._file.levels(source or "") or (None if kinds <= _VIEWS else facts.declared)
        if declared and kinds and result.dtype == "float32" and not facts.is_levels:
            self._builder.annotate(result, {LEVELS: DenseArrayBase.from_list(i64, declared)})
            facts = replace(facts, declared=declared)
        self._facts[result] = facts
        return result

    def _ops_between(self, operands: set[Tensor], result: Tensor) -> list[OperatorCall]:
        """The ops from a node's operands to its result that are not constant, producers first."""

        def own(*tensors: Tensor) -> list[Any]:
            return [t.op for t in tensors if t not in operands and t not in self._known]

        return list(postorder(own(result), lambda op: own(*op.input_tensors)))

    def _after(
        self, node: Node, given: Sequence[Tensor], before: _Facts, kinds: set[Any], result: Tensor
    ) -> _Facts:
        """The facts about a result, from those about the first operand that is not constant."""
        if kinds <= _VIEWS:
            return replace(before, is_reshaped=before.is_reshaped or nn.ReshapeOp in kinds)
        all_levels = all(self._facts.get(each, _Facts()).is_levels for each in given)
        if nn.ControlOp in kinds:
            return _Facts(node.operator)
        if kinds == {nn.ConcatOp}:
            return _Facts(node.operator, before.quantization if all_levels else None, all_levels)
        if kinds <= _MOVES:
            declared = None if nn.PadOp in kinds else before.declared
            operator = before.operator or node.operator
            return replace(before, operator=operator, declared=declared, is_reshaped=False)
        last: Any = result.op
        while last.kind in _VIEWS and isinstance(last.inputs[0].op, OperatorCall):
            last = last.inputs[0].op
        decodes = last.kind is qnn.DequantizeOp and last.inputs[0].dtype != "int32"
        quantization = _quantization(last) if result.dtype != "int32" else None
        if node.operator == "Clip" and result.dtype != "float32":
            quantization = before.quantization
        # An element-wise step belongs to the operator before it. These two are operators.
        narrows = node.operator == "Cast" and "float" not in result.dtype
        has_kernel = all_levels and node.operator in ("Add", "Sub", "Mul")
        varying = sum(each not in self._known for each in given)
        continues = kinds <= _STEPS and varying == 1 and not narrows and not has_kernel
        operator = before.operator if continues else node.operator
        return _Facts(operator, quantization, decodes, None, continues and before.is_reshaped)


def _tensors(value: Tensor | TensorList | None) -> Sequence[Tensor]:
    return value.tensors if isinstance(value, TensorList) else [] if value is None else [value]


def _kind(op: Operation) -> Any:
    """The op's class, or a pool's kind. Whatever else only selects elements counts as a slice."""
    if not isinstance(op, OperatorCall):
        return nn.ControlOp
    if op.kind not in _VIEWS and op.kind.only_selects(op.options):
        return nn.SliceOp
    return op.options["kind"] if op.kind is nn.PoolOp else op.kind


def _quantization(op: OperatorCall) -> Quantization | None:
    """The one scale and zero point of a `qnn.quantize` or a `qnn.dequantize`."""
    arrays = [x for key, x in op.options.items() if key.endswith(("scale", "zero_point"))]
    if not arrays or any(each.ndim for each in arrays):
        return None
    return Quantization(*(each.item() for each in arrays))
