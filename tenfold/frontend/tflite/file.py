"""A .tflite flatbuffer as plain Python data, in which every index and size has been checked.

The generated accessors of the `tflite` package trust the offsets that they follow. Nothing
outside this module touches them, so whatever they raise here means a damaged file.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.conventions import ELEMENT_TYPES
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.frontend.models.checks import require_extra
from tenfold.frontend.models.fields import Fields

_T = TypeVar("_T")

ABSENT = -1
"""In place of the index of an optional input."""

_IDENTIFIER = b"TFL3"
_VERSION = 3
_BUILTIN_CODE_SLOT = 10

_EMPTY_TABLE = (b"\x04\0\x04\0\x04\0\0\0", 4)
"""A table with no fields, and its position. An accessor reads its default from it."""


@dataclass(frozen=True, eq=False)
class FileTensor:
    """A tensor as the file declares it. Its sizes are checked only if something uses it."""

    index: int
    name: str
    dtype: str
    shape: NDArray[Any]
    signature: NDArray[Any]
    """The shape with -1 for each open size, or empty."""
    scales: NDArray[Any]
    zero_points: NDArray[Any]
    quantized_axis: int
    custom_quantization: bool
    """Whether another scheme takes the place of the scales and zero points."""
    data: NDArray[np.uint8]
    """Empty unless the tensor is a constant."""
    sparse: bool

    @property
    def label(self) -> str:
        """For messages."""
        return self.name[:200] or f"tensor_{self.index}"

    @property
    def open_axes(self) -> list[int]:
        return np.flatnonzero(self.signature[: len(self.shape)] < 0).tolist()

    @property
    def sizes(self) -> list[int | None]:
        """The shape, with `None` for each open size: `shape` has only a placeholder there."""
        sizes: list[int | None] = self.shape.tolist()
        for axis in self.open_axes:
            sizes[axis] = None
        return sizes

    def array(self, shape: Sequence[int]) -> NDArray[Any]:
        """The value of a constant, given its checked shape."""
        dtype = np.dtype(self.dtype)
        if self.sparse:
            raise TenfoldValueError(
                f"tensor {self.label!r} is stored sparsely; convert the model without sparsity"
            )
        size = math.prod(shape) * dtype.itemsize
        if self.data.size != size or min(shape, default=0) < 0:
            raise damaged(f"tensor {self.label!r} needs {size} bytes and has {self.data.size}")
        return self.data.view(dtype.newbyteorder("<")).astype(dtype).reshape(shape)


@dataclass(frozen=True, eq=False)
class FileOperator:
    kind: str
    """The schema's name, such as "CONV_2D"."""
    inputs: Sequence[FileTensor | None]
    outputs: Sequence[FileTensor]
    options: Mapping[str, Any]
    """By the name of the schema's accessor."""
    defaults: Mapping[str, Any]

    def fields(self) -> Fields:
        return Fields("option {}", self.options, self.defaults)


@dataclass(frozen=True)
class ModelFile:
    """The first subgraph, which is the one that the runtimes invoke."""

    inputs: Sequence[FileTensor]
    outputs: Sequence[FileTensor]
    operators: Sequence[FileOperator]


def damaged(detail: str) -> TenfoldValueError:
    return TenfoldValueError(
        f"the file is truncated or corrupt ({detail}); download or convert it again"
    )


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
    except (struct.error, ValueError, TypeError, IndexError, OverflowError):
        raise damaged(f"an offset points outside its {len(data):,} bytes") from None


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
        self._types = _names(self._schema.TensorType)
        self._kinds = _names(self._schema.BuiltinOperator)
        self._option_tables = _names(self._schema.BuiltinOptions)
        self._budget = 2 * len(data)

    def model(self) -> ModelFile:
        root = self._schema.Model.GetRootAs(self._data, 0)
        if root.Version() != _VERSION:
            raise TenfoldValueError(
                f"it has schema version {root.Version()}, and tenfold reads version {_VERSION}; "
                "convert the model again"
            )
        if not root.SubgraphsLength():
            raise damaged("it has no subgraph")
        graph = root.Subgraphs(0)
        buffers = [self._buffer(each) for each in self._tables(root.Buffers, root.BuffersLength())]
        codes = self._tables(root.OperatorCodes, root.OperatorCodesLength())
        kinds = [self._kind(each) for each in codes]
        tensors = [
            self._tensor(index, each, buffers)
            for index, each in enumerate(self._tables(graph.Tensors, graph.TensorsLength()))
        ]

        def listed(indices: Any) -> list[FileTensor]:
            return [_pick(tensors, index, "tensor") for index in self._integers(indices)]

        operators = [
            FileOperator(
                _pick(kinds, each.OpcodeIndex(), "operator code"),
                [
                    None if index == ABSENT else _pick(tensors, index, "tensor")
                    for index in self._integers(each.InputsAsNumpy())
                ],
                listed(each.OutputsAsNumpy()),
                *self._options(each),
            )
            for each in self._tables(graph.Operators, graph.OperatorsLength())
        ]
        return ModelFile(listed(graph.InputsAsNumpy()), listed(graph.OutputsAsNumpy()), operators)

    def _spend(self, size: int) -> None:
        """Offsets can share a target, so a small file could otherwise ask for endless work."""
        self._budget -= size
        if self._budget < 0:
            raise damaged(f"it lists more than its {len(self._data):,} bytes can hold")

    def _tables(self, table_at: Callable[[int], Any], count: int) -> list[Any]:
        self._spend(4 * count)
        return [table_at(position) for position in range(count)]

    def _integers(self, values: Any) -> list[int]:
        self._spend(_vector(values).nbytes)
        return _vector(values).tolist()

    def _text(self, value: bytes | None) -> str:
        self._spend(len(value or b""))
        return (value or b"").decode(errors="backslashreplace")

    def _buffer(self, buffer: Any) -> NDArray[np.uint8]:
        if buffer.Offset() > 1:  # Behind the flatbuffer, as in files of over 2 GB.
            return np.frombuffer(self._data, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer.DataAsNumpy())

    def _kind(self, code: Any) -> str:
        # Either field may be left at 0, and the package's BuiltinCode() hides a small value.
        field = code._tab.Offset(_BUILTIN_CODE_SLOT)
        newer = struct.unpack_from("<i", self._data, code._tab.Pos + field)[0] if field else 0
        number = max(newer, code.DeprecatedBuiltinCode())
        kind = self._kinds.get(number, f"operator {number}")
        return f"CUSTOM {self._text(code.CustomCode())[:100]!r}" if kind == "CUSTOM" else kind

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
            tensor.Sparsity() is not None,
        )

    def _options(self, operator: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """All the fields of its table of options, and their defaults."""
        name = self._option_tables.get(operator.BuiltinOptionsType(), "")
        table, kind = operator.BuiltinOptions(), getattr(self._schema, name, None)
        if table is None or kind is None:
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
        return {
            name: tuple(self._integers(vector()))
            if (vector := getattr(options, f"{name}AsNumpy", None))
            else getattr(options, name)()
            for name in _field_names(kind)
        }


@cache
def _field_names(kind: type) -> list[str]:
    helpers = ("AsNumpy", "Length", "IsNone", "HasIdentifier")
    names = (name for name in vars(kind) if not name.startswith(("_", "GetRootAs", "Init")))
    return [name for name in names if not name.endswith(helpers)]


def checked_dtype(tensor: FileTensor) -> str:
    if tensor.dtype not in ELEMENT_TYPES:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is {tensor.dtype}, which is not supported; "
            "quantise the model to int8"
        )
    return tensor.dtype
