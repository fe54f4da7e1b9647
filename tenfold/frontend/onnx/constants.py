"""The operators that make a constant."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.frontend.models.fields import refuse_unread
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.file import damaged
from tenfold.language.te import Tensor


def constant(call: Call) -> Tensor:
    for name in ("value_int", "value_ints", "value_float", "value_floats"):
        if isinstance(value := call.attributes.read(name), int | float | tuple):
            return call.tensor(np.array(value).astype(np.int64 if "int" in name else np.float32))
    array = _value(call)
    call.known.raise_budget(array.size)
    return call.tensor(array)


def constant_of_shape(call: Call) -> Tensor:
    value = _value(call) if "value" in call.attributes else np.zeros(1, np.float32)
    if value.size != 1:
        raise damaged("its value is not one number")
    return call.emit(nn.BroadcastOp, value.reshape(()), shape=call.listed(0, "shape") or ())


def _value(call: Call) -> NDArray[Any]:
    if not hasattr(tensor := call.attributes.read("value"), "dims"):
        refuse_unread(call.attributes)
        raise damaged("its value is not a tensor")
    return call.file.array(tensor)


def shape(call: Call) -> Tensor:
    sizes = call.shape(0)
    part = sizes[call.integer("start", 0) : call.integer("end", len(sizes))]
    return call.tensor(np.array(part, np.int64))


CONVERTERS: dict[str, Converter] = {
    "Constant": constant,
    "ConstantOfShape": constant_of_shape,
    "Shape": shape,
}
