"""The `bnn` ops as functions from te tensors to te tensors. The first axis is the batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import bnn
from tenfold.frontend.models.windows import Window
from tenfold.language.arithmetic import Value
from tenfold.language.te import Array, Graph, Tensor
from tenfold.language.te.graph import GraphOperation
from tenfold.language.te.tensor import as_shape
from tenfold.operators.common import shape_of
from tenfold.target.fpga import layers


class _Layer(GraphOperation):
    def __init__(
        self,
        name: str,
        source: Tensor,
        make: Callable[[Value], bnn.LayerOp],
        shape: Sequence[int],
        dtype: str,
    ) -> None:
        self._source, self._make = source, make
        super().__init__(name, "", None, [(as_shape(shape, name), dtype)])

    @property
    def input_tensors(self) -> Sequence[Tensor]:
        return Array([self._source])

    def emit(self, graph: Graph) -> Sequence[Value]:
        return graph.append(self._make(graph.value(self._source)), self).results


def flatten(data: Tensor, name: str) -> Tensor:
    batch, *rest = shape_of(data)
    return _Layer(name, data, bnn.FlattenOp, (batch, math.prod(rest)), data.dtype).output(0)


def window(images: Tensor, rows: Window, columns: Window, name: str) -> Tensor:
    """Takes no notice of dilation."""
    batch, height, width, channels = shape_of(images)
    padding = (rows.before, columns.before, rows.after, columns.after)
    kernel, stride = (rows.kernel, columns.kernel), (rows.stride, columns.stride)
    sliding = layers.Window((height, width), channels, kernel, stride, padding)
    shape = (batch, *sliding.positions, sliding.columns)
    dtype = "int8" if any(padding) else images.dtype
    return _Layer(name, images, lambda x: bnn.WindowOp(x, sliding), shape, dtype).output(0)


def matvec(data: Tensor, weights: NDArray[Any], name: str) -> Tensor:
    """Bits or ternary values, times weights [rows, columns] that are -1, 0 or 1."""
    values = layers.Values.BIT if data.dtype == "bool" else layers.Values.TERNARY
    bits = 1 if weights.all() else 2

    def make(x: Value) -> bnn.LayerOp:
        return bnn.MatvecOp(x, weights.astype(np.int8), layers.Mac.DOT, values, weight_bits=bits)

    return _Layer(name, data, make, (*shape_of(data)[:-1], len(weights)), "int32").output(0)


def threshold(sums: Tensor, limits: NDArray[np.int64], name: str) -> Tensor:
    """`limits` is [channel, 1] for bits, or [channel, 2] for ternary values."""

    def make(x: Value) -> bnn.LayerOp:
        return bnn.ThresholdOp(x, limits, layers.ThresholdType.S32)

    dtype = "bool" if limits.shape[1] == 1 else "int8"
    return _Layer(name, sums, make, shape_of(sums), dtype).output(0)


def max_pool(images: Tensor, size: int, name: str) -> Tensor:
    batch, height, width, channels = shape_of(images)
    shape = (batch, height // size, width // size, channels)
    return _Layer(name, images, lambda x: bnn.MaxPoolOp(x, size), shape, images.dtype).output(0)
