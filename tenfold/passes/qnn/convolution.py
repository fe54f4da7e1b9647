"""`qnn.dense` and `qnn.conv2d` in one form, and the plain compute that each stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.index import IndexExpr, IndexLike, as_index, product
from tenfold.dialects import qnn
from tenfold.dialects.qnn.products import by_letter
from tenfold.passes.qnn.arithmetic import Value
from tenfold.passes.qnn.computes import Formula, Replacement, known_value, scalar_type

_T = TypeVar("_T")


class Window(NamedTuple):
    """How a kernel slides along the rows, or along the columns."""

    size: IndexExpr
    outputs: IndexExpr
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0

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
        lower = [position - self.before * unit] if self.before else []
        return lower + ([end - 1 - position] if overhang is None or overhang > 0 else [])


@dataclass(frozen=True)
class Convolution:
    """A product as a convolution. If no pixel sees its neighbours, all of them form one row."""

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
    pixel_shape: Sequence[IndexExpr] | None
    """The extents that were joined into the one row, if they were."""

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
        if is_dense or (
            (kernel["H"], kernel["W"], *options["strides"], *options["padding"])
            == (1, 1, 1, 1, 0, 0, 0, 0)
        ):
            count = product(pixels)
            return Convolution(op, one, Window(one, one), Window(count, count), *channels, pixels)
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
        return Convolution(op, pixels[0], rows, columns, *channels, None)

    @property
    def channels(self) -> int:
        return self.groups * self.outputs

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

    def known_weights(self) -> NDArray[np.int64] | None:
        """As OHWI, less their zero points."""
        if (weights := known_value(self.op.inputs[1])) is None:
            return None
        order = [self.kernel_layout.index(c) for c in "OHWI" if c in self.kernel_layout]
        shape = (self.channels, self.rows.taps, self.columns.taps, self.inputs)
        return weights.transpose(order).reshape(shape) - self.kernel_zero_points.reshape(
            -1, 1, 1, 1
        )

    def apart(self, items: Sequence[_T]) -> tuple[list[_T], _T]:
        """What belongs to the pixel axes of the data or the result, and to its channel axis."""
        axis = self.channel_axis
        return [*items[:axis], *items[axis + 1 :]], items[axis]

    def place(self, point: Sequence[IndexExpr]) -> list[IndexExpr]:
        """The image, row, column and channel of an element of the result."""
        pixel, channel = self.apart(point)
        if self.pixel_shape is None:
            return [*pixel, channel]
        column = zero = as_index(0)
        for index, extent in zip(pixel, self.pixel_shape, strict=True):
            column = column * extent + index
        return [zero, zero, column, channel]

    def data_index(self, *place: IndexExpr) -> list[IndexExpr]:
        """Of an image, a padded row, a padded column and a channel."""
        image, row, column, channel = place
        pixel = [image, row - self.rows.before, column - self.columns.before]
        if self.pixel_shape is not None:
            pixel = []
            for extent in reversed(self.pixel_shape[1:]):
                pixel.insert(0, column % extent)
                column //= extent
            pixel = [column, *pixel] if self.pixel_shape else []
        return [*pixel[: self.channel_axis], channel, *pixel[self.channel_axis :]]

    def weight(self, f: Formula, dtype: str, *place: IndexExpr) -> Value:
        """The weight at an output channel, a row, a column and an input, less its zero point."""
        index, type_ = by_letter("OHWI", place), scalar_type(dtype)
        value = f.read_as(self.op.inputs[1], (index[c] for c in self.kernel_layout), type_)
        zeros = self.kernel_zero_points
        if len(distinct := np.unique(zeros)) < 2:
            return f.minus(value, int(distinct.sum()))
        table = f.replacement.constant("kernel_zero_point", zeros.astype(dtype))
        return f.minus(value, f.read(table, place[:1]))


def plain_formula(f: Formula, conv: Convolution) -> Value:
    """The sum as it is defined, over the op's own reduction axes."""
    op, rows, columns = conv.op, conv.rows, conv.columns
    dtype, (pixel, channel) = op.result.dtype, conv.apart(f.point)
    type_, zero = scalar_type(dtype), as_index(0)

    def term(offsets: Sequence[IndexExpr]) -> Value:
        source, tap_row, tap_column = [*offsets, zero, zero][:3]
        source_channel = channel // max(conv.outputs, 1) * conv.inputs if conv.groups > 1 else zero
        index, margins = list(f.point), list[IndexExpr]()
        index[conv.channel_axis] = source_channel + source
        if conv.pixel_shape is None:
            row = pixel[1] * rows.stride + tap_row * rows.dilation
            column = pixel[2] * columns.stride + tap_column * columns.dilation
            index = conv.data_index(pixel[0], row, column, source_channel + source)
            margins += rows.margins(row, rows.reach(rows.outputs))
            margins += columns.margins(column, columns.reach(columns.outputs))
        value = f.either(
            margins,
            lambda: f.minus(f.read_as(op.inputs[0], index, type_), conv.zero_point),
            lambda: f.number(0, type_),
        )
        return f.times(value, conv.weight(f, dtype, channel, tap_row, tap_column, source))

    bias = f.read(op.inputs[2], [channel]) if len(op.inputs) > 2 else None
    return f.sum(op.reduction_axes(), term, bias)
