"""The quantised operators, as functions from tensors to tensors. See docs/fixed-point.md."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tenfold.dialects import qnn
from tenfold.errors import TenfoldTypeError
from tenfold.frontend.arguments import Values, apply, as_tensor, axis_numbers, factors
from tenfold.language.te.tensor import Tensor

Numbers = ArrayLike | Tensor
"""A number, one for each channel, or a `te.constant` of either."""


def fixed_point_multiply(
    data: Tensor,
    multiplier: int,
    shift: int,
    rounding: str = "UPWARD",
    name: str = "fixed_point_multiply",
) -> Tensor:
    """`round(data * multiplier * 2^(shift - 31))` on int32. `to_fixed_point` finds such a pair."""
    return apply(
        qnn.FixedPointMultiplyOp,
        name,
        [data],
        None,
        multiplier=multiplier,
        shift=shift,
        rounding=rounding,
    )


def fixed_point_multiply_per_axis(
    data: Tensor,
    multiplier: Values,
    left_shift: Values | None,
    right_shift: Values,
    axes: Sequence[int],
    name: str = "fixed_point_multiply_per_axis",
) -> Tensor:
    """`round(data * multiplier * 2^(left_shift - right_shift - 31))`, with halves going up.

    The three tables are int32, and are indexed by the axes of `data` whose numbers are in `axes`.
    """
    given = {"multiplier": multiplier, "right_shift": right_shift}
    if left_shift is not None:
        given["left_shift"] = left_shift
    tables = [as_tensor(table, f"{name}.{role}", "int32") for role, table in given.items()]
    return apply(qnn.FixedPointMultiplyPerAxisOp, name, [data, *tables], None, axes=axes)


def requantize(
    data: Tensor,
    input_scale: Numbers,
    input_zero_point: Numbers,
    output_scale: Numbers,
    output_zero_point: Numbers,
    axis: int = -1,
    rounding: str = "UPWARD",
    compute_dtype: str = "int64",
    out_dtype: DTypeLike = "int8",
    clip: tuple[int, int] | None = None,
    name: str = "requantize",
) -> Tensor:
    """The same real values under another scale and zero point, saturated and within `clip`."""
    return apply(
        qnn.RequantizeOp,
        name,
        [data],
        out_dtype,
        input_scale=input_scale,
        input_zero_point=input_zero_point,
        output_scale=output_scale,
        output_zero_point=output_zero_point,
        axis=axis,
        rounding=rounding,
        compute_dtype=compute_dtype,
        clip=clip,
    )


def quantize(
    data: Tensor,
    output_scale: Numbers,
    output_zero_point: Numbers,
    axis: int = -1,
    out_dtype: DTypeLike = "int8",
    rounding: str = "TONEAREST",
    name: str = "quantize",
) -> Tensor:
    """`round(data / output_scale) + output_zero_point` from float32, saturated."""
    return apply(
        qnn.QuantizeOp,
        name,
        [data],
        out_dtype,
        output_scale=output_scale,
        output_zero_point=output_zero_point,
        axis=axis,
        rounding=rounding,
    )


def dequantize(
    data: Tensor,
    input_scale: Numbers,
    input_zero_point: Numbers,
    axis: int = -1,
    out_dtype: DTypeLike = "float32",
    name: str = "dequantize",
) -> Tensor:
    """`(data - input_zero_point) * input_scale`, computed in float32."""
    return apply(
        qnn.DequantizeOp,
        name,
        [data],
        out_dtype,
        input_scale=input_scale,
        input_zero_point=input_zero_point,
        axis=axis,
    )


class Binary(Protocol):
    def __call__(
        self,
        lhs: Tensor,
        rhs: Tensor,
        lhs_scale: Numbers,
        lhs_zero_point: Numbers,
        rhs_scale: Numbers,
        rhs_zero_point: Numbers,
        output_scale: Numbers,
        output_zero_point: Numbers,
        lhs_axis: int = ...,
        rhs_axis: int = ...,
        rounding: str = ...,
        compute_dtype: str = ...,
        clip: tuple[int, int] | None = ...,
        name: str = ...,
    ) -> Tensor: ...


def _binary(kind: type[qnn.BinaryOp], result: str) -> Binary:
    verb = kind.name.removeprefix("qnn.")

    def binary(
        lhs: Tensor,
        rhs: Tensor,
        lhs_scale: Numbers,
        lhs_zero_point: Numbers,
        rhs_scale: Numbers,
        rhs_zero_point: Numbers,
        output_scale: Numbers,
        output_zero_point: Numbers,
        lhs_axis: int = -1,
        rhs_axis: int = -1,
        rounding: str = "UPWARD",
        compute_dtype: str = "int64",
        clip: tuple[int, int] | None = None,
        name: str = verb,
    ) -> Tensor:
        return apply(
            kind,
            name,
            [lhs, rhs],
            None,
            lhs_scale=lhs_scale,
            lhs_zero_point=lhs_zero_point,
            rhs_scale=rhs_scale,
            rhs_zero_point=rhs_zero_point,
            output_scale=output_scale,
            output_zero_point=output_zero_point,
            lhs_axis=lhs_axis,
            rhs_axis=rhs_axis,
            rounding=rounding,
            compute_dtype=compute_dtype,
            clip=clip,
        )

    binary.__name__ = binary.__qualname__ = verb
    binary.__doc__ = f"The {result} of two quantised tensors of one dtype, which broadcast."
    return binary


add = _binary(qnn.AddOp, "sum")
subtract = _binary(qnn.SubtractOp, "difference")
mul = _binary(qnn.MulOp, "product")


def concatenate(
    data: Sequence[Tensor],
    input_scales: Sequence[Numbers],
    input_zero_points: Sequence[Numbers],
    output_scale: Numbers,
    output_zero_point: Numbers,
    axis: int,
    rounding: str = "UPWARD",
    compute_dtype: str = "int64",
    name: str = "concatenate",
) -> Tensor:
    """The tensors, requantized to one scale and zero point, and joined along `axis`."""
    if not isinstance(data, list | tuple):
        raise TenfoldTypeError(f"qnn.concatenate takes a list of tensors, not {data!r}")
    return apply(
        qnn.ConcatenateOp,
        name,
        list(data),
        None,
        input_scales=input_scales,
        input_zero_points=input_zero_points,
        output_scale=output_scale,
        output_zero_point=output_zero_point,
        axis=axis,
        rounding=rounding,
        compute_dtype=compute_dtype,
    )


def softmax(
    data: Tensor,
    input_scale: Numbers,
    output_scale: Numbers,
    output_zero_point: Numbers,
    axis: int | Sequence[int] = -1,
    rounding: str = "TFLITE_DOUBLE",
    out_dtype: DTypeLike | None = None,
    name: str = "softmax",
) -> Tensor:
    """The softmax of quantised values, in the arithmetic of TFLite or of onnxruntime.

    Args:
        data: An int8 or uint8 tensor. Its zero point plays no part.
        input_scale: Its scale, times any `beta`.
        output_scale: The result's scale. TFLite needs 1/256, or 1/65536 for int16.
        output_zero_point: The result's zero point. TFLite needs the least value of its dtype.
        axis: The axis, or the axes, along which the results add up to 1.
        rounding: `"TFLITE_DOUBLE"` or `"ONNX"`.
        out_dtype: That of `data` by default. TFLite also gives int16.
        name: The result's name.

    Returns:
        The probabilities, in the shape of `data`.
    """
    return apply(
        qnn.SoftmaxOp,
        name,
        [data],
        out_dtype,
        input_scale=input_scale,
        output_scale=output_scale,
        output_zero_point=output_zero_point,
        axes=axis_numbers(axis, as_tensor(data, name).ndim),
        rounding=rounding,
    )


def dense(
    data: Tensor,
    weight: Values,
    input_zero_point: Numbers = 0,
    kernel_zero_point: Numbers = 0,
    bias: Values | None = None,
    out_dtype: DTypeLike = "int32",
    name: str = "dense",
) -> Tensor:
    """`data` [..., k] times the transpose of `weight` [units, k], both less their zero points.

    The result is the accumulator: its scale is the product of theirs, and its zero point is 0.
    """
    return apply(
        qnn.DenseOp,
        name,
        factors(name, data, weight, bias, out_dtype),
        out_dtype,
        input_zero_point=input_zero_point,
        kernel_zero_point=kernel_zero_point,
    )


def conv2d(
    data: Tensor,
    kernel: Values,
    input_zero_point: Numbers = 0,
    kernel_zero_point: Numbers = 0,
    bias: Values | None = None,
    strides: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_dtype: DTypeLike = "int32",
    name: str = "conv2d",
) -> Tensor:
    """The accumulator of a convolution, as in `dense`. The border holds the data's zero point.

    `padding` is one number, (vertical, horizontal), or (top, left, bottom, right).
    """
    return apply(
        qnn.Conv2dOp,
        name,
        factors(name, data, kernel, bias, out_dtype),
        out_dtype,
        input_zero_point=input_zero_point,
        kernel_zero_point=kernel_zero_point,
        strides=_repeated(strides, 2),
        padding=_repeated(padding, 4),
        dilation=_repeated(dilation, 2),
        groups=groups,
        data_layout=data_layout,
        kernel_layout=kernel_layout,
    )


def _repeated(given: Any, count: int) -> list[Any]:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    items = list(given) if isinstance(given, list | tuple) else [given]
    return items * (count // len(items)) if len(items) in (1, 2) else items
