"""`relay.qnn.op`. Scales and zero points are expressions, such as `relay.const(0.5)`.

docs/fixed-point.md has the formulas.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from tenfold import qnn
from tenfold.tvm.relay.expr import Call, Expr, Op, Tuple
from tenfold.tvm.relay.op.nn import check_out_layout
from tenfold.tvm.relay.qnn import adapters
from tenfold.tvm.relay.qnn.adapters import UNSET, requantize_config

__all__ = [
    "add",
    "concatenate",
    "conv2d",
    "dense",
    "dequantize",
    "mul",
    "quantize",
    "requantize",
    "requantize_config",
    "subtract",
]


def requantize(
    data: Expr,
    input_scale: Expr,
    input_zero_point: Expr,
    output_scale: Expr,
    output_zero_point: Expr,
    axis: int = -1,
    rounding: str = UNSET,
    compute_dtype: str = UNSET,
    out_dtype: Any = "int8",
) -> Call:
    """Returns `tenfold.qnn.requantize` of these expressions.

    Args:
        data, input_scale, input_zero_point, output_scale, output_zero_point, axis, out_dtype:
            As there.
        rounding, compute_dtype: As there. `"None"` leaves them to `requantize_config`.
    """
    return Call(
        Op("qnn.requantize", adapters.requantize, known=range(1, 5)),
        [data, input_scale, input_zero_point, output_scale, output_zero_point],
        axis=axis,
        rounding=rounding,
        compute_dtype=compute_dtype,
        out_dtype=out_dtype,
    )


def quantize(
    data: Expr, output_scale: Expr, output_zero_point: Expr, axis: int = -1, out_dtype: Any = "int8"
) -> Call:
    """Returns `data / output_scale + output_zero_point`, rounded and saturated to `out_dtype`.

    A vector of scales or zero points runs along `axis`.
    """
    op = Op("qnn.quantize", qnn.quantize, known=range(1, 3))
    return Call(op, [data, output_scale, output_zero_point], out_dtype=out_dtype, axis=axis)


def dequantize(
    data: Expr,
    input_scale: Expr,
    input_zero_point: Expr,
    axis: int = -1,
    out_dtype: Any = "float32",
) -> Call:
    """Returns `(data - input_zero_point) * input_scale` as `out_dtype`.

    A vector of scales or zero points runs along `axis`.
    """
    op = Op("qnn.dequantize", qnn.dequantize, known=range(1, 3))
    return Call(op, [data, input_scale, input_zero_point], out_dtype=out_dtype, axis=axis)


class _Binary(Protocol):
    def __call__(
        self,
        lhs: Expr,
        rhs: Expr,
        lhs_scale: Expr,
        lhs_zero_point: Expr,
        rhs_scale: Expr,
        rhs_zero_point: Expr,
        output_scale: Expr,
        output_zero_point: Expr,
        lhs_axis: int = ...,
        rhs_axis: int = ...,
    ) -> Call: ...


def _binary(name: str) -> _Binary:
    op = Op(f"qnn.{name}", adapters.binary(getattr(qnn, name)), known=range(2, 8))

    def binary(
        lhs: Expr,
        rhs: Expr,
        lhs_scale: Expr,
        lhs_zero_point: Expr,
        rhs_scale: Expr,
        rhs_zero_point: Expr,
        output_scale: Expr,
        output_zero_point: Expr,
        lhs_axis: int = -1,
        rhs_axis: int = -1,
    ) -> Call:
        """Returns `tenfold.qnn.{}` of these expressions.

        Args:
            lhs, lhs_scale, lhs_zero_point, lhs_axis: One side and its quantisation.
            rhs, rhs_scale, rhs_zero_point, rhs_axis: The other.
            output_scale, output_zero_point: The result's.
        """
        inputs = [lhs, rhs, lhs_scale, lhs_zero_point, rhs_scale, rhs_zero_point]
        return Call(
            op, [*inputs, output_scale, output_zero_point], lhs_axis=lhs_axis, rhs_axis=rhs_axis
        )

    binary.__name__ = binary.__qualname__ = name
    binary.__doc__ = str(binary.__doc__).format(name)
    return binary


add, subtract, mul = _binary("add"), _binary("subtract"), _binary("mul")


def concatenate(
    data: Expr | Sequence[Expr],
    input_scales: Expr | Sequence[Expr],
    input_zero_points: Expr | Sequence[Expr],
    output_scale: Expr,
    output_zero_point: Expr,
    axis: int,
) -> Call:
    """Returns `tenfold.qnn.concatenate` of these expressions.

    Args:
        data, input_scales, input_zero_points: Tuples or lists, with an entry for each tensor.
        output_scale, output_zero_point, axis: As there.
    """
    lists = (data, input_scales, input_zero_points)
    tuples = [each if isinstance(each, Expr) else Tuple(each) for each in lists]
    op = Op("qnn.concatenate", adapters.concatenate, known=range(1, 5), tuples=3)
    return Call(op, [*tuples, output_scale, output_zero_point], axis=axis)


def dense(
    data: Expr,
    weight: Expr,
    input_zero_point: Expr,
    kernel_zero_point: Expr,
    input_scale: Expr,
    kernel_scale: Expr,
    units: int | None,
    out_dtype: Any = "int32",
) -> Call:
    """Returns `tenfold.qnn.dense` of these expressions.

    Args:
        data, weight, input_zero_point, kernel_zero_point, out_dtype: As there.
        input_scale, kernel_scale: They are only checked.
        units: The rows of `weight`, or `None`.
    """
    return Call(
        Op("qnn.dense", adapters.dense, known=range(2, 4)),
        [data, weight, input_zero_point, kernel_zero_point, input_scale, kernel_scale],
        units=units,
        out_dtype=out_dtype,
    )


def conv2d(
    data: Expr,
    kernel: Expr,
    input_zero_point: Expr,
    kernel_zero_point: Expr,
    input_scale: Expr,
    kernel_scale: Expr,
    kernel_size: Sequence[int] | None,
    channels: int | None,
    strides: Sequence[int] = (1, 1),
    padding: int | Sequence[int] = (0, 0),
    dilation: Sequence[int] = (1, 1),
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_layout: str = "",
    out_dtype: Any = "int32",
) -> Call:
    """Returns `tenfold.qnn.conv2d` of these expressions.

    Args:
        data, kernel, input_zero_point, kernel_zero_point, out_dtype: As there.
        input_scale, kernel_scale: They are only checked.
        kernel_size, channels: The kernel's window and its output channels, or `None`.
        strides, padding, dilation, groups, data_layout, kernel_layout: As there.
        out_layout: Empty, or the data's layout.
    """
    check_out_layout(data_layout, out_layout)
    return Call(
        Op("qnn.conv2d", adapters.conv2d, known=range(2, 4)),
        [data, kernel, input_zero_point, kernel_zero_point, input_scale, kernel_scale],
        strides=strides,
        padding=padding,
        dilation=dilation,
        groups=groups,
        channels=channels,
        kernel_size=kernel_size,
        data_layout=data_layout,
        kernel_layout=kernel_layout,
        out_dtype=out_dtype,
    )
