"""The operators that read a shape, make a tensor from one, or give a tensor another one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.checks import FIXED_BATCH
from tenfold.frontend.models.size_arithmetic import size_tensor
from tenfold.frontend.nn import movement
from tenfold.frontend.tflite.layer import INDICES, Layer
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, constant


def shape(layer: Layer) -> Tensor:
    layer.options.ignore("OutType")  # The output's own type says the same.
    return size_tensor(extents(layer.input(0).stored), layer.name, layer.output_dtype(*INDICES))


def rank(layer: Layer) -> Tensor:
    return constant(np.int32(layer.input(0).stored.ndim), layer.name)


def reshape(layer: Layer) -> Tensor:
    data, wanted = layer.input(0), _wanted_shape(layer)
    count, known = math.prod(data.shape), math.prod(size for size in wanted if size != -1)
    rest = count // known if known > 0 else 0
    shape = [rest if size == -1 else size for size in wanted]
    if math.prod(shape) != count or any(size < 0 for size in shape):
        raise TenfoldValueError(f"cannot reshape {list(data.shape)} to {wanted}; {FIXED_BATCH}")
    return _reshape(layer, shape)


def _wanted_shape(layer: Layer) -> list[int]:
    """With -1 for an open size. As in LiteRT, an input that is a list comes before the option.

    The output's declared shape serves where there is neither, and always for TFLM if it is fixed.
    """
    given, option = layer.optional_input(1), layer.option("NewShape", ())
    declared = [-1 if size is None else size for size in layer.output.sizes]
    is_fixed = -1 not in declared and math.prod(declared) == math.prod(layer.input(0).shape)
    if layer.match == "tflm" and is_fixed:
        return declared
    if given is not None and len(given.shape) == 1 and given.dtype in INDICES:
        return layer.integers(1, "shape")
    return declared if option in ((), (0,)) else list(option)


def squeeze(layer: Layer) -> Tensor:
    data = layer.input(0)
    listed = {axis_number(axis, len(data.shape)) for axis in layer.option("SqueezeDims", [])}
    if any(data.shape[axis] != 1 for axis in listed):
        raise TenfoldValueError(
            f"axes {sorted(listed)} of {list(data.shape)} are not all of size 1"
        )
    dropped = listed or movement.unit_axes(data.shape)
    return _reshape(layer, [n for axis, n in enumerate(data.shape) if axis not in dropped])


def expand_dims(layer: Layer) -> Tensor:
    data = layer.input(0)
    axis = axis_number(layer.integer(1, "axis"), len(data.shape) + 1)
    return _reshape(layer, [*data.shape[:axis], 1, *data.shape[axis:]])


def _reshape(layer: Layer, shape: Sequence[int]) -> Tensor:
    return movement.reshape(layer.input(0).stored, shape, layer.name)


CONVERTERS = {
    "EXPAND_DIMS": expand_dims,
    "RANK": rank,
    "RESHAPE": reshape,
    "SHAPE": shape,
    "SQUEEZE": squeeze,
}
