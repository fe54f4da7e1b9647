"""A .onnx file as plain, checked Python objects. Only this module sees protobuf."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.files import MAX_FILE_BYTES, open_input, os_errors
from tenfold.frontend.models import checks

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

QONNX = "qonnx"
_DOMAINS = {
    "ai.onnx": "",
    "onnx.brevitas": QONNX,
    "finn.custom_op.general": QONNX,
    "qonnx.custom_op.general": QONNX,
}
_EXTERNAL = 1
_NAMED_LEVELS = {"BINARY": (0, 1, 1), "TERNARY": (-1, 1, 1), "BIPOLAR": (-1, 1, 2)}


def damaged(cause: str) -> TenfoldValueError:
    return TenfoldValueError(f"the file is damaged: {cause}; download or export it again")


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    domain: str
    label: str
    """What messages call it: its name, or else its first output's."""
    inputs: tuple[str, ...]
    """An absent input has the empty name."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]

    @property
    def subject(self) -> str:
        """What a refusal calls it."""
        return f"layer {self.label!r} ({self.operator})"

    @property
    def kind(self) -> str:
        return f"{self.domain}.{self.operator}" if self.domain else self.operator


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class ModelFile:
    opset: int
    inputs: Sequence[Input]
    outputs: Sequence[str]
    nodes: Sequence[Node]
    """Those that the outputs need, each after the ones it reads."""
    datatypes: Mapping[str, str]
    """The `finn_datatype` annotations, by tensor."""
    initializers: Mapping[str, Any]
    folder: Path

    @property
    def is_qonnx(self) -> bool:
        return bool(self.datatypes) or any(node.domain == QONNX for node in self.nodes)

    def levels(self, name: str) -> tuple[int, int, int] | None:
        """The lowest, the highest and the step, if the tensor's datatype has at most 8 bits."""
        datatype = self.datatypes.get(name, "")
        if sized := re.fullmatch(r"(U?)INT([1-8])", datatype):
            count = 1 << int(sized[2])
            return (0, count - 1, 1) if sized[1] else (-count // 2, count // 2 - 1, 1)
        return _NAMED_LEVELS.get(datatype)

    def array(self, tensor: Any) -> NDArray[Any]:
        """The contents of an initializer, or of a tensor attribute."""
        name, onnx = _text(tensor.name), checks.require_extra("onnx", "onnx")
        dtype = np.dtype(dtype_named(tensor.data_type, f"tensor {name!r}"))
        shape = tuple(tensor.dims)
        checks.checked_shape([size or 1 for size in shape], name)
        if tensor.data_location == _EXTERNAL:
            data = self._external(tensor, name, math.prod(shape) * dtype.itemsize)
            return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(shape)
        try:
            return onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError):
            raise damaged(f"the data of tensor {name!r} is not of shape {list(shape)}") from None

    def _external(self, tensor: Any, name: str, size: int) -> bytes:
        entries = {_text(entry.key): _text(entry.value) for entry in tensor.external_data}
        location = entries.get("location", "")
        try:
            offset, length = int(entries.get("offset", 0)), int(entries.get("length", size))
            path = (self.folder / location).resolve()
        except (ValueError, OSError, RuntimeError):
            raise damaged(f"tensor {name!r} does not say where its data is") from None
        if not path.is_relative_to(self.folder.resolve()):
            raise TenfoldValueError(
                f"tensor {name!r} keeps its data in {location!r}, which is outside the model's "
                "folder; put the data itself beside the model, or save the model as one file"
            )
        with os_errors("read", path):
            if not path.is_file():
                raise TenfoldValueError(
                    f"tensor {name!r} keeps its data in {location!r}, and the model's folder has "
                    "no such file; copy it there with the model"
                )
            with open_input(path) as stream:
                if stream.read(23) == b"version https://git-lfs":
                    raise TenfoldValueError(
                        f"{location!r} is a Git LFS pointer, not the model's data; "
                        "fetch it with `git lfs pull`"
                    )
                if length != size or not 0 <= offset <= path.stat().st_size - size:
                    raise damaged(f"{location!r} does not hold the {size:,} bytes of {name!r}")
                if size > MAX_FILE_BYTES:
                    raise TenfoldValueError(
                        f"tensor {name!r} has {size:,} bytes, and the limit is "
                        f"{MAX_FILE_BYTES >> 20:,} MiB; split the layer"
                    )
                stream.seek(offset)
                return stream.read(size)


def dtype_named(code: int, subject: str) -> str:
    if code not in DTYPES:
        names = checks.require_extra("onnx", "onnx").TensorProto.DataType
        given = names.Name(code) if code in names.values() else f"number {code}"
        raise TenfoldValueError(
            f"{subject} has the type {given}, which is not supported; quantise to int8 or uint8"
        )
    return DTYPES[code]


def parse(data: bytes, folder: Path) -> ModelFile:
    onnx = checks.require_extra("onnx", "onnx")
    protobuf = checks.require_extra("google.protobuf.message", "onnx")
    try:
        model = onnx.ModelProto.FromString(data)
    except (protobuf.DecodeError, UnicodeDecodeError):
        raise TenfoldValueError(
            "it is truncated, corrupt, or no ONNX model; download or export it again"
        ) from None
    graph = model.graph
    opsets = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    if not graph.output or not opsets:
        raise damaged("it has no output" if opsets else "it is cut short, or names no operator set")
    if graph.sparse_initializer:
        raise TenfoldValueError("it has sparse tensors; export it with dense ones")
    initializers = {_text(tensor.name): tensor for tensor in graph.initializer}
    inputs = [_input(each) for each in graph.input if _text(each.name) not in initializers]
    outputs = [_text(each.name) for each in graph.output]
    datatypes = {
        _text(annotation.tensor_name): _text(entry.value)
        for annotation in graph.quantization_annotation
        for entry in annotation.quant_parameter_tensor_names
        if entry.key == "finn_datatype"
    }
    given = [*initializers, *(each.name for each in inputs)]
    nodes = _needed([_node(each) for each in graph.node], given, outputs)
    return ModelFile(max(opsets), inputs, outputs, nodes, datatypes, initializers, folder)


def _text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def _input(declared: Any) -> Input:
    name, type_ = _text(declared.name), declared.type.tensor_type
    if not type_.HasField("shape"):
        raise TenfoldValueError(
            f"input {name!r} is not a tensor of known rank; export the model with fixed sizes"
        )
    shape = tuple(each.dim_value if each.dim_value > 0 else None for each in type_.shape.dim)
    return Input(name, dtype_named(type_.elem_type, f"input {name!r}"), shape)


def _node(node: Any) -> Node:
    domain, outputs = _text(node.domain), tuple(map(_text, node.output))
    return Node(
        _text(node.op_type),
        _DOMAINS.get(domain, domain),
        _text(node.name) or "".join(outputs[:1]),
        tuple(map(_text, node.input)),
        outputs,
        {_text(each.name): _attribute(each) for each in node.attribute},
    )


@cache
def attribute_defaults(operator: str, domain: str, opset: int) -> Mapping[str, Any]:
    """From the specification, if it has the operator."""
    schemas = checks.require_extra("onnx.defs", "onnx")
    try:
        schema = schemas.get_schema(operator, min(max(opset, 0), 2**31 - 1), domain)
    except schemas.SchemaError:
        return {}
    return {name: _attribute(each.default_value) for name, each in schema.attributes.items()}


def _attribute(given: Any) -> Any:
    """The kinds that no supported operator has stay as they are."""
    match given.type:
        case given.FLOAT:
            return given.f
        case given.INT:
            return given.i
        case given.STRING:
            return _text(given.s)
        case given.TENSOR:
            return given.t
        case given.FLOATS:
            return tuple(given.floats)
        case given.INTS:
            return tuple(given.ints)
    return given


def _needed(nodes: Sequence[Node], given: Sequence[str], outputs: Sequence[str]) -> list[Node]:
    """Keeps the file's order, unless that has a reader before a writer."""
    writers: dict[str, Node | None] = {}
    written = [(name, node) for node in nodes for name in node.outputs if name]
    for name, node in [*((name, None) for name in given), *written]:
        if name in writers:
            raise damaged(f"tensor {name!r} gets its value in two ways")
        writers[name] = node

    def sources(names: Sequence[str]) -> list[Node]:
        for name in names:
            if name not in writers:
                raise damaged(f"nothing computes tensor {name!r}")
        return [node for name in names if (node := writers[name])]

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
                pending += [(each, False) for each in sources(list(filter(None, node.inputs)))]
            elif node not in done:
                raise damaged(f"layer {node.label!r} depends on its own output")
        return list(done)

    needed = set(walk(sources(outputs)))
    return walk([node for node in nodes if node in needed])
