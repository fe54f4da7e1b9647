"""`tenfold.nn` with Relay's attributes, for the operators in which the two differ."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tenfold import nn
from tenfold.dialects.nn import Pooling
from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import Sizes, integers
from tenfold.frontend.nn import pooling
from tenfold.frontend.nn.movement import completed
from tenfold.frontend.nn.windows import sliding, spatial_axes
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

_KEEP, _KEEP_REST, _MERGE, _SPLIT = 0, -2, -3, -4


def reshape(data: Tensor, newshape: Sizes, allowzero: bool = False) -> Tensor:
    old, given = extents(data), integers(newshape, "newshape")
    new = _decoded(old, given, allowzero)
    if new is None or min(new, default=0) < 0 or math.prod(new) != math.prod(old):
        raise TenfoldValueError(
            f"cannot reshape {old} to {list(given)}; the new shape must hold its "
            f"{math.prod(old)} elements"
        )
    return nn.reshape(data, new)


def _decoded(old: Sequence[int], given: Sequence[int], allowzero: bool) -> list[int] | None:
    """The sizes that the codes of a `newshape` stand for, or `None` if they make no sense."""
    sizes, codes, new = iter(old), iter(given), list[int]()
    try:
        for code in codes:
            if code == _KEEP and not allowzero:
                new.append(next(sizes))
            elif code == _KEEP_REST:
                new += sizes
            elif code == _MERGE:
                new.append(next(sizes) * next(sizes))
            elif code == _SPLIT:
                parts = completed([next(codes), next(codes)], size := next(sizes))
                if math.prod(parts) != size or min(parts) < 0:
                    return None
                new += parts
            else:
                new.append(code)
                next(sizes, None)
    except StopIteration:
        return None
    return completed(new, math.prod(old))


def pool2d(
    kind: Pooling,
    data: Tensor,
    pool_size: Sizes = (1, 1),
    strides: Sizes = (1, 1),
    dilation: Sizes = (1, 1),
    padding: Sizes = (0, 0),
    layout: str = "NCHW",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Tensor:
    if data.ndim != 4:
        raise TenfoldValueError(f"{layout} data must have rank 4, not shape {extents(data)}")
    windows = sliding(data, spatial_axes(4, layout), pool_size, strides, padding, dilation)
    overhang, name = _overhang if ceil_mode else None, f"{kind}_pool2d"
    return pooling.pool(kind, data, windows, name, overhang, count_padding=count_include_pad)


def _overhang(window: Window) -> int:
    """Unlike PyTorch, Relay keeps a last window that starts beyond the data."""
    return (window.span - window.padded_size) % window.stride
