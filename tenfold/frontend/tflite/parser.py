"""Reads a .tflite flatbuffer, and the flexbuffers that hold custom operators' options.

The generated accessors of the `tflite` package trust the offsets that they follow. Nothing
outside this module touches them, so whatever they raise here means a damaged file.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.frontend.models.checks import require_extra
from tenfold.frontend.tflite.file import (
    Blocks,
    FileGraph,
    FileOperator,
    FileTensor,
    Level,
    ModelFile,
    Sparsity,
    damaged,
)

_T = TypeVar("_T")

_ABSENT = -1
"""In place of the index of an optional input."""

_IDENTIFIER = b"TFL3"
_VERSION = 3
_DENSE = 0

# What the accessors of the `tflite` package hide, or are too old to know.
_BUILTIN_CODE_SLOT = 10
_EXTERNAL_BUFFER_SLOT = 24
_BLOCKWISE = 2
_BLOCKWISE_SLOTS = (4, 6, 8)
_NEWER_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}

_EMPTY_TABLE = (b"\x04\0\x04\0\x04\0\0\0", 4)
"""A table with no fields, and its position. An accessor reads its default from it."""

_BAD_OFFSET = (struct.error, ValueError, TypeError, LookupError, OverflowError, AttributeError)
_MOST_CUSTOM_OPTIONS = 256


def parse(data: bytes) -> ModelFile:
    if len(data) < 8:
        raise damaged(f"it has only {len(data)} bytes")
    if data[4:8] != _IDENTIFIER:
        raise TenfoldValueError(
            "it is corrupt or not a .tflite file (bytes 4 to 7 are not 'TFL3'); "
            "download it again, or convert the model with the LiteRT converter"
        )
    try:
        return _Parser(data).model()
    except TenfoldError:
        raise
    except _BAD_OFFSET:
        raise damaged(f"an offset points outside its {len(data):,} bytes") from None


def parse_flexbuffer(data: bytes) -> dict[str, Any]:
    """The map in a custom operator's options. A value that is a list or a map is not decoded."""

    def decoded(value: Any) -> Any:
        is_simple = value.IsNull or value.IsBool or value.IsNumeric or value.IsString
        return value.Value if is_simple else object()

    if not data:
        return {}
    flexbuffers: Any = require_extra("flatbuffers.flexbuffers", "tflite")
    try:
        entries = flexbuffers.GetRoot(data).AsMap
        if len(entries) > _MOST_CUSTOM_OPTIONS:
            raise ValueError
        return {entries.Keys[n].AsKey: decoded(entries.Values[n]) for n in range(len(entries))}
    except (*_BAD_OFFSET, AssertionError):
        raise damaged("its custom options are not a flexbuffer's map") from None


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


def _vector(values: Any) -> NDArray[Any]:
    """An absent vector is given as 0."""
    return values if isinstance(values, np.ndarray) else np.zeros(0, np.uint8)


def _pick(items: Sequence[_T], index: int, what: str) -> _T:
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index} and has {len(items)}")
    return items[index]


class _Parser:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._schema: Any = require_extra("tflite", "tflite")
        self._types = _NEWER_TYPES | _names(self._schema.TensorType)
        self._kinds = _names(self._schema.BuiltinOperator)
        self._option_tables = _names(self._schema.BuiltinOptions)
        self._later_option_tables = _names(self._schema.BuiltinOptions2)
        self._index_vectors = _names(self._schema.SparseIndexVector)
        self._budget = 2 * len(data)

    def model(self) -> ModelFile:
        root = self._schema.Model.GetRootAs(self._data, 0)
        if root.Version() != _VERSION:
            raise TenfoldValueError(
                f"it has schema version {root.Version()}, and tenfold reads version {_VERSION}; "
                "convert the model again"
            )
        if not (graphs := self._tables(root, "Subgraphs")):
            raise damaged("it has no subgraph")
        buffers = list(map(self._buffer, self._tables(root, "Buffers")))
        kinds = list(map(self._kind, self._tables(root, "OperatorCodes")))
        tensors = [self._tensors(self._tables(each, "Tensors"), buffers) for each in graphs]
        signatures = [s for s in self._tables(root, "SignatureDefs") if s.SubgraphIndex() == 0]
        return ModelFile(
            [self._graph(graph, own, kinds) for graph, own in zip(graphs, tensors, strict=True)],
            self._signature_names(signatures, "Inputs", tensors[0]),
            self._signature_names(signatures, "Outputs", tensors[0]),
            len(self._data),
        )

    def _graph(self, graph: Any, tensors: Sequence[FileTensor], kinds: Sequence[str]) -> FileGraph:
        def listed(indices: Any) -> list[FileTensor]:
            return [_pick(tensors, index, "tensor") for index in self._integers(indices)]

        operators = [
            FileOperator(
                _pick(kinds, each.OpcodeIndex(), "operator code"),
                [
                    None if index == _ABSENT else _pick(tensors, index, "tensor")
                    for index in self._integers(each.InputsAsNumpy())
                ],
                listed(each.OutputsAsNumpy()),
                listed(each.IntermediatesAsNumpy()),
                *self._options(each),
                self._bytes(each.CustomOptionsAsNumpy()),
            )
            for each in self._tables(graph, "Operators")
        ]
        return FileGraph(listed(graph.InputsAsNumpy()), listed(graph.OutputsAsNumpy()), operators)

    def _signature_names(
        self, signatures: Sequence[Any], side: str, tensors: Sequence[FileTensor]
    ) -> dict[FileTensor, list[str]]:
        names: dict[FileTensor, list[str]] = {}
        for signature in signatures:
            for entry in self._tables(signature, side):
                tensor = _pick(tensors, entry.TensorIndex(), "tensor")
                names.setdefault(tensor, []).append(self._text(entry.Name()))
        return names

    def _spend(self, size: int) -> None:
        """Offsets can share a target, so a small file could otherwise ask for endless work."""
        self._budget -= size
        if self._budget < 0:
            raise damaged(f"it lists more than its {len(self._data):,} bytes can hold")

    def _tables(self, owner: Any, field: str) -> list[Any]:
        count: int = getattr(owner, f"{field}Length")()
        table_at: Callable[[int], Any] = getattr(owner, field)
        self._spend(4 * count)
        return [table_at(position) for position in range(count)]

    def _integers(self, values: Any) -> list[int]:
        self._spend(_vector(values).nbytes)
        return _vector(values).tolist()

    def _bytes(self, values: Any) -> bytes:
        self._spend(_vector(values).nbytes)
        return _vector(values).tobytes()

    def _text(self, value: bytes | None) -> str:
        self._spend(len(value or b""))
        return (value or b"").decode(errors="backslashreplace")

    def _int32_field(self, table: Any, slot: int) -> int:
        field = table._tab.Offset(slot)
        return struct.unpack_from("<i", self._data, table._tab.Pos + field)[0] if field else 0

    def _buffer(self, buffer: Any) -> NDArray[np.uint8]:
        if buffer.Offset() > 1:  # Behind the flatbuffer, as in files of over 2 GB.
            return np.frombuffer(self._data, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer.DataAsNumpy())

    def _kind(self, code: Any) -> str:
        # Either field may be left at 0, and the package's BuiltinCode() hides a small value.
        number = max(self._int32_field(code, _BUILTIN_CODE_SLOT), code.DeprecatedBuiltinCode())
        if (kind := self._kinds.get(number, f"operator {number}")) != "CUSTOM":
            return kind
        name = self._text(code.CustomCode())[:100]
        is_distinct = name.isidentifier() and name not in self._kinds.values()
        return name if is_distinct else f"CUSTOM {name!r}"

    def _tensors(
        self, tables: Sequence[Any], buffers: Sequence[NDArray[np.uint8]]
    ) -> list[FileTensor]:
        tensors = [self._tensor(n, each, buffers) for n, each in enumerate(tables)]
        for n, table in enumerate(tables):
            given = table.Quantization()
            if given and given.DetailsType() == _BLOCKWISE and given.Details() is not None:
                details = SimpleNamespace(_tab=given.Details())
                scales, zero_points, size = (
                    self._int32_field(details, s) for s in _BLOCKWISE_SLOTS
                )
                blocks = Blocks(_pick(tensors, scales, "tensor"), zero_points != _ABSENT, size)
                tensors[n] = replace(tensors[n], blocks=blocks)
        return tensors

    def _tensor(self, index: int, tensor: Any, buffers: Sequence[NDArray[np.uint8]]) -> FileTensor:
        quantization, buffer = tensor.Quantization(), tensor.Buffer()
        return FileTensor(
            index,
            self._text(tensor.Name()),
            self._types.get(tensor.Type(), f"type {tensor.Type()}").lower(),
            _vector(tensor.ShapeAsNumpy()),
            _vector(tensor.ShapeSignatureAsNumpy()),
            _vector(quantization and quantization.ScaleAsNumpy()),
            _vector(quantization and quantization.ZeroPointAsNumpy()),
            quantization.QuantizedDimension() if quantization else 0,
            bool(quantization and quantization.DetailsType()),
            _pick(buffers, buffer, "buffer") if buffer else _vector(None),
            self._sparsity(tensor.Sparsity()),
            tensor.IsVariable(),
            bool(self._int32_field(tensor, _EXTERNAL_BUFFER_SLOT)),
        )

    def _sparsity(self, sparsity: Any) -> Sparsity | None:
        if sparsity is None:
            return None
        levels = [
            Level(each.DenseSize())
            if each.Format() == _DENSE
            else Level(
                0,
                self._indices(each.ArraySegmentsType(), each.ArraySegments()),
                self._indices(each.ArrayIndicesType(), each.ArrayIndices()),
            )
            for each in self._tables(sparsity, "DimMetadata")
        ]
        order, blocked = sparsity.TraversalOrderAsNumpy(), sparsity.BlockMapAsNumpy()
        return Sparsity(self._integers(order), self._integers(blocked), levels)

    def _indices(self, kind: int, table: Any) -> NDArray[Any]:
        vector = getattr(self._schema, self._index_vectors[kind])()
        vector.Init(table.Bytes, table.Pos)
        return _vector(vector.ValuesAsNumpy())

    def _options(self, operator: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """All the fields of its table of options, and their defaults."""
        if later := operator.BuiltinOptions2Type():
            name, table = self._later_option_tables.get(later, ""), operator.BuiltinOptions2()
        else:
            name = self._option_tables.get(operator.BuiltinOptionsType(), "")
            table = operator.BuiltinOptions()
        if table is None or (kind := getattr(self._schema, name, None)) is None:
            return {}, {}
        values = self._fields(kind, table.Bytes, table.Pos)
        start = table.Pos - struct.unpack_from("<i", self._data, table.Pos)[0]
        (length,) = struct.unpack_from("<H", self._data, start)
        known = self._slots(name)
        self._spend(max(0, length - 4 - 2 * known))
        for slot in range(known, length // 2 - 2):  # From a schema that is newer than ours.
            if table.Offset(4 + 2 * slot):
                values[f"number {slot} of {name}"] = object()
        return values, self._fields(kind, *_EMPTY_TABLE)

    def _slots(self, table: str) -> int:
        """How many fields our schema gives a table. That includes the deprecated ones."""
        counts: list[int] = []
        getattr(self._schema, f"{table}Start")(SimpleNamespace(StartObject=counts.append))
        return counts[0]

    def _fields(self, kind: type, data: bytes, position: int) -> dict[str, Any]:
        options = kind()
        options.Init(data, position)
        return {name: self._field(options, name) for name in _field_names(kind)}

    def _field(self, options: Any, name: str) -> Any:
        if vector := getattr(options, f"{name}AsNumpy", None):
            return tuple(self._integers(vector()))
        value = getattr(options, name)()
        return self._text(value) if isinstance(value, bytes) else value


@cache
def _field_names(kind: type) -> list[str]:
    helpers = ("AsNumpy", "Length", "IsNone", "HasIdentifier")
    names = (
        name for name in vars(kind) if not name.startswith(("_", "GetRootAs")) and name != "Init"
    )
    return [name for name in names if not name.endswith(helpers)]
