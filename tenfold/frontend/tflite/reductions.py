"""The operators that combine a window or a line of elements: pools, sums, norms and ranks."""

from __future__ import annotations

from functools import partial

from tenfold.dialects import nn
from tenfold.dialects.windows import Window
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.checks import checked_window
from tenfold.frontend.models.dtypes import FLOATS, INDICES, INTEGERS, NUMBERS
from tenfold.frontend.nn import norms, ranking, reductions
from tenfold.frontend.nn.movement import reshape
from tenfold.frontend.nn.pooling import local_response_norm, pool
from tenfold.frontend.tflite import geometry
from tenfold.frontend.tflite.elementwise import converted
from tenfold.frontend.tflite.layer import Layer
from tenfold.language.operation import call
from tenfold.language.te import Tensor, functions

_L2_FLOOR = 1e-6


def pool_2d(kind: nn.Pooling, layer: Layer) -> Tensor:
    """Cells outside the image do not count."""
    data = layer.input(0, FLOATS)
    return layer.activated(pool(kind, data.tensor, geometry.pool_windows(layer, data), layer.name))


def l2_pool_2d(layer: Layer) -> Tensor:
    """The root of the mean of the squares."""
    data = layer.input(0, FLOATS)
    squares = layer.map(lambda x: x * x, data.tensor)
    means = pool(nn.Pooling.AVERAGE, squares, geometry.pool_windows(layer, data), layer.name)
    return layer.activated(layer.map(functions.sqrt, means))


def local_response_normalization(layer: Layer) -> Tensor:
    """The window reaches `radius` channels to each side, as in TensorFlow and LiteRT's default
    kernel. Its reference kernel stops one channel short."""
    data = layer.input(0, FLOATS).with_rank(4)
    bias, alpha, beta = map(layer.option, ("Bias", "Alpha", "Beta"))
    radius = min(layer.option("Radius"), data.shape[3])
    window = checked_window(Window(data.shape[3], 2 * radius + 1, 1, 1, radius, radius))
    return local_response_norm(data.tensor, 3, window, bias, alpha, beta, layer.name)


def l2_normalization(layer: Layer) -> Tensor:
    return norms.l2_normalize(layer.input(0, FLOATS).tensor, -1, _L2_FLOOR, name=layer.name)


def softmax(layer: Layer) -> Tensor:
    data, beta = layer.input(0, FLOATS).tensor, layer.option("Beta")
    scaled = data if beta == 1 else layer.map(lambda x: x * beta, data)
    return norms.softmax(scaled, -1, name=layer.name)


def log_softmax(layer: Layer) -> Tensor:
    return norms.log_softmax(layer.input(0, FLOATS).tensor, -1, name=layer.name)


def reduce(kind: str, layer: Layer) -> Tensor:
    data = layer.input(0, ("bool",) if kind in ("any", "all") else NUMBERS)
    options = geometry.reduced_axes(layer, data)
    return call(nn.ReduceOp, [data.stored], layer.name, kind=kind, **options)


def cumsum(layer: Layer) -> Tensor:
    data, axis = layer.input(0, NUMBERS).stored, layer.integer(1, "axis")
    exclusive, reverse = layer.option("Exclusive", False), layer.option("Reverse", False)
    return reductions.cumsum(data, axis, exclusive, reverse, name=layer.name)


def arg_extreme(largest: bool, layer: Layer) -> Tensor:
    layer.options.ignore("OutputType")  # The output's own type says the same.
    data = layer.input(0, (*NUMBERS, "bool"))
    axis = axis_number(layer.integer(1, "axis"), len(data.shape))
    place = call(nn.TopKOp, [data.stored], layer.name, axis=axis, largest=largest, skips_nan=True)
    place = reshape(place, data.shape[:axis] + data.shape[axis + 1 :], layer.name)
    return converted(layer, place, layer.output_dtype(*INDICES))


def top_k(layer: Layer) -> list[Tensor]:
    count = layer.integer(1, "k")
    values, places = ranking.top_k(layer.input(0, NUMBERS).stored, count, name=layer.name)
    dtype = layer.operator.outputs[-1].dtype
    return [values, converted(layer, places, dtype if dtype in INTEGERS else "int32")]


CONVERTERS = {
    "AVERAGE_POOL_2D": partial(pool_2d, nn.Pooling.AVERAGE),
    "CUMSUM": cumsum,
    "L2_NORMALIZATION": l2_normalization,
    "L2_POOL_2D": l2_pool_2d,
    "LOCAL_RESPONSE_NORMALIZATION": local_response_normalization,
    "LOG_SOFTMAX": log_softmax,
    "MAX_POOL_2D": partial(pool_2d, nn.Pooling.MAX),
    "MEAN": partial(reduce, "mean"),
    "REDUCE_ALL": partial(reduce, "all"),
    "REDUCE_ANY": partial(reduce, "any"),
    "REDUCE_PROD": partial(reduce, "prod"),
    "SOFTMAX": softmax,
    "SUM": partial(reduce, "sum"),
}
"""For data that is not quantised."""

ON_STORED = {
    "ARG_MAX": partial(arg_extreme, True),
    "ARG_MIN": partial(arg_extreme, False),
    "REDUCE_MAX": partial(reduce, "max"),
    "REDUCE_MIN": partial(reduce, "min"),
    "TOPK_V2": top_k,
}
"""For any data. The stored integers of a quantised tensor have the order of its real numbers."""
