"""The operators that trade an image's space for channels or for the batch."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn import blocks
from tenfold.frontend.nn.movement import pad, reshape, strided_slice, transpose
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.movement import zero_of_output
from tenfold.language.operation import extents
from tenfold.language.te import Tensor


def with_depth(builder: Callable[..., Tensor], layer: Layer) -> Tensor:
    data = layer.input(0).with_rank(4).stored
    return builder(data, layer.option("BlockSize"), data_layout="NHWC", name=layer.name)


def space_to_batch(layer: Layer) -> Tensor:
    """Each place within a block gives a batch of images."""
    data, (block, borders), name = layer.input(0).stored, _block_and_borders(layer), layer.name
    count = len(block)
    widths = [(0, 0), *borders] + [(0, 0)] * (data.ndim - 1 - count)
    padded = pad(data, widths, zero_of_output(layer), name=name)
    batch, *sizes = extents(padded)
    if any(size % each for size, each in zip(sizes, block, strict=False)):
        raise TenfoldValueError(
            f"blocks of {block} do not tile the padded sizes {sizes[:count]}; "
            "load the model with input shapes that it was made for"
        )
    outer, rest = [size // each for size, each in zip(sizes, block, strict=False)], sizes[count:]
    pairs = (n for pair in zip(outer, block, strict=True) for n in pair)
    parts = reshape(padded, [batch, *pairs, *rest], name)
    moved = transpose(parts, _batch_order(count, parts.ndim), name)
    return reshape(moved, [batch * math.prod(block), *outer, *rest], name)


def batch_to_space(layer: Layer) -> Tensor:
    data, (block, crops), name = layer.input(0).stored, _block_and_borders(layer), layer.name
    count, (images, *sizes) = len(block), extents(data)
    batch, whole = images // math.prod(block), [a * b for a, b in zip(sizes, block, strict=False)]
    parts = reshape(data, [*block, batch, *sizes], name)
    order = _batch_order(count, parts.ndim)
    moved = transpose(parts, [order.index(axis) for axis in range(parts.ndim)], name)
    joined = reshape(moved, [batch, *whole, *sizes[count:]], name)
    ends = [max(size - after, 0) for size, (_, after) in zip(whole, crops, strict=True)]
    begins = [before for before, _ in crops]
    return strided_slice(joined, begins, ends, axes=range(1, count + 1), name=name)


def _block_and_borders(layer: Layer) -> tuple[list[int], list[tuple[int, int]]]:
    block, cells = layer.integers(1, "block"), layer.integers(2, "border")
    fits = 0 < len(block) < len(layer.input(0).shape) and len(cells) == 2 * len(block)
    if not fits or min(block) < 1 or min(cells) < 0:
        raise damaged(f"its block {block[:8]} or its border {cells[:16]} does not fit its input")
    return block, list(zip(cells[::2], cells[1::2], strict=True))


def _batch_order(count: int, rank: int) -> list[int]:
    """From [batch, outer, block, outer, block, ...] to [blocks, batch, outers, ...]."""
    end = 2 * count + 1
    return [*range(2, end, 2), 0, *range(1, end, 2), *range(end, rank)]


CONVERTERS = {
    "BATCH_TO_SPACE_ND": batch_to_space,
    "DEPTH_TO_SPACE": partial(with_depth, blocks.depth_to_space),
    "SPACE_TO_BATCH_ND": space_to_batch,
    "SPACE_TO_DEPTH": partial(with_depth, blocks.space_to_depth),
}
