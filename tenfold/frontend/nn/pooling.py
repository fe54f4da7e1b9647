"""Maximum and average pools."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tenfold.dialects import nn
from tenfold.dialects.windows import Window
from tenfold.frontend.arguments import Sizes, apply
from tenfold.frontend.nn import reductions
from tenfold.frontend.nn.windows import along, sliding, spatial_axes, window_options
from tenfold.language.operation import elementwise
from tenfold.language.te import Tensor, functions


def pool(
    kind: nn.Pooling,
    data: Tensor,
    windows: Mapping[int, Window],
    name: str,
    overhang: Callable[[Window], int] | None = None,
    **options: Any,
) -> Tensor:
    """An `nn.pool` with a window along each of some axes. `options` are its other properties."""
    return apply(
        nn.PoolOp,
        name,
        [data],
        None,
        kind=kind,
        axes=list(windows),
        window=[window.taps for window in windows.values()],
        overhang=overhang and list(map(overhang, windows.values())),
        **window_options(windows.values()),
        **options,
    )


def max_pool(
    data: Tensor,
    pool_size: Sizes,
    strides: Sizes | None = None,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    layout: str | None = None,
    name: str = "max_pool",
) -> Tensor:
    """The greatest element of each window. A NaN wins, and padding never does.

    Args:
        data: The images. Their spatial axes have constant sizes.
        pool_size: The window's cells: one number, or one for each spatial axis.
        strides: The step between windows. As in PyTorch, the default is `pool_size`.
        padding: The cells around the data, as for `conv2d`.
        dilation: The step between a window's cells.
        ceil_mode: Whether a last window may hang over the end, if it starts within the data.
        layout: The order of the axes. The default is `NCW`, `NCHW` or `NCDHW`.
        name: The result's name.

    Returns:
        A tensor of the same dtype and layout.
    """
    axes, strides = spatial_axes(data.ndim, layout), pool_size if strides is None else strides
    windows = sliding(data, axes, pool_size, strides, padding, dilation)
    return pool(nn.Pooling.MAX, data, windows, name, Window.overhang if ceil_mode else None)


def avg_pool(
    data: Tensor,
    pool_size: Sizes,
    strides: Sizes | None = None,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str | None = None,
    name: str = "avg_pool",
) -> Tensor:
    """The mean of each window. That of integers rounds toward zero.

    Args:
        data: The images. Their spatial axes have constant sizes.
        pool_size: The window's cells: one number, or one for each spatial axis.
        strides: The step between windows. As in PyTorch, the default is `pool_size`.
        padding: The zeros around the data, as for `conv2d`.
        dilation: The step between a window's cells.
        ceil_mode: Whether a last window may hang over the end, if it starts within the data.
        count_include_pad: Whether the padding counts. As in Relay and ONNX, by default it does not.
        layout: The order of the axes. The default is `NCW`, `NCHW` or `NCDHW`.
        name: The result's name.

    Returns:
        A tensor of the same dtype and layout.
    """
    axes, strides = spatial_axes(data.ndim, layout), pool_size if strides is None else strides
    windows = sliding(data, axes, pool_size, strides, padding, dilation)
    overhang = Window.overhang if ceil_mode else None
    return pool(nn.Pooling.AVERAGE, data, windows, name, overhang, count_padding=count_include_pad)


def global_max_pool(data: Tensor, layout: str | None = None, name: str = "max_pool") -> Tensor:
    """The greatest element of each channel of each image.

    Args:
        data: The images.
        layout: The order of the axes. The default is `NCW`, `NCHW` or `NCDHW`.
        name: The result's name.

    Returns:
        A tensor of the same rank, whose spatial axes have size 1.
    """
    return reductions.max(data, spatial_axes(data.ndim, layout), True, name)


def global_avg_pool(data: Tensor, layout: str | None = None, name: str = "avg_pool") -> Tensor:
    """The mean of each channel of each image.

    Args:
        data: The images, as floats.
        layout: The order of the axes. The default is `NCW`, `NCHW` or `NCDHW`.
        name: The result's name.

    Returns:
        A tensor of the same rank, whose spatial axes have size 1.
    """
    return reductions.mean(data, spatial_axes(data.ndim, layout), True, name)


max_pool1d, max_pool2d, max_pool3d = (along(n, max_pool) for n in (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = (along(n, avg_pool) for n in (1, 2, 3))
global_max_pool1d, global_max_pool2d = along(1, global_max_pool), along(2, global_max_pool)
global_avg_pool1d, global_avg_pool2d = along(1, global_avg_pool), along(2, global_avg_pool)


def local_response_norm(
    data: Tensor, axis: int, window: Window, bias: float, alpha: float, beta: float, name: str
) -> Tensor:
    """`x / (bias + alpha * s) ** beta`, where `s` sums the squares in the window along `axis`."""
    sums = pool(nn.Pooling.SUM, elementwise(lambda x: x * x, [data], name), {axis: window}, name)
    return elementwise(
        lambda x, s: x * functions.power(s * alpha + bias, -beta), [data, sums], name
    )
