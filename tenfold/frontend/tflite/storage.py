"""Decodes the constants of a file, which may be packed into parts of bytes, or sparse."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_size
from tenfold.frontend.models.dtypes import unpacked_bits
from tenfold.frontend.models.known import KnownTensors
from tenfold.frontend.tflite.file import FileTensor, Sparsity, checked_dtype, damaged
from tenfold.language.te import Tensor, constant

_PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}


class Constants:
    """`constants[tensor]` is the value that the file stores for it."""

    def __init__(self, file_size: int, known: KnownTensors) -> None:
        self._known = known
        self._tensors: dict[object, Tensor] = {}
        self._budget = 2**25 + 64 * file_size
        """Of elements. A few bytes can describe a huge sparse tensor."""

    def __getitem__(self, declared: FileTensor) -> Tensor:
        if declared.is_external:
            raise TenfoldValueError(
                f"the data of tensor {declared.label!r} is in another file; "
                "convert the model with its weights inside it"
            )
        checked_dtype(declared)
        checked_size(declared.shape.tolist(), declared.label)
        shape, data = tuple(declared.shape.tolist()), declared.data
        if math.prod(shape) and not data.size and declared.sparsity is None:
            raise damaged(f"tensor {declared.label!r} has no data, and nothing before computes it")
        # Tensors with equal contents share a buffer.
        key = declared if declared.sparsity else (data.ctypes.data, data.size, declared.stored_as)
        if (key, shape) not in self._tensors:
            self._spend(declared, math.prod(shape))
            array = _decoded(declared, shape)
            self._tensors[key, shape] = constant(array, f"constant_{declared.index}")
        return self._tensors[key, shape]

    def _spend(self, declared: FileTensor, elements: int) -> None:
        self._budget -= elements
        if self._budget < 0 and declared.sparsity:
            raise TenfoldValueError(
                f"sparse tensor {declared.label!r} has the shape {declared.shape.tolist()}, out of "
                "all proportion to the file; convert the model without sparsity"
            )
        self._known.raise_budget(elements if not declared.sparsity else declared.data.size)


def _decoded(tensor: FileTensor, shape: Sequence[int]) -> NDArray[Any]:
    if tensor.sparsity is None or 0 in shape:
        return _elements(tensor, math.prod(shape)).reshape(shape)
    if (places := _stored_places(tensor.sparsity, shape)) is None:
        raise damaged(f"the sparse layout of tensor {tensor.label!r} does not fit its shape")
    dense = np.zeros(shape, tensor.dtype)
    dense.reshape(-1)[places] = _elements(tensor, places.size)
    return dense


def _elements(tensor: FileTensor, count: int) -> NDArray[Any]:
    dtype, data = np.dtype(tensor.dtype), tensor.data
    bits = 16 if tensor.stored_as == "bfloat16" else _PACKED_BITS.get(tensor.stored_as)
    size = -(-count * (bits or 8 * dtype.itemsize) // 8)
    if data.size != size:
        raise damaged(f"tensor {tensor.label!r} needs {size} bytes and has {data.size}")
    if bits is None:
        return data != 0 if dtype.kind == "b" else data.view(dtype.newbyteorder("<")).astype(dtype)
    if bits == 16:
        return (data.view("<u2").astype(np.uint32) << 16).view(np.float32)
    return unpacked_bits(data, tensor.dtype, bits).reshape(-1)[:count]


def _stored_places(sparsity: Sparsity, shape: Sequence[int]) -> NDArray[np.int64] | None:
    """The row-major offset of each stored element, or `None` if the layout makes no sense."""
    if (axes := _level_axes(sparsity, shape)) is None:
        return None
    places = np.zeros(1, np.int64)
    for level, (size, stride) in zip(sparsity.levels, axes, strict=True):
        if level.segments is None or level.indices is None:
            if level.size != size:
                return None
            places = (places[:, None] + stride * np.arange(size)).reshape(-1)
            continue
        segments, indices = level.segments.astype(np.int64), level.indices.astype(np.int64)
        counts = np.diff(segments)
        if counts.size != places.size or not ((counts >= 0) & (counts <= size)).all():
            return None
        if counts.sum() != indices.size or not ((indices >= 0) & (indices < size)).all():
            return None
        places = np.repeat(places, counts) + stride * indices
    return places


def _level_axes(sparsity: Sparsity, shape: Sequence[int]) -> list[tuple[int, int]] | None:
    """The size of each level, and its stride in the dense tensor."""
    (order, blocked_axes, levels), rank = sparsity, len(shape)
    if len(levels) != rank + len(blocked_axes) or sorted(order) != list(range(len(levels))):
        return None
    axes = [(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]
    for inner, axis in enumerate(blocked_axes, rank):
        block = levels[order.index(inner)].size
        if not 0 <= axis < rank or block < 1 or axes[axis][0] % block:
            return None
        size, stride = axes[axis]
        axes[axis] = size // block, stride * block
        axes.append((block, stride))
    return [axes[axis] for axis in order]
