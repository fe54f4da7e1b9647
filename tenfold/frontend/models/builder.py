"""Turns an importer's tensors into a model: the module that `model_attributes` describes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray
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
from tenfold.dialects.conventions import NAME, dense_attribute
from tenfold.dialects.model_attributes import (
    ALIASES,
    LAYER,
    LEVELS,
    MATCH,
    NEXT_STATE,
    OPERATOR,
    SOURCE_TENSOR,
    SPAN,
    STATE,
    Quantization,
)
from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn.movement import reshape
from tenfold.language.operation import OperatorCall, extents, shaped
from tenfold.language.te import ConstantOp, Graph, Operation, PlaceholderOp, Tensor, placeholder

MAX_NAME_LENGTH = 1000


class Port(NamedTuple):
    """An input or an output of a model."""

    name: str
    tensor: Tensor
    quantization: Quantization | None = None
    levels: tuple[int, int, int] | None = None
    span: Span | None = None
    aliases: tuple[str, ...] = ()

    def attributes(self) -> DictionaryAttr:
        attributes = {NAME: StringAttr(self.name), **_quantized(self.quantization)}
        if self.levels is not None:
            attributes[LEVELS] = DenseArrayBase.from_list(i64, self.levels)
        if self.span is not None:
            attributes[SPAN] = DenseArrayBase.from_list(f64, self.span)
        if aliases := [name for name in self.aliases if name != self.name]:
            attributes[ALIASES] = ArrayAttr(map(StringAttr, aliases))
        return DictionaryAttr(attributes)


class _State(NamedTuple):
    port: Port
    first: NDArray[Any]
    following: Tensor


class ModelBuilder:
    """Give it the inputs, then the layers in the file's order, then call `finish` once."""

    def __init__(self, match: str | None = None) -> None:
        self._match = match
        self._inputs: list[Port] = []
        self._states: dict[Tensor, _State] = {}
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

    def state(
        self, name: str, first: NDArray[Any], quantization: Quantization | None = None
    ) -> Tensor:
        """A tensor that is carried from call to call, and is `first` in the first.

        `name` comes from `unique_name`. Unless `update` is called, it never changes.
        """
        tensor = placeholder(first.shape, first.dtype.name, name)
        self._states[tensor] = _State(Port(name, tensor, quantization), first, tensor)
        return tensor

    def update(self, state: Tensor, value: Tensor) -> None:
        """Makes `value` what `state` holds in the next call. The last update counts."""
        if shaped(value) != shaped(state):
            raise TenfoldValueError(
                f"the state {state.name!r} is {state.dtype}{list(extents(state))}, and is given "
                f"{value.dtype}{list(extents(value))}; a state must keep its type and its shape"
            )
        self._states[state] = self._states[state]._replace(following=value)

    def layer(
        self,
        tensor: Tensor,
        name: str,
        operator: str,
        source: int | str | None,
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
            **_quantized(quantization),
        }
        if source is not None:
            shown = StringAttr(source) if isinstance(source, str) else IntegerAttr(source, i64)
            self._layers[tensor][SOURCE_TENSOR] = shown
        return tensor

    def is_layer(self, tensor: Tensor) -> bool:
        return tensor in self._layers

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
        """The module. Layers and state that no output needs are left out."""
        states = self._needed_states([port.tensor for port in outputs])
        updates = [Port(f"{each.port.name}.next", each.following) for each in states]
        results: list[Tensor] = []
        for name, tensor, *_ in (*outputs, *updates):  # An op writes each to a buffer of its own.
            results.append(_copy(tensor, name) if _is_leaf(tensor) or tensor in results else tensor)
        needed = set(postorder([each.op for each in results], _sources))
        graph = Graph()
        for port in (*self._inputs, *(each.port for each in states)):
            graph.value(port.tensor)
        self._mark(graph, needed)
        values = [graph.value(each) for each in results]
        for body in graph.bodies:
            self._mark(body, set(body.operations))
        graph.block.add_op(func.ReturnOp(*values))
        function = func.FuncOp(
            function_name,
            (graph.block.arg_types, [value.type for value in values]),
            Region(graph.block),
            arg_attrs=_table(
                self._inputs, [_marked(s.port, STATE, dense_attribute(s.first)) for s in states]
            ),
            res_attrs=_table(
                outputs,
                [
                    _marked(port, NEXT_STATE, StringAttr(s.port.name))
                    for port, s in zip(updates, states, strict=True)
                ],
            ),
        )
        return ModuleOp([function], {MATCH: StringAttr(self._match)} if self._match else {})

    def _mark(self, graph: Graph, ops: set[Operation]) -> None:
        """Emits the layers among `ops` in their order, and gives all of those their attributes."""
        for tensor, attributes in (*self._layers.items(), *self._annotations.items()):
            if tensor.op in ops:
                owner = graph.value(tensor).owner
                assert isinstance(owner, ir.Operation)
                owner.attributes.update(attributes)

    def _needed_states(self, outputs: Sequence[Tensor]) -> list[_State]:
        """Those that an output depends on, in this call or a later one."""
        updates = {tensor.op: each.following.op for tensor, each in self._states.items()}
        needed: set[Operation] = set()
        pending = [tensor.op for tensor in outputs]
        while pending:
            if (op := pending.pop()) not in needed:
                needed.add(op)
                pending += [updates[op]] if op in updates else _sources(op)
        return [each for tensor, each in self._states.items() if tensor.op in needed]


def _sources(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.input_tensors]


def _marked(port: Port, key: str, value: Attribute) -> DictionaryAttr:
    return DictionaryAttr({**port.attributes().data, key: value})


def _quantized(quantization: Quantization | None) -> dict[str, Attribute]:
    return {} if quantization is None else quantization.attributes()


def _table(
    ports: Sequence[Port], more: Sequence[DictionaryAttr]
) -> ArrayAttr[DictionaryAttr] | None:
    rows = [*(port.attributes() for port in ports), *more]
    return ArrayAttr(rows) if rows else None


def _is_leaf(tensor: Tensor) -> bool:
    return isinstance(tensor.op, PlaceholderOp | ConstantOp)


def _copy(tensor: Tensor, name: str) -> Tensor:
    return reshape(tensor, tensor.shape, name)
