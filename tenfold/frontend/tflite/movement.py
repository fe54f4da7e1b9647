"""The operators that move elements: RESHAPE and the like, TRANSPOSE, PAD, joins and resizes."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_shape
from tenfold.frontend.nn import movement
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.quantised import activations
from tenfold.frontend.tflite.quantization import declared_quantization
from tenfold.language.operation import call
from tenfold.language.te import Tensor


def transpose(layer: Layer) -> Tensor:
    return movement.transpose(layer.input(0).stored, layer.integers(1, "order"), layer.name)


def pad(layer: Layer) -> Tensor:
    """PAD fills with the zero point, and PADV2 with its third input."""
    data, sizes = layer.input(0), layer.integers(1, "padding")
    if len(sizes) != 2 * len(data.shape) or min(sizes, default=0) < 0:
        raise damaged(f"{sizes} is no padding for the shape {list(data.shape)}")
    given = layer.optional_input(2, [data.dtype])
    if given is None:
        result = declared_quantization(layer.output)
        fill = np.array(0 if result is None else result.zero_point, layer.output.dtype)
    elif math.prod(given.shape) != 1:
        raise damaged(f"its value to fill with has the shape {list(given.shape)}")
    else:
        fill = movement.reshape(given.stored, (), f"{layer.name}.fill")
        fill = fill if given.array is None else given.array.reshape(())
    widths = list(zip(sizes[::2], sizes[1::2], strict=True))
    checked_shape(
        [size + sum(more) for size, more in zip(data.shape, widths, strict=True)], layer.name
    )
    return movement.pad(data.stored, widths, fill, layer.name)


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
    "PAD": pad,
    "PADV2": pad,
    "RESIZE_BILINEAR": partial(resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(resize, "nearest"),
    "TRANSPOSE": transpose,
}
