"""Writes the exact sums of a convolution or a matrix product of bytes and constant weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import Array
from tenfold.dialects import nn, qnn
from tenfold.dialects.operator import Shaped
from tenfold.operators.levels import centred
from tenfold.passes.nn.editor import Editor, inverse, shape_of

Product = nn.ConvOp | nn.MatmulOp


def kernel_order(op: Product) -> list[int]:
    """The axes of the op's weights: the output channel, any others, and the input channel."""
    if isinstance(op, nn.ConvOp):
        return _order(op.kernel_layout.data, "ODHWI")
    *batches, depth, units = range(len(Shaped.of(op.inputs[1]).shape))
    return [units, *batches, depth]


def has_int8_kernel(op: Product) -> bool:
    """Whether a `qnn` op can hold the product."""
    data, weights = (Shaped.of(each).shape for each in op.inputs[:2])
    if isinstance(op, nn.ConvOp):
        return len(weights) <= 4
    return len(weights) <= len(data) and all(size == 1 for size in weights[:-2])


def channels_last(op: Product, data: Value, edit: Editor) -> Value:
    """A tensor in the layout of the op's data, as `write_sums` takes it."""
    if not isinstance(op, nn.ConvOp):
        return data
    (shape, order), name = _as_images(op, shape_of(data)), f"{op.label.data}.images"
    return edit.transpose(edit.reshape(data, shape, name), order, name)


def as_result(op: Product, value: Value, edit: Editor) -> Value:
    """A tensor in the layout that `write_sums` gives, in that of the op's result."""
    if not isinstance(op, nn.ConvOp):
        return value
    shape, name = shape_of(op.output), f"{op.label.data}.output"
    return edit.reshape(edit.transpose(value, inverse(_as_images(op, shape)[1]), name), shape, name)


def geometry(op: Product) -> dict[str, Any]:
    """The properties of a convolution with the channels last, and two spatial axes or more."""
    if not isinstance(op, nn.ConvOp):
        return {}
    options, axes = dict(op.options), "DHW" if "D" in op.data_layout.data else "HW"
    if len(options["strides"]) == 1:
        options |= {key: (1, *options[key]) for key in ("strides", "dilation")}
        options["padding"] = (0, options["padding"][0], 0, options["padding"][1])
    return options | {"data_layout": f"N{axes}C", "kernel_layout": f"O{axes}I"}


def write_sums(
    op: Product,
    data: Value,
    weights: Array,
    bias: Array | None,
    zero_points: tuple[int, Array],
    edit: Editor,
    **changes: Any,
) -> Value:
    """The int32 sums, with the channels last.

    `data` comes from `channels_last`, and the `weights` are in `kernel_order`. Their zero point is
    one number, or one for each channel. `changes` overrule the `geometry`.
    """
    name, is_conv, options = f"{op.label.data}.sum", isinstance(op, nn.ConvOp), geometry(op)
    weights = weights[:, None] if is_conv and weights.ndim == 3 else weights
    if has_int8_kernel(op):
        kind = qnn.Conv2dOp if is_conv else qnn.DenseOp
        weights = weights if is_conv else weights.reshape(len(weights), -1)
        options["input_zero_point"] = np.array(zero_points[0], np.int32)
        options["kernel_zero_point"] = zero_points[1].astype(np.int32)
    else:
        kind = type(op)
        data = edit.elementwise(lambda q: centred(q, zero_points[0]), [data], f"{name}.centred")
        weights = weights.astype(np.int32) - zero_points[1].reshape(-1, *[1] * (weights.ndim - 1))
        weights = weights if is_conv else weights.transpose(inverse(kernel_order(op)))
    factors = [data, edit.constant(weights, f"{name}.weights")]
    factors += [] if bias is None else [edit.constant(bias, f"{name}.bias")]
    return edit.call(kind, factors, name, "int32", **options | changes)


def _order(layout: str, wanted: str) -> list[int]:
    return [layout.index(letter) for letter in wanted if letter in layout]


def _as_images(op: nn.ConvOp, shape: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The shape of the op's data or result with a height, and the order with the channels last."""
    layout, sizes = op.data_layout.data, list(shape)
    if "H" not in layout:
        sizes.insert(layout.index("W"), 1)
        layout = layout.replace("W", "HW")
    return sizes, _order(layout, "NDHWC")
