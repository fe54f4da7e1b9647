"""What ends a classifier: Softmax, ArgMax and TopK."""

from __future__ import annotations

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.onnx.call import FLOAT, Call, Converter
from tenfold.frontend.onnx.movement import reshaped
from tenfold.language.te import Tensor

_NUMBERS = (*FLOAT, *BYTES, "int32")


def softmax(call: Call) -> Tensor:
    """Before operator set 13 it runs over all the axes from `axis` on."""
    data, one_axis = call.input(0, FLOAT), call.integer("opset", call.file.opset) >= 13
    axis = axis_number(call.integer("axis", -1 if one_axis else 1), data.ndim)
    return call.emit(nn.SoftmaxOp, data, axes=(axis,) if one_axis else (*range(axis, data.ndim),))


def arg_max(call: Call) -> Tensor:
    """As in onnxruntime, a NaN wins in the first place of a line, and is passed over elsewhere."""
    data, shape = call.input(0, _NUMBERS), call.shape(0)
    axis = axis_number(call.integer("axis", 0), data.ndim)
    last_wins, kept = (bool(call.integer(*x)) for x in (("select_last_index", 0), ("keepdims", 1)))
    places = call.emit(nn.TopKOp, data, axis=axis, last_wins=last_wins, skips_nan=True)
    return places if kept else reshaped(call, places, (*shape[:axis], *shape[axis + 1 :]))


def top_k(call: Call) -> list[Tensor]:
    call.attributes.ignore("sorted")  # Without it any order will do.
    data, largest = call.input(0, _NUMBERS), bool(call.integer("largest", 1))
    axis, count = axis_number(call.integer("axis", -1), data.ndim), call.scalar(1, "k", 0)
    size = call.shape(0)[axis]
    if not 1 <= count <= size:
        raise TenfoldValueError(f"its k is {count}, which is not in 1 to {size}")
    places = call.emit(nn.TopKOp, data, axis=axis, count=int(count), largest=largest)
    return [call.emit(nn.TakeAlongOp, data, places, axis=axis), places]


CONVERTERS: dict[str, Converter] = {
    "ArgMax": arg_max,
    "Softmax": softmax,
    "TopK": top_k,
}
