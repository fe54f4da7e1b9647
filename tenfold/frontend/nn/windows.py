"""Reads the arguments that say how a window slides. Convolutions and pools share them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec

from tenfold.dialects.nn.products import SPATIAL_LETTERS
from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import Sizes, Values, as_tensor, integers
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

_Parameters = ParamSpec("_Parameters")


def along(
    count: int, builder: Callable[Concatenate[Tensor, _Parameters], Tensor]
) -> Callable[Concatenate[Values, _Parameters], Tensor]:
    """A builder for data with that many spatial axes, such as `conv2d` from `conv`."""
    stem, mark, _ = builder.__name__.partition("_transpose")
    name = f"{stem}{count}d{mark}"

    @functools.wraps(builder)
    def checked(data: Values, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Tensor:
        if (tensor := as_tensor(data, "data")).ndim != count + 2:
            raise TenfoldValueError(
                f"the data of {name} must have rank {count + 2}, not shape {extents(tensor)}"
            )
        return builder(tensor, *args, **kwargs)

    checked.__name__ = checked.__qualname__ = name
    return checked


def spatial_axes(rank: int, layout: str | None, others: str = "NC") -> list[int]:
    """Where a layout has the axes `DHW`. By default they follow the two `others`."""
    if not 3 <= rank <= 5:
        raise TenfoldValueError(
            f"images with their batch and channels have rank 3 to 5, not {rank}"
        )
    letters = others + SPATIAL_LETTERS[2 - rank :]
    layout = letters if layout is None else layout
    if not isinstance(layout, str) or sorted(layout) != sorted(letters):
        raise TenfoldValueError(
            f"unknown layout {layout!r} for a tensor of rank {rank}; use an order of {letters}"
        )
    return [layout.index(letter) for letter in letters[2:]]


def sliding(
    data: Tensor, axes: Sequence[int], taps: Sizes, strides: Sizes, padding: Any, dilation: Sizes
) -> dict[int, Window]:
    """The window along each of `axes`. `padding` is as for `nn.conv2d`."""
    count, sizes = len(axes), [extents(data)[axis] for axis in axes]
    if not all(isinstance(size, int) for size in sizes):
        raise TenfoldValueError(f"only the batch may be symbolic, and the shape is {data.shape}")
    given = {"the window": taps, "strides": strides, "dilation": dilation}
    steps = [per_axis(value, count, what) for what, value in given.items()]
    if isinstance(padding, str):
        if padding.lower() not in ("same", "valid"):
            raise TenfoldValueError(f"padding must be numbers, 'same' or 'valid', not {padding!r}")
        windows = map(Window, sizes, *steps)
        windows = map(Window.same, windows) if padding.lower() == "same" else windows
        return dict(zip(axes, windows, strict=True))
    cells = both_ends(padding, count)
    return dict(zip(axes, map(Window, sizes, *steps, cells[:count], cells[count:]), strict=True))


def both_ends(padding: Sizes, count: int) -> tuple[int, ...]:
    """The cells before each of `count` axes, and then those after each."""
    cells = integers(padding, "padding")
    if len(cells) not in (1, count, 2 * count):
        raise TenfoldValueError(f"padding must be 1, {count} or {2 * count} integers: {padding!r}")
    return cells * (2 * count // len(cells))


def window_options(windows: Iterable[Window]) -> dict[str, Any]:
    """The properties `strides`, `dilation` and `padding` of an op with these windows."""
    rows = [(each.stride, each.dilation, each.before, each.after) for each in windows]
    strides, dilation, before, after = zip(*rows, strict=True)
    return {"strides": strides, "dilation": dilation, "padding": before + after}


def per_axis(given: Sizes, count: int, what: str, least: int = 1) -> tuple[int, ...]:
    """One integer of at least `least`, 1 or 0, for each of `count` axes."""
    sizes = integers(given, what)
    if len(sizes) not in (1, count) or min(sizes) < least:
        kind = "a positive integer" if least else "0 or more"
        raise TenfoldValueError(
            f"{what} must be {kind}, or one for each of {count} axes, not {given!r}"
        )
    return sizes * (count // len(sizes))
