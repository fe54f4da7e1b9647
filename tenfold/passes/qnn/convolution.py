"""`qnn.dense` and `qnn.conv2d` in one form, for the kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.index import IndexExpr, IndexLike, as_index
from tenfold.dialects import qnn
from tenfold.dialects.qnn.products import by_letter
from tenfold.language.arithmetic import Value
from tenfold.language.te.instructions import value_type
from tenfold.operators.quantised.computes import Formula, Replacement, known_value
from tenfold.target.isa import Dot

Weights = NDArray[np.signedinteger[Any]]


def fits(values: Weights, dtype: str) -> bool:
    return np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max


class Window(NamedTuple):
    """How a kernel slides along the rows, or along the columns."""

    size: IndexExpr
    outputs: IndexExpr
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: Any = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def reach(self, outputs: Any) -> Any:
        """The padded positions that so many outputs read."""
        return (outputs - 1) * self.stride + self.span

    def margins(self, position: IndexExpr, extent: IndexLike, unit: int = 1) -> list[IndexExpr]:
        """Not negative where a padded position, one of `extent` in all, lies in the data."""
        end = (self.size + self.before) * unit
        overhang = (as_index(extent) - end).value
        lower = [position - self.before * unit] if self.before != 0 else []
        return lower + ([end - 1 - position] if overhang is None or overhang > 0 else [])


@dataclass(frozen=True)
class Convolution:
    """A product as a convolution. The pixels of `qnn.dense` are the indices before its last."""

    op: qnn.ProductOp
    batch: IndexExpr
    rows: Window
    columns: Window
    groups: int
    inputs: int
    """The channels that each group reads."""
    outputs: int
    """And those that it writes."""
    channel_axis: int
    kernel_layout: str
    pixel_axes: Sequence[int | None] | None
    """The axes that are the image, the row and the column, or `None` if there are too many."""
    is_in_place: bool = False
    """Whether the kernel reads the data where it lies, and not from a staged copy."""

    @staticmethod
    def of(replacement: Replacement, op: qnn.ProductOp) -> Convolution:
        options, one = op.options, as_index(1)
        data, weights = (qnn.Shaped.of(tensor).shape for tensor in op.inputs[:2])
        is_dense = isinstance(op, qnn.DenseOp)
        axis = len(data) - 1 if is_dense else options["data_layout"].index("C")
        layout, groups = ("OI", 1) if is_dense else (options["kernel_layout"], options["groups"])
        kernel = by_letter(layout, weights)
        pixels = [extent for n, (_, extent) in enumerate(replacement.axes) if n != axis]
        channels = (groups, kernel["I"], kernel["O"] // groups, axis, layout)
        if is_dense:
            places = _places(pixels)
            batch, *sizes = (one if n is None else pixels[n] for n in places or [None] * 3)
            rows, columns = (Window(size, size) for size in sizes)
            return Convolution(op, batch, rows, columns, *channels, places)
        image = by_letter(options["data_layout"], data)
        rows, columns = (
            Window(
                as_index(image[letter]),
                pixels[1 + n],
                kernel[letter],
                *(options[key][n] for key in ("strides", "dilation", "padding")),
            )
            for n, letter in enumerate("HW")
        )
        images, down, across = (n for n in range(4) if n != axis)
        if columns.size == 1 == columns.outputs and columns.taps == 1 and not columns.before:
            # A tile runs along a row, so an image of one column is taken as one row.
            channels = (*channels[:-1], layout.translate(str.maketrans("HW", "WH")))
            return Convolution(
                op, pixels[0], Window(one, one), rows, *channels, [images, None, down]
            )
        return Convolution(op, pixels[0], rows, columns, *channels, [images, down, across])

    @property
    def channels(self) -> int:
        return self.groups * self.outputs

    @property
    def runs(self) -> tuple[int, int]:
        """Into how many runs of adjacent factors a row of the kernel falls, and their length."""
        count = self.columns.taps if self.columns.dilation > 1 or self.is_in_place else 1
        return count, self.columns.taps // count * self.inputs

    def for_instruction(self, dot: Dot) -> Convolution:
        """Reads its data in place if that has no border, and is whole words of the right type."""
        is_last = self.channel_axis == len(self.op.result.shape) - 1
        windows = self.rows, self.columns
        is_bare = not any(w.margins(w.size, w.reach(w.outputs)) for w in windows)
        is_words = self.data_dtype == dot.data and self.inputs % dot.depth == 0
        is_known = known_value(self.op.inputs[1]) is not None
        return replace(self, is_in_place=is_last and is_bare and is_words and is_known)

    @property
    def zero_point(self) -> int:
        return int(self.op.options["input_zero_point"])

    @property
    def data_dtype(self) -> str:
        return qnn.Shaped.of(self.op.inputs[0]).dtype

    @property
    def kernel_zero_points(self) -> NDArray[np.int64]:
        values = self.op.options["kernel_zero_point"].astype(np.int64)
        return np.broadcast_to(values, (self.channels,))

    def known_weights(self) -> Weights | None:
        """As OHWI, less their zero points. They take 16 bits each if that is sure to hold them."""
        if (weights := known_value(self.op.inputs[1])) is None:
            return None
        order = [self.kernel_layout.index(c) for c in "OHWI" if c in self.kernel_layout]
        shape = (self.channels, self.rows.taps, self.columns.taps, self.inputs)
        zeros = self.kernel_zero_points.reshape(-1, 1, 1, 1)
        if weights.itemsize == 1 and np.abs(zeros).max() < 2**14:
            zeros = zeros.astype(np.int16)
        return weights.transpose(order).reshape(shape) - zeros

    def reach(self) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
        """The least and the greatest sum of each channel without its bias, if weights are known."""
        if (weights := self.known_weights()) is None:
            return None
        info, rows = np.iinfo(self.data_dtype), weights.reshape(self.channels, -1)
        low, high = min(info.min - self.zero_point, 0), max(info.max - self.zero_point, 0)
        gains, losses = (part.sum(1, np.int64) for part in (rows.clip(min=0), rows.clip(max=0)))
        return low * gains + high * losses, high * gains + low * losses

    def weight_range(self, weights: Weights | None) -> Weights:
        """An array that has the extremes of `known_weights`, or of any that may be passed."""
        limits = np.iinfo(qnn.Shaped.of(self.op.inputs[1]).dtype)
        ends = np.array([[limits.min], [limits.max]])
        return ends - self.kernel_zero_points if weights is None else weights

    def place(self, point: Sequence[IndexExpr]) -> list[IndexExpr]:
        """The image, row, column and channel of an element of the result."""
        axes = (*(self.pixel_axes or [None] * 3), self.channel_axis)
        return [as_index(0) if axis is None else point[axis] for axis in axes]

    def data_index(self, *place: IndexExpr) -> list[IndexExpr]:
        """Of an image, a padded row, a padded column and a channel."""
        image, row, column, channel = place
        indices = (image, row - self.rows.before, column - self.columns.before, channel)
        found = dict(zip((*(self.pixel_axes or ()), self.channel_axis), indices, strict=True))
        return [found.get(axis, as_index(0)) for axis in range(len(self.op.result.shape))]

    def weight(self, f: Formula, dtype: str, *place: IndexExpr) -> Value:
        """The weight at an output channel, a row, a column and an input, less its zero point."""
        index, type_ = by_letter("OHWI", place), value_type(dtype)
        value = f.read_as(self.op.inputs[1], (index[c] for c in self.kernel_layout), type_)
        zeros = self.kernel_zero_points
        if len(distinct := np.unique(zeros)) < 2:
            return f.minus(value, int(distinct.sum()))
        table = f.replacement.constant("kernel_zero_point", zeros.astype(dtype))
        return f.minus(value, f.read(table, place[:1]))


def _places(extents: Sequence[IndexExpr]) -> list[int | None] | None:
    """Which of a dense layer's leading axes serve as the image, the row and the column."""
    long: list[int | None] = [n for n, extent in enumerate(extents) if extent != 1]
    if len(long) == 2 and any(extent.value is None for extent in extents):
        long.insert(1, None)  # Rows are counted while compiling.
    return [*[None] * (3 - len(long)), *long] if len(long) <= 3 else None
