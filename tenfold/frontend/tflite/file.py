"""A .tflite file as plain Python data. `parser.py` makes it, and checks every index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.conventions import ELEMENT_TYPES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.fields import Fields

WIDENED = {"int2": "int8", "int4": "int8", "uint4": "uint8", "bfloat16": "float32"}
"""The types that only a constant may have, and the dtype that holds each."""


class Level(NamedTuple):
    """One axis of a sparse tensor. Either all its `size` places are stored, or some `indices`."""

    size: int
    segments: NDArray[Any] | None = None
    """For each place of the levels before, where its indices start."""
    indices: NDArray[Any] | None = None


class Sparsity(NamedTuple):
    order: Sequence[int]
    """The axis of each level. Those after the tensor's own are the axes of a block."""
    blocked_axes: Sequence[int]
    levels: Sequence[Level]


class Blocks(NamedTuple):
    """The scales of a matrix that has one for each `size` elements of a row."""

    scales: FileTensor
    has_zero_points: bool
    size: int


@dataclass(frozen=True, eq=False)
class FileTensor:
    """A tensor as the file declares it. Its sizes are checked only if something uses it."""

    index: int
    name: str
    stored_as: str
    """The schema's name for its type, in lower case."""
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
    sparsity: Sparsity | None
    is_variable: bool
    is_external: bool
    """Whether its data is in another file."""
    blocks: Blocks | None = None
    """If that is its `custom_quantization`."""

    @property
    def dtype(self) -> str:
        """`stored_as`, but for a constant of a type that is widened."""
        return WIDENED.get(self.stored_as, self.stored_as) if self.data.size else self.stored_as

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


@dataclass(frozen=True, eq=False)
class FileOperator:
    kind: str
    """The schema's name, such as "CONV_2D", or a custom operator's own."""
    inputs: Sequence[FileTensor | None]
    outputs: Sequence[FileTensor]
    intermediates: Sequence[FileTensor]
    """They hold no values, only the quantisation of steps inside the operator."""
    options: Mapping[str, Any]
    """By the name of the schema's accessor."""
    defaults: Mapping[str, Any]
    custom_options: bytes

    def fields(self) -> Fields:
        return Fields("option {}", self.options, self.defaults)

    def input(self, position: int) -> FileTensor | None:
        """`None` if it is left out."""
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def subgraphs(self) -> list[int]:
        """The indices of those that it runs."""
        return [index for name, index in self.options.items() if name.endswith("SubgraphIndex")]


@dataclass(frozen=True, eq=False)
class FileGraph:
    inputs: Sequence[FileTensor]
    outputs: Sequence[FileTensor]
    operators: Sequence[FileOperator]


@dataclass(frozen=True)
class ModelFile:
    graphs: Sequence[FileGraph]
    """The first is the one that the runtimes invoke."""
    input_names: Mapping[FileTensor, Sequence[str]]
    """What the signatures call the first graph's inputs."""
    output_names: Mapping[FileTensor, Sequence[str]]
    size: int
    """In bytes."""


class DamagedFileError(TenfoldValueError):
    """The file breaks the format's rules, so no other cause is looked for."""


def damaged(detail: str) -> DamagedFileError:
    return DamagedFileError(
        f"the file is truncated or corrupt ({detail}); download or convert it again"
    )


def value_dtype(tensor: FileTensor) -> str:
    """The dtype that holds a tensor inside a model, where it may be of two more types.

    A resource handle is a number. A complex number is one word, with the real part in its low half,
    so that the operators that only move elements need not know of it.
    """
    return {"resource": "int32", "complex64": "uint64"}.get(tensor.dtype) or checked_dtype(tensor)


def checked_dtype(tensor: FileTensor) -> str:
    if tensor.dtype not in ELEMENT_TYPES:
        raise TenfoldValueError(
            f"tensor {tensor.label!r} is {tensor.dtype}, which is not supported; "
            "export the part of the model that has floats, integers and bools"
        )
    return tensor.dtype
