"""The operators that repeat a tensor or move blocks of it, by reshapes around one other op."""

from __future__ import annotations

from typing import Any

from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import Sizes, Values, as_tensor, integer, integers
from tenfold.frontend.nn.movement import broadcast_to, reshape, transpose
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

_DEPTHS = {"DCR": "yxC", "CRD": "Cyx"}
"""The axes that make up the depth: the row and the column within a block, and the channel."""


def tile(data: Values, repeats: Sizes, name: str = "tile") -> Tensor:
    """Repeats a tensor along each axis, as NumPy does.

    Args:
        data: The tensor.
        repeats: How many times, for each axis.
        name: The result's name.

    Returns:
        A tensor of the same rank and dtype.
    """
    tensor, counts = as_tensor(data, "data"), integers(repeats, "repeats")
    if len(counts) != tensor.ndim or any(count < 0 for count in counts):
        raise TenfoldValueError(
            f"'{name}' needs a count from 0 for each of {tensor.ndim} axes, not {list(counts)}"
        )
    axes = list(zip(counts, extents(tensor), strict=True))
    once = [n for count, size in axes for n in ([size] if count == 1 else [1, size])]
    repeated = [n for count, size in axes for n in ([size] if count == 1 else [count, size])]
    spread = broadcast_to(reshape(tensor, once, f"{name}.once"), repeated, f"{name}.repeated")
    return reshape(spread, [size if count == 1 else count * size for count, size in axes], name)


def depth_to_space(
    data: Values,
    block: int,
    data_layout: str = "NCHW",
    mode: str = "DCR",
    name: str = "depth_to_space",
) -> Tensor:
    """Spreads the channels of each pixel over a square of pixels.

    Args:
        data: Images, whose channels are a multiple of `block * block`.
        block: The side of a square.
        data_layout: `"NCHW"` or `"NHWC"`.
        mode: With `"DCR"` the new channel varies fastest among the old ones, as in TensorFlow.
            With `"CRD"` the place in the square does, as in PyTorch's pixel shuffle.
        name: The result's name.

    Returns:
        Images that are `block` times as high and as wide.
    """
    tensor, (deep, wide) = as_tensor(data, "data"), _groups(data_layout, mode, name)
    return _regrouped(tensor, integer(block, "block"), deep, wide, name)


def space_to_depth(
    data: Values,
    block: int,
    data_layout: str = "NCHW",
    mode: str = "DCR",
    name: str = "space_to_depth",
) -> Tensor:
    """Gathers each square of pixels into the channels of one. It undoes `depth_to_space`.

    Args:
        data: Images, whose height and width are multiples of `block`.
        block, data_layout, mode: As for `depth_to_space`.
        name: The result's name.

    Returns:
        Images with `block * block` times as many channels.
    """
    tensor, (deep, wide) = as_tensor(data, "data"), _groups(data_layout, mode, name)
    return _regrouped(tensor, integer(block, "block"), wide, deep, name)


def _groups(layout: str, mode: str, name: str) -> tuple[list[str], list[str]]:
    """What each of the four axes is made of, with the blocks in the depth and in the space."""
    if layout not in ("NCHW", "NHWC") or mode not in _DEPTHS:
        raise TenfoldValueError(
            f"'{name}' takes NCHW or NHWC, and DCR or CRD, not {layout} and {mode}"
        )
    deep, wide = {"C": _DEPTHS[mode]}, {"H": "Hy", "W": "Wx"}
    return [deep.get(axis, axis) for axis in layout], [wide.get(axis, axis) for axis in layout]


def _regrouped(data: Tensor, block: int, old: list[str], new: list[str], name: str) -> Tensor:
    """A capital letter is an axis of the image, and a small one an axis of a block."""
    shape, sizes = extents(data), dict[str, Any](y=block, x=block)
    factors = [block ** (len(group) - 1) for group in old]
    rests = (size % factor for size, factor in zip(shape, factors, strict=True) if factor > 1)
    if data.ndim != 4 or block < 1 or any(rests):
        raise TenfoldValueError(f"'{name}' cannot take blocks of {block} from {list(shape)}")
    for group, size, factor in zip(old, shape, factors, strict=True):
        sizes[min(group)] = size // factor
    before, after = "".join(old), "".join(new)
    split = reshape(data, [sizes[axis] for axis in before], f"{name}.split")
    moved = transpose(split, list(map(before.index, after)), f"{name}.moved")
    return reshape(moved, [sizes[min(group)] * block ** (len(group) - 1) for group in new], name)
