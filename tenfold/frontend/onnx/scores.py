"""What ends a classifier: softmax and its kin, ArgMax, ArgMin and TopK."""

from __future__ import annotations

import math
from functools import partial

from tenfold.dialects import nn
from tenfold.dialects.operator import OperatorOp
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.dtypes import FLOATS, NUMBERS
from tenfold.frontend.nn.indexing import arange
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.movement import reshaped
from tenfold.language.te import Tensor


def _line_axes(call: Call) -> tuple[int, ...]:
    """Before operator set 13 a line runs over all the axes from `axis` on."""
    rank, one_axis = call.input(0).ndim, call.integer("opset", call.file.opset) >= 13
    axis = axis_number(call.integer("axis", -1 if one_axis else 1), rank)
    return (axis,) if one_axis else (*range(axis, rank),)


def softmax(call: Call, kind: type[OperatorOp] = nn.SoftmaxOp) -> Tensor:
    return call.emit(kind, call.input(0, FLOATS), axes=_line_axes(call))


def hardmax(call: Call) -> Tensor:
    data, shape, axes = call.input(0, FLOATS), call.shape(0), _line_axes(call)
    if not (length := math.prod(shape[axis] for axis in axes)):
        return data
    lines = reshaped(call, data, (*shape[: axes[0]], length, math.prod(shape[axes[-1] + 1 :])))
    best = call.emit(nn.TopKOp, lines, axis=axes[0], skips_nan=True)
    places = reshaped(call, arange(length, call.name), (length, 1))
    return reshaped(call, call.map(lambda a, b: (a == b).astype(data.dtype), best, places), shape)


def arg_extreme(largest: bool, call: Call) -> Tensor:
    """As in onnxruntime, a NaN wins in the first place of a line, and is passed over elsewhere."""
    data, shape = call.input(0, NUMBERS), call.shape(0)
    axis = axis_number(call.integer("axis", 0), data.ndim)
    last_wins = call.integer("select_last_index", 0)
    options = {"largest": largest, "last_wins": bool(last_wins), "skips_nan": True}
    places = call.emit(nn.TopKOp, data, axis=axis, **options)
    if call.integer("keepdims", 1):
        return places
    return reshaped(call, places, (*shape[:axis], *shape[axis + 1 :]))


def top_k(call: Call) -> list[Tensor]:
    call.attributes.ignore("sorted")  # Without it any order will do.
    data, largest = call.input(0, NUMBERS), bool(call.integer("largest", 1))
    axis, count = axis_number(call.integer("axis", -1), data.ndim), call.whole(1, "k", -1)
    size = call.shape(0)[axis]
    if not 0 <= count <= size:
        raise TenfoldValueError(f"its k is {count}, which is not in 0 to {size}")
    places = call.emit(nn.TopKOp, data, axis=axis, count=int(count), largest=largest)
    return [call.emit(nn.TakeAlongOp, data, places, axis=axis), places]


CONVERTERS: dict[str, Converter] = {
    "ArgMax": partial(arg_extreme, True),
    "ArgMin": partial(arg_extreme, False),
    "Hardmax": hardmax,
    "LogSoftmax": partial(softmax, kind=nn.LogSoftmaxOp),
    "Softmax": softmax,
    "TopK": top_k,
}
LIMITS = {"TopK": "A k that is computed at run time"}
