"""Turns an importer's tensors into a model: the module that `model_attributes` describes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl import ir
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
    i64,
)
from xdsl.ir import Attribute, Region

from tenfold.analysis.recursion import postorder
from tenfold.analysis.spans import Span, hull
from tenfold.dialects.conventions import NAME
from tenfold.dialects.model_attributes import (
    LAYER,
    LEVELS,
    MATCH,
    OPERATOR,
    SOURCE_TENSOR,
    SPAN,
    Quantization,
)
from tenfold.frontend.nn.movement import reshape
from tenfold.language.operation import OperatorCall
from tenfold.language.te import ConstantOp, Graph, PlaceholderOp, Tensor, placeholder

MAX_NAME_LENGTH = 1000


class Port(NamedTuple):
    """An input or an output of a model."""

    name: str
    tensor: Tensor
    quantization: Quantization | None = None
    levels: tuple[int, int, int] | None = None
    span: Span | None = None

    def attributes(self) -> DictionaryAttr:
        attributes = {NAME: StringAttr(self.name), **_quantized(self.quantization)}
        if self.levels is not None:
            attributes[LEVELS] = DenseArrayBase.from_list(i64, self.levels)
        if self.span is not None:
            attributes[SPAN] = DenseArrayBase.from_list(f64, self.span)
        return DictionaryAttr(attributes)


class ModelBuilder:
    """Give it the inputs, then the layers in the file's order, then call `finish` once."""

    def __init__(self, match: str | None = None) -> None:
        self._match = match
        self._inputs: list[Port] = []
        self._layers: dict[Tensor, dict[str, Attribute]] = {}
        self._annotations: dict[Tensor, dict[str, Attribute]] = {}
        self._names: set[str] = set()

    def unique_name(self, wanted: str, fallback: str) -> str:
        """Reserves `wanted`, or `fallback` if that is unusable, numbered if it is taken."""
        usable = wanted.strip() and len(wanted) <= MAX_NAME_LENGTH and wanted.isprintable()
        name = stem = wanted if usable else fallback
        number = len(self._names)
        while name in self._names:
            name, number = f"{stem}_{number}", number + 1
        self._names.add(name)
        return name

    def input(
        self,
        name: str,
        shape: Sequence[int],
        dtype: str,
        quantization: Quantization | None = None,
        levels: tuple[int, int, int] | None = None,
    ) -> Tensor:
        """The next argument of the model. `name` comes from `unique_name`."""
        tensor = placeholder(shape, dtype, name)
        self.add_input(Port(name, tensor, quantization, levels))
        return tensor

    def add_input(self, port: Port) -> None:
        """The same, for a placeholder that exists already."""
        self._inputs.append(port)

    def layer(
        self,
        tensor: Tensor,
        name: str,
        operator: str,
        source: int | str,
        quantization: Quantization | None = None,
    ) -> Tensor:
        """Marks `tensor` as the output of a layer. `name` comes from `unique_name`.

        Go on with the returned tensor: it is a copy where the operator had nothing to do, since
        each layer needs an op of its own.
        """
        if tensor in self._layers or _is_leaf(tensor) or tensor.op.num_outputs > 1:
            tensor = _copy(tensor, name)
        self._layers[tensor] = {
            LAYER: StringAttr(name),
            OPERATOR: StringAttr(operator),
            SOURCE_TENSOR: (
                StringAttr(source) if isinstance(source, str) else IntegerAttr(source, i64)
            ),
            **_quantized(quantization),
        }
        return tensor

    def annotate(self, tensor: Tensor, attributes: Mapping[str, Attribute]) -> None:
        """Puts these attributes on the op that computes `tensor`."""
        self._annotations.setdefault(tensor, {}).update(attributes)

    def expect(self, tensor: Tensor, span: Span | None) -> None:
        """Notes the range of a quantiser that reads `tensor`, if that is a float input as it is or
        with its elements moved. A `qnn.quantize` needs no note, since it shows its own range."""
        while isinstance(op := tensor.op, OperatorCall) and op.kind.only_selects(op.options):
            tensor = op.inputs[0]
        self._inputs = [
            port._replace(span=hull([port.span, span])) if port.tensor is tensor else port
            for port in self._inputs
        ]

    def finish(self, outputs: Sequence[Port], function_name: str = "main") -> ModuleOp:
        """The module. Layers that no output needs are left out."""
        results: list[Tensor] = []
        for name, tensor, *_ in outputs:  # Each result is a buffer of its own, that an op writes.
            results.append(_copy(tensor, name) if _is_leaf(tensor) or tensor in results else tensor)
        needed = set(
            postorder([each.op for each in results], lambda op: (t.op for t in op.input_tensors))
        )
        graph = Graph()
        for port in self._inputs:
            graph.value(port.tensor)
        for tensor, attributes in (*self._layers.items(), *self._annotations.items()):
            if tensor.op in needed:
                owner = graph.value(tensor).owner
                assert isinstance(owner, ir.Operation)
                owner.attributes.update(attributes)
        values = [graph.value(each) for each in results]
        graph.block.add_op(func.ReturnOp(*values))
        function = func.FuncOp(
            function_name,
            (graph.block.arg_types, [value.type for value in values]),
            Region(graph.block),
            arg_attrs=_table(self._inputs),
            res_attrs=_table(outputs),
        )
        return ModuleOp([function], {MATCH: StringAttr(self._match)} if self._match else {})


def _quantized(quantization: Quantization | None) -> dict[str, Attribute]:
    return {} if quantization is None else quantization.attributes()


def _table(ports: Sequence[Port]) -> ArrayAttr[DictionaryAttr] | None:
    return ArrayAttr(port.attributes() for port in ports) if ports else None


def _is_leaf(tensor: Tensor) -> bool:
    return isinstance(tensor.op, PlaceholderOp | ConstantOp)


def _copy(tensor: Tensor, name: str) -> Tensor:
    return reshape(tensor, tensor.shape, name)
