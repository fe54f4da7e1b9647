"""The operators that move elements: transposes, pads, tiles, joins and resizes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.nn import blocks, movement
from tenfold.frontend.tflite.file import damaged, value_dtype
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.quantised import activations
from tenfold.frontend.tflite.quantization import declared_quantization
from tenfold.language.operation import call
from tenfold.language.te import Tensor


def transpose(layer: Layer) -> Tensor:
    return movement.transpose(layer.input(0).stored, layer.integers(1, "order"), layer.name)


def pad(layer: Layer) -> Tensor:
    """PAD fills with the zero point, and PADV2 with its third input."""
    data, given = layer.input(0), layer.optional_input(2)
    fill = zero_of_output(layer) if given is None else layer.scalar(2, [data.declared.dtype])
    return movement.pad(data.stored, _widths(layer), fill, name=layer.name)


def mirror_pad(layer: Layer) -> Tensor:
    if (code := layer.option("Mode")) not in range(len(_MIRRORS)):
        raise damaged(f"its mode is {code}")
    return movement.pad(layer.input(0).stored, _widths(layer), mode=_MIRRORS[code], name=layer.name)


_MIRRORS = ("reflect", "symmetric")


def _widths(layer: Layer) -> list[tuple[int, int]]:
    shape, sizes = layer.input(0).shape, layer.integers(1, "padding")
    if len(sizes) != 2 * len(shape) or min(sizes, default=0) < 0:
        raise damaged(f"{sizes[:16]} is no padding for the shape {list(shape)}")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def zero_of_output(layer: Layer) -> NDArray[Any]:
    """What the output stores for the real number 0."""
    result = declared_quantization(layer.output)
    return np.array(0 if result is None else result.zero_point, value_dtype(layer.output))


def tile(layer: Layer) -> Tensor:
    return blocks.tile(layer.input(0).stored, layer.integers(1, "list of repeats"), layer.name)


def pack(layer: Layer) -> Tensor:
    layer.options.ignore("ValuesCount")  # It is the number of inputs.
    first = layer.input(0)
    axis = axis_number(layer.option("Axis", 0), len(first.shape) + 1)
    parts: list[Tensor] = []
    for position in range(len(layer.operands)):
        shape = (part := layer.input(position, [first.declared.dtype])).shape
        parts.append(movement.reshape(part.stored, (*shape[:axis], 1, *shape[axis:]), layer.name))
    return movement.concatenate(parts, axis, layer.name)


def concatenation(layer: Layer) -> Tensor:
    if layer.option("FusedActivationFunction"):
        raise TenfoldValueError(
            "it has a fused activation, which the runtimes refuse too; make that an operator"
        )
    dtype, result = layer.output.dtype, declared_quantization(layer.output)
    parts: list[Tensor] = []
    for position in range(max(1, len(layer.operands))):
        part = layer.input(position, [dtype])
        if result is None or declared_quantization(part.declared) in (None, result):
            parts.append(part.stored)
        else:
            parts.append(
                activations.rescale(
                    layer.input(position, BYTES), result, f"{layer.name}.{position}"
                )
            )
    return movement.concatenate(parts, layer.option("Axis"), layer.name)


def resize(method: str, layer: Layer) -> Tensor:
    """Like the runtimes, it works on stored integers whatever the output's scale is."""
    data = layer.input(0, ("float32", *BYTES, "int16")).with_rank(4)
    flags = layer.option("AlignCorners", False), layer.option("HalfPixelCenters", False)
    if (coordinates := _COORDINATES[method].get(flags)) is None:
        raise damaged("it has both align_corners and half_pixel_centers")
    return call(
        nn.ResizeOp,
        [data.stored],
        layer.name,
        axes=(1, 2),
        counts=tuple(layer.integers(1, "size")),
        method=method,
        coordinates=coordinates,
        nearest="round_prefer_ceil" if flags[0] else "floor",
        arithmetic="tflite",
    )


_COORDINATES = {
    "linear": {(0, 0): "asymmetric", (1, 0): "align_corners", (0, 1): "half_pixel"},
    "nearest": {
        (0, 0): "asymmetric",
        (1, 0): "align_corners",
        (0, 1): "tf_half_pixel_for_nn",
        (1, 1): "aligned_half_pixel",
    },
}
"""By `align_corners` and `half_pixel_centers`."""

CONVERTERS = {
    "CONCATENATION": concatenation,
    "MIRROR_PAD": mirror_pad,
    "PACK": pack,
    "PAD": pad,
    "PADV2": pad,
    "RESIZE_BILINEAR": partial(resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(resize, "nearest"),
    "TILE": tile,
    "TRANSPOSE": transpose,
}
