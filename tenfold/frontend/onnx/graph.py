"""The graphs and nodes of a .onnx file as plain, checked Python objects."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.errors import TenfoldValueError
from tenfold.lazy import cached_property

QONNX = "qonnx"

_MOST_NESTED = 32
"""How deep graphs may lie inside each other."""

Bindings = Mapping[str, Any]
"""The `AttributeProto` of each attribute that the caller of a function gives, by name."""


class InvalidError(TenfoldValueError):
    """The graph means nothing, at least for these shapes. Other refusals are of valid graphs."""

    def __init__(self, message: str, fault: str | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        """What is wrong, if the message puts that down to a damaged file."""


def damaged(fault: str) -> InvalidError:
    return InvalidError(f"the file is damaged: {fault}; download or export it again", fault)


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    domain: str
    overload: str
    label: str
    """What messages call it: its name, or else its first output's."""
    inputs: tuple[str, ...]
    """An absent input has the empty name, as has an output that is not wanted."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    bindings: Bindings

    @property
    def kind(self) -> str:
        return f"{self.domain}.{self.operator}" if self.domain else self.operator

    @property
    def graphs(self) -> list[Graph]:
        return [each for each in self.attributes.values() if isinstance(each, Graph)]

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and what its graphs take from outside."""
        outer = (name for graph in self.graphs for name in graph.outer_names)
        return tuple(dict.fromkeys(filter(None, (*self.inputs, *outer))))


@dataclass(frozen=True)
class Declared:
    """What a graph states about a value."""

    name: str
    type_code: int = 0
    """In `TensorProto.DataType`. It is 0 for anything but a tensor of a stated type."""
    shape: tuple[int | None, ...] | None = None
    """With `None` for an open size. It is `None` itself if even the rank is open."""
    labels: tuple[str, ...] = ()
    """What it calls each axis, or ""."""

    @property
    def dtype(self) -> str | None:
        """`None` unless the type is stated and supported."""
        return DTYPES.get(self.type_code)


DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
"""By their numbers in `TensorProto.DataType`."""


@dataclass(frozen=True, eq=False)
class Graph:
    """The main graph, a graph in an attribute, or the body of a function."""

    inputs: Sequence[Declared]
    outputs: Sequence[str]
    nodes: Sequence[Node]
    """Those that the outputs need, each after the ones it reads."""
    initializers: Mapping[str, Any]
    """Each `TensorProto` or `SparseTensorProto`, which `ModelFile.array` reads."""
    declared: Mapping[str, Declared]
    outer_names: Sequence[str]
    """What it reads and does not define."""

    @cached_property
    def producers(self) -> Mapping[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    def walk(self) -> Iterator[Node]:
        """Its nodes, and those of the graphs in them."""
        for node in self.nodes:
            yield node
            for graph in node.graphs:
                yield from graph.walk()


def text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def domain_named(given: str | bytes) -> str:
    """One name for each domain that has several."""
    name = text(given)
    if name in ("onnx.brevitas", "finn.custom_op.general", "qonnx.custom_op.general"):
        return QONNX
    return "" if name == "ai.onnx" else name


def read_graph(
    proto: Any, bindings: Bindings | None = None, outputs: Sequence[str] = (), depth: int = 0
) -> Graph:
    """A `GraphProto`, up to `outputs` if there are any. `bindings` apply inside a function."""
    if depth > _MOST_NESTED:
        raise TenfoldValueError(f"it nests more than {_MOST_NESTED} graphs; flatten some of them")
    initializers = {text(each.name): each for each in proto.initializer}
    initializers |= {text(each.values.name): each for each in proto.sparse_initializer}
    inputs = [read_declared(each) for each in proto.input if text(each.name) not in initializers]
    declared = {each.name: each for each in map(read_declared, (*proto.value_info, *proto.output))}
    declared |= {each.name: each for each in inputs}
    nodes = [_read_node(each, bindings or {}, depth) for each in proto.node]
    outputs = outputs or [text(each.name) for each in proto.output]
    needed, outer = _needed(nodes, [*initializers, *(each.name for each in inputs)], outputs)
    return Graph(inputs, outputs, needed, initializers, declared, outer)


def read_body(function: Any, bindings: Bindings, wanted: Collection[int]) -> Graph:
    """A `FunctionProto`. Of its outputs it keeps those at the `wanted` places."""
    inputs = [Declared(text(name)) for name in function.input]
    outputs = [text(name) if n in wanted else "" for n, name in enumerate(function.output)]
    nodes = [_read_node(each, bindings, 0) for each in function.node]
    needed, outer = _needed(nodes, [each.name for each in inputs], outputs)
    check_closed(graph := Graph(inputs, outputs, needed, {}, {}, outer))
    return graph


def check_closed(graph: Graph) -> None:
    """Refuses a graph that reads a name which it does not define. It has no graph around it."""
    for name in graph.outer_names:
        raise damaged(f"nothing computes tensor {name!r}")


def read_declared(proto: Any) -> Declared:
    type_, shape = proto.type.tensor_type, None
    if type_.HasField("shape"):
        sizes = ((each.HasField("dim_value"), each.dim_value) for each in type_.shape.dim)
        shape = tuple(size if is_stated and size >= 0 else None for is_stated, size in sizes)
    labels = tuple(text(each.dim_param) for each in type_.shape.dim)
    return Declared(text(proto.name), type_.elem_type, shape, labels)


def _read_node(proto: Any, bindings: Bindings, depth: int) -> Node:
    given = {
        text(each.name): bindings.get(text(each.ref_attr_name)) if each.ref_attr_name else each
        for each in proto.attribute
    }
    given = {name: each for name, each in given.items() if each is not None}
    attributes = {
        name: read_graph(each.g, bindings, (), depth + 1)
        if each.type == each.GRAPH
        else read_attribute(each)
        for name, each in given.items()
    }
    inputs, outputs = tuple(map(text, proto.input)), tuple(map(text, proto.output))
    kind = text(proto.op_type), domain_named(proto.domain), text(proto.overload)
    return Node(*kind, text(proto.name) or "".join(outputs[:1]), inputs, outputs, attributes, given)


def read_attribute(given: Any) -> Any:
    """An `AttributeProto` as a Python value. A kind that no operator here has stays a proto."""
    match given.type:
        case given.FLOAT:
            return given.f
        case given.INT:
            return given.i
        case given.STRING:
            return text(given.s)
        case given.TENSOR:
            return given.t
        case given.SPARSE_TENSOR:
            return given.sparse_tensor
        case given.FLOATS:
            return tuple(given.floats)
        case given.INTS:
            return tuple(given.ints)
        case given.STRINGS:
            return tuple(map(text, given.strings))
    return given


def _needed(
    nodes: Sequence[Node], given: Sequence[str], outputs: Sequence[str]
) -> tuple[list[Node], list[str]]:
    """The nodes that the outputs need, and the names that they take from outside.

    It keeps the file's order, unless that has a reader before a writer.
    """
    writers: dict[str, Node | None] = {}
    outer: dict[str, None] = {}
    written = [(name, node) for node in nodes for name in node.outputs if name]
    for name, node in [*((name, None) for name in given), *written]:
        if name in writers:
            raise damaged(f"tensor {name!r} gets its value in two ways")
        writers[name] = node

    def sources(names: Iterable[str]) -> list[Node]:
        outer.update((name, None) for name in names if name and name not in writers)
        return [node for name in names if (node := writers.get(name))]

    def walk(roots: Sequence[Node]) -> list[Node]:
        done: dict[Node, None] = {}
        entered: set[Node] = set()
        pending = [(node, False) for node in reversed(roots)]
        while pending:
            node, expanded = pending.pop()
            if expanded:
                done[node] = None
            elif node not in entered:
                entered.add(node)
                pending.append((node, True))
                pending += [(each, False) for each in sources(node.reads)]
            elif node not in done:
                raise damaged(f"layer {node.label!r} depends on its own output")
        return list(done)

    needed = set(walk(sources(outputs)))
    return walk([node for node in nodes if node in needed]), list(outer)
