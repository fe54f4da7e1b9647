"""The operators that move elements: RESHAPE and the like, TRANSPOSE, PAD, joins and resizes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.checks import FIXED_BATCH, checked_shape
from tenfold.frontend.nn import movement
from tenfold.frontend.tflite import tables
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer, Operand, declared_quantization
from tenfold.language.operation import call
from tenfold.language.te import Tensor


def reshape(layer: Layer) -> Tensor:
    data, wanted = layer.input(0), _wanted_shape(layer)
    count, known = math.prod(data.shape), math.prod(size for size in wanted if size != -1)
    rest = count // known if known > 0 else 0
    if wanted.count(-1) > 1 and rest > 1:
        raise TenfoldValueError(
            f"its shape is {wanted}, and tenfold cannot work out how the model computes the open "
            "sizes; export the model with a fixed batch size"
        )
    shape = [rest if size == -1 else size for size in wanted]
    if math.prod(shape) != count or min(shape, default=1) < 1:
        raise TenfoldValueError(f"cannot reshape {list(data.shape)} to {wanted}; {FIXED_BATCH}")
    return _reshape(layer, data, checked_shape(shape, layer.name))


def _wanted_shape(layer: Layer) -> list[int]:
    """With -1 for an open size. As in LiteRT, an input that is a list comes before the option.

    The output's declared shape serves where neither is known, and always for TFLM if it is fixed.
    """
    given, option = layer.inputs.read(1), layer.option("NewShape", ())
    listed = given and layer.sizes.value(given)
    declared = [-1 if size is None else size for size in layer.output.sizes]
    is_fixed = -1 not in declared and math.prod(declared) == math.prod(layer.input(0).shape)
    if layer.match == "tflm" and is_fixed:
        return declared
    if listed is not None and listed.ndim == 1:
        return listed.tolist()
    is_computed = given is not None and listed is None
    return declared if is_computed or option in ((), (0,)) else list(option)


def squeeze(layer: Layer) -> Tensor:
    data = layer.input(0)
    listed = {axis_number(axis, len(data.shape)) for axis in layer.option("SqueezeDims", [])}
    if any(data.shape[axis] != 1 for axis in listed):
        raise TenfoldValueError(
            f"axes {sorted(listed)} of {list(data.shape)} are not all of size 1"
        )
    kept = (n for axis, n in enumerate(data.shape) if (axis not in listed if listed else n != 1))
    return _reshape(layer, data, list(kept))


def expand_dims(layer: Layer) -> Tensor:
    data, axes = layer.input(0), layer.integers(1, "axis")
    if len(axes) != 1:
        raise damaged(f"it names the axes {axes}, and needs one")
    axis = axis_number(axes[0], len(data.shape) + 1)
    return _reshape(layer, data, [*data.shape[:axis], 1, *data.shape[axis:]])


def _reshape(layer: Layer, data: Operand, shape: Sequence[int]) -> Tensor:
    return movement.reshape(data.stored, shape, layer.name)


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
                tables.rescale(layer.input(position, BYTES), result, f"{layer.name}.{position}")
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
