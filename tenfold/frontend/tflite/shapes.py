"""The operators that read a shape, make a tensor from one, or give a tensor another one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from xdsl.utils.exceptions import VerifyException

from tenfold.dialects.operator import broadcast
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.checks import FIXED_BATCH, checked_size
from tenfold.frontend.models.dtypes import INDICES
from tenfold.frontend.models.size_arithmetic import size_tensor
from tenfold.frontend.nn import indexing, movement, reductions
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.operation import extents
from tenfold.language.te import Tensor, constant
from tenfold.language.te.nodes import Select
from tenfold.symbolic.sizes import greater

_RANGE_INPUTS = ("start", "limit", "step")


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
        return layer.output_shape(1)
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


def fill(layer: Layer) -> Tensor:
    return movement.broadcast_to(layer.scalar(1), layer.output_shape(0), layer.name)


def zeros_like(layer: Layer) -> Tensor:
    data = layer.input(0).stored
    return movement.broadcast_to(np.zeros((), data.dtype), extents(data), layer.name)


def broadcast_to(layer: Layer) -> Tensor:
    return movement.broadcast_to(layer.input(0).stored, layer.output_shape(1), layer.name)


def broadcast_args(layer: Layer) -> Tensor:
    shapes = layer.shape(0), layer.shape(1)
    try:
        sizes = broadcast(*shapes)
    except VerifyException as error:
        raise TenfoldValueError(str(error)) from None
    return size_tensor(sizes, layer.name, layer.output_dtype(*INDICES))


def range_(layer: Layer) -> Tensor:
    if (dtype := layer.output_dtype("float32", *INDICES)) == "float32":
        return _range_of_floats(layer)
    start, limit, step = (layer.integer(n, what) for n, what in enumerate(_RANGE_INPUTS))
    if not step:
        raise damaged("its step is 0")
    (count,) = checked_size([greater(0, -((start - limit) // step))], layer.name)
    terms = indexing.arange(count, layer.name), layer.scalar(0, [dtype]), layer.scalar(2, [dtype])
    return layer.map(lambda n, a, b: a + n.astype(dtype) * b, *terms)


def _range_of_floats(layer: Layer) -> Tensor:
    """A running sum of the steps. LiteRT rounds it at each step, and this only at the end."""
    start, limit, step = (
        layer.constant(n, what, ["float32"]).reshape(-1) for n, what in enumerate(_RANGE_INPUTS)
    )
    if not start.size == limit.size == step.size == 1 or not step.item():
        raise damaged("it needs a start, a limit, and a step that is not 0")
    with np.errstate(all="ignore"):
        steps = int(np.nan_to_num(np.ceil((limit - start) / step)).item())
    (count,) = checked_size([max(0, steps)], layer.name)
    terms = layer.map(lambda n, a, b: Select(n == 0, a, b), indexing.arange(count), start, step)
    return reductions.cumsum(terms, 0, name=layer.name)


def densify(layer: Layer) -> Tensor:
    """A sparse constant is made dense as it is read."""
    return layer.input(0).stored


CONVERTERS = {
    "BROADCAST_ARGS": broadcast_args,
    "BROADCAST_TO": broadcast_to,
    "DENSIFY": densify,
    "FILL": fill,
    "RANGE": range_,
    "ZEROS_LIKE": zeros_like,
    "EXPAND_DIMS": expand_dims,
    "RANK": rank,
    "RESHAPE": reshape,
    "SHAPE": shape,
    "SQUEEZE": squeeze,
}
