"""The operators that only ever make constants here, such as those that work out a shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.frontend.models.fields import refuse_unread
from tenfold.frontend.onnx.call import Call, broadcast
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.values import Constant
from tenfold.operators.common import axis_number


def constant(call: Call) -> Constant:
    for name in ("value_int", "value_ints", "value_float", "value_floats"):
        if isinstance(value := call.attributes.read(name), int | float | tuple):
            return Constant(np.array(value).astype(np.int64 if "int" in name else np.float32))
    array = _value(call)
    call.budget.earn(array.size)
    return Constant(array)


def constant_of_shape(call: Call) -> Constant:
    value = _value(call) if "value" in call.attributes else np.zeros(1, np.float32)
    if value.size != 1:
        raise damaged("its value is not one number")
    call.budget.spend(shape := call.listed(0, "shape") or ())
    return Constant(np.full(shape, value.ravel()[0]))


def _value(call: Call) -> NDArray[Any]:
    if not hasattr(tensor := call.attributes.read("value"), "dims"):
        refuse_unread(call.attributes)
        raise damaged("its value is not a tensor")
    return call.file.array(tensor)


def shape(call: Call) -> Constant:
    sizes = call.value(0).shape
    return Constant(
        np.array(sizes[call.integer("start", 0) : call.integer("end", len(sizes))], np.int64)
    )


def gather(call: Call) -> Constant:
    data, indices = call.array(0, "data"), call.array(1, "indices", ("int32", "int64"))
    axis = axis_number(call.integer("axis", 0), data.ndim)
    if not data.size or ((indices < -data.shape[axis]) | (indices >= data.shape[axis])).any():
        raise damaged(f"an index is outside an axis of size {data.shape[axis]}")
    call.budget.spend((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]))
    return Constant(np.asarray(data.take(indices, axis)))


def expand(call: Call) -> Constant:
    data, wanted = call.constant(0, "data"), call.listed(1, "shape") or ()
    call.budget.spend(sizes := broadcast(data.shape, wanted))
    return data.moved(lambda array: np.broadcast_to(array, sizes))


def elementwise(call: Call, function: Callable[..., Any], count: int) -> Constant:
    arrays = [call.array(number, "input") for number in range(count)]
    call.budget.spend(broadcast(*(array.shape for array in arrays)))
    try:
        return Constant(np.asarray(function(*arrays)))
    except (TypeError, ValueError) as error:
        raise damaged(f"its constants do not suit it ({error})") from None


def power(base: NDArray[Any], exponent: NDArray[Any]) -> NDArray[Any]:
    return np.power(base, exponent).astype(base.dtype)
