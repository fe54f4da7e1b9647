"""`relay.op.nn`."""

from __future__ import annotations

from functools import partial
from typing import Any

from tenfold import nn
from tenfold.dialects.nn import Pooling
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import Sizes
from tenfold.tvm.absent import refuse_others
from tenfold.tvm.relay import adapters
from tenfold.tvm.relay.expr import Call, Expr, Op

__all__ = ["avg_pool2d", "batch_flatten", "bias_add", "max_pool2d", "relu"]

__getattr__ = refuse_others(
    "tenfold.tvm.relay.nn",
    "docs/relay.md lists its operators, and te.compute can write any other",
    {
        name: f"use relay.qnn.{name} for integers, or te.compute for floats"
        for name in ("conv2d", "dense")
    },
)


def bias_add(data: Expr, bias: Expr, axis: int = 1) -> Call:
    """Returns `data` with the vector `bias` added along `axis`."""
    return Call(Op("nn.bias_add", nn.bias_add), [data, bias], axis=axis)


def batch_flatten(data: Expr) -> Call:
    """Returns `data` with all axes but the first merged."""
    return Call(Op("nn.batch_flatten", nn.flatten), [data])


def relu(data: Expr) -> Call:
    """Returns `max(data, 0)`. NaN stays NaN."""
    return Call(Op("nn.relu", nn.relu), [data])


def max_pool2d(
    data: Expr,
    pool_size: Sizes = (1, 1),
    strides: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    padding: Sizes = (0, 0),
    layout: str = "NCHW",
    out_layout: str = "",
    ceil_mode: bool = False,
) -> Call:
    """The greatest element of each window. A NaN wins, and padding never does.

    Args:
        data: Images of rank 4.
        pool_size, strides, dilation: One number, or (vertical, horizontal).
        padding: The same, or (top, left, bottom, right).
        layout, out_layout: An order of NCHW. The result has the data's.
        ceil_mode: Whether a last window may hang over the end.

    Returns:
        An expression.
    """
    window = {"pool_size": pool_size, "strides": strides, "dilation": dilation, "padding": padding}
    return _pool("max_pool2d", Pooling.MAX, data, layout, out_layout, **window, ceil_mode=ceil_mode)


def avg_pool2d(
    data: Expr,
    pool_size: Sizes = (1, 1),
    strides: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    padding: Sizes = (0, 0),
    layout: str = "NCHW",
    out_layout: str = "",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Call:
    """The mean of each window. That of integers rounds toward zero.

    Args:
        data, pool_size, strides, dilation, padding, layout, out_layout, ceil_mode:
            As for `max_pool2d`.
        count_include_pad: Whether the padding counts. The overhang of `ceil_mode` never does.

    Returns:
        An expression.
    """
    return _pool(
        "avg_pool2d",
        Pooling.AVERAGE,
        data,
        layout,
        out_layout,
        pool_size=pool_size,
        strides=strides,
        dilation=dilation,
        padding=padding,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
    )


def _pool(name: str, kind: Pooling, data: Expr, layout: str, out_layout: str, **attrs: Any) -> Call:
    check_out_layout(layout, out_layout)
    return Call(Op(f"nn.{name}", partial(adapters.pool2d, kind)), [data], **attrs, layout=layout)


def check_out_layout(layout: str, out_layout: str) -> None:
    if out_layout not in ("", layout):
        raise TenfoldValueError(
            f"out_layout={out_layout!r} is not supported for {layout!r} data; "
            "leave it out, and use relay.transpose on the result"
        )
