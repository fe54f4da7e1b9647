"""Works out, while compiling, the shape that other operators compute for a RESHAPE."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.builder import Port
from tenfold.frontend.models.fields import Fields
from tenfold.frontend.tflite.file import FileOperator, FileTensor, ModelFile, damaged
from tenfold.language.operation import extents

_MOST_SIZES = 64
_LONGEST_CHAIN = 64


def _strided_slice(options: Fields, sizes: Any, begin: Any, end: Any, stride: Any) -> Any:
    start = None if options.read("BeginMask") else begin.item()
    stop = None if options.read("EndMask") else end.item()
    return (
        sizes[start or 0] if options.read("ShrinkAxisMask") else sizes[start : stop : stride.item()]
    )


_FOLDERS: dict[str, Callable[..., Any]] = {
    "ADD": lambda _, a, b: a + b,
    "CONCATENATION": lambda options, *parts: np.concatenate(parts, options.read("Axis", 0)),
    "FLOOR_DIV": lambda _, a, b: a // b,
    "GATHER": lambda options, sizes, places: sizes.take(places, options.read("Axis", 0)),
    "MUL": lambda _, a, b: a * b,
    "PACK": lambda options, *parts: np.stack(parts, options.read("Axis", 0)),
    "REDUCE_PROD": lambda options, sizes, axes: sizes.prod(
        tuple(axes.flat), keepdims=options.read("KeepDims", False)
    ),
    "STRIDED_SLICE": _strided_slice,
    "SUB": lambda _, a, b: a - b,
}


class Sizes:
    """`ports` holds the tensors that the model has computed so far."""

    def __init__(self, file: ModelFile, ports: Mapping[FileTensor, Port]) -> None:
        self._ports = ports
        self._writers = {tensor: each for each in file.operators for tensor in each.outputs}
        self._known: dict[FileTensor, NDArray[Any] | None] = {}

    def value(self, tensor: FileTensor, depth: int = 0) -> NDArray[Any] | None:
        """`None` if it comes from shapes and constants in a way that is not known here."""
        if tensor in self._ports:
            raise TenfoldValueError(
                f"its shape depends on the values of tensor {tensor.label!r}; "
                "export the model with a constant shape there"
            )
        if tensor not in self._known:
            self._known[tensor] = None
            if tensor in self._writers and depth < _LONGEST_CHAIN:
                self._known[tensor] = self._computed(self._writers[tensor], depth + 1)
            elif tensor.dtype in ("int32", "int64") and 0 < tensor.data.size <= 8 * _MOST_SIZES:
                self._known[tensor] = tensor.array(tensor.shape.tolist()).astype(np.int64)
        return self._known[tensor]

    def _computed(self, operator: FileOperator, depth: int) -> NDArray[Any] | None:
        inputs = [each for each in operator.inputs if each]
        if operator.kind == "SHAPE":
            port = self._ports.get(inputs[0]) if inputs else None
            return port and np.array(extents(port.tensor), np.int64)
        operands = [self.value(each, depth) for each in inputs]
        if operator.kind not in _FOLDERS or any(each is None for each in operands):
            return None
        options = operator.fields()
        options.ignore("ValuesCount", "PotScaleInt16")
        try:
            with np.errstate(all="raise"):
                result = np.asarray(_FOLDERS[operator.kind](options, *operands))
        except (ArithmeticError, IndexError, TypeError, ValueError):
            return None
        if result.size > _MOST_SIZES:
            raise damaged(f"it computes a shape of {result.size} sizes")
        return None if options.unread() else result
