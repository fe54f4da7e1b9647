"""A .onnx file: its graph, its functions, and the contents of its constants."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.files import MAX_FILE_BYTES, open_input, os_errors
from tenfold.frontend.models import checks
from tenfold.frontend.onnx.graph import (
    DTYPES,
    QONNX,
    Graph,
    InvalidError,
    Node,
    check_closed,
    damaged,
    domain_named,
    read_graph,
    text,
)
from tenfold.frontend.onnx.packed import PACKED, unpacked
from tenfold.lazy import cached_property

__all__ = [
    "DTYPES",
    "QONNX",
    "InvalidError",
    "ModelFile",
    "Node",
    "damaged",
    "dtype_named",
    "parse",
]

_EXTERNAL = 1
_NAMED_LEVELS = {"BINARY": (0, 1, 1), "TERNARY": (-1, 1, 1), "BIPOLAR": (-1, 1, 2)}


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A function's body is seen as a file too, with that graph and the function's `opset`."""

    opset: int
    graph: Graph
    datatypes: Mapping[str, str]
    """The `finn_datatype` annotations, by tensor."""
    functions: Mapping[tuple[str, str, str], Any]
    """Each `FunctionProto`, by its domain, name and overload."""
    folder: Path

    @cached_property
    def is_qonnx(self) -> bool:
        return bool(self.datatypes) or any(node.domain == QONNX for node in self.graph.nodes)

    def levels(self, name: str) -> tuple[int, int, int] | None:
        """The lowest, the highest and the step, if the tensor's datatype has at most 8 bits."""
        datatype = self.datatypes.get(name, "")
        if sized := re.fullmatch(r"(U?)INT([1-8])", datatype):
            count = 1 << int(sized[2])
            return (0, count - 1, 1) if sized[1] else (-count // 2, count // 2 - 1, 1)
        return _NAMED_LEVELS.get(datatype)

    def array(self, tensor: Any) -> NDArray[Any]:
        """The contents of an initializer, or of a tensor attribute."""
        if hasattr(tensor, "indices"):
            return self._dense(tensor)
        name, onnx = text(tensor.name), checks.require_extra("onnx", "onnx")
        dtype = np.dtype(dtype_named(tensor.data_type, f"tensor {name!r}"))
        shape = tuple(tensor.dims)
        checks.checked_size(shape, name)
        if tensor.data_location == _EXTERNAL:
            data = self._external(tensor, name, math.prod(shape) * dtype.itemsize)
            return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(shape)
        try:
            return onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError):
            raise damaged(f"the data of tensor {name!r} is not of shape {list(shape)}") from None

    def unpacked(self, tensor: Any) -> NDArray[Any]:
        """The contents of an initializer whose type is in `PACKED`, as bytes."""
        name, (dtype, bits) = text(tensor.name), PACKED[tensor.data_type]
        count = math.prod(shape := checks.checked_size(tensor.dims, name))
        if tensor.data_location == _EXTERNAL:
            data = self._external(tensor, name, -(-count * bits // 8))
        else:
            data = tensor.raw_data or np.array(tensor.int32_data).astype(np.uint8).tobytes()
        return unpacked(np.frombuffer(data, np.uint8), dtype, bits, (1, count)).reshape(shape)

    def _dense(self, sparse: Any) -> NDArray[Any]:
        """Its indices are places in the flat tensor, or rows of coordinates."""
        name, values, indices = (
            text(sparse.values.name),
            *map(self.array, (sparse.values, sparse.indices)),
        )
        count = math.prod(shape := checks.checked_size(sparse.dims, name))
        if count > (most := 2**25 + 64 * values.size):
            raise TenfoldValueError(
                f"sparse tensor {name!r} has {count:,} elements, and the limit is "
                f"{most:,}; store it as a dense one"
            )
        dense = np.zeros(count, values.dtype)
        try:
            if values.size:
                coordinates, sizes = (indices.T, shape) if indices.ndim == 2 else ([indices], count)
                dense[np.ravel_multi_index(tuple(coordinates), sizes)] = values
        except (ValueError, TypeError):
            raise damaged(f"the indices of sparse tensor {name!r} do not fit it") from None
        return dense.reshape(shape)

    def _external(self, tensor: Any, name: str, size: int) -> bytes:
        entries = {text(entry.key): text(entry.value) for entry in tensor.external_data}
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
            f"{subject} has the type {given}, which is not supported; export the model with "
            "bools, integers of 8 to 64 bits and IEEE floats"
        )
    return DTYPES[code]


def standard_opset(imports: Iterable[Any]) -> int | None:
    """The version of ONNX's own operators among these `OperatorSetIdProto`."""
    return max((each.version for each in imports if not domain_named(each.domain)), default=None)


def parse(data: bytes, folder: Path, outputs: Sequence[str] = ()) -> ModelFile:
    """`outputs` name the tensors to compute, in place of the file's own outputs."""
    onnx = checks.require_extra("onnx", "onnx")
    protobuf = checks.require_extra("google.protobuf.message", "onnx")
    try:
        model = onnx.ModelProto.FromString(data)
    except (protobuf.DecodeError, UnicodeDecodeError):
        raise TenfoldValueError(
            "it is truncated, corrupt, or no ONNX model; download or export it again"
        ) from None
    opset = standard_opset(model.opset_import)
    if not model.opset_import:
        raise damaged("it is cut short, or names no operator set")
    if not model.graph.output or not all(each.name for each in model.graph.output):
        raise damaged("it has no output, or one without a name")
    _check_names(outputs, model.graph)
    check_closed(graph := read_graph(model.graph, outputs=outputs))
    datatypes = {
        text(annotation.tensor_name): text(entry.value)
        for annotation in model.graph.quantization_annotation
        for entry in annotation.quant_parameter_tensor_names
        if entry.key == "finn_datatype"
    }
    functions = {
        (domain_named(each.domain), text(each.name), text(each.overload)): each
        for each in model.functions
    }
    opset = onnx.defs.onnx_opset_version() if opset is None else opset
    return ModelFile(opset, graph, datatypes, functions, folder)


def _check_names(outputs: Sequence[str], graph: Any) -> None:
    if not outputs:
        return
    names = {text(name) for node in graph.node for name in node.output if name}
    names.update(text(each.name) for each in (*graph.input, *graph.initializer, *graph.output))
    for name in outputs:
        if not name or name not in names:
            close = difflib.get_close_matches(name, sorted(names), 1)
            way = f"did you mean {close[0]!r}?" if close else "`tenfold inspect --json` lists them"
            raise TenfoldValueError(f"it has no tensor {name!r}; {way}")
