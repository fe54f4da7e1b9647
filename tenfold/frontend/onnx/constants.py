"""The operators that make a constant."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import nn
from tenfold.frontend.models.dtypes import NUMBERS
from tenfold.frontend.models.fields import refuse_unread
from tenfold.frontend.models.size_arithmetic import size_tensor
from tenfold.frontend.nn.indexing import arange, positions
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.file import damaged, dtype_named
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.expr import as_expr
from tenfold.symbolic.sizes import Size, axes_of, greater


def constant(call: Call) -> Tensor:
    for name in ("value_int", "value_ints", "value_float", "value_floats"):
        value = call.attributes.read(name)
        numbers = value if isinstance(value, tuple) else [value]
        if all(isinstance(each, int | float) for each in numbers):
            call.known.raise_budget(len(numbers))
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
    tensor = call.attributes.read("sparse_value" if "sparse_value" in call.attributes else "value")
    if not hasattr(tensor, "dims"):
        refuse_unread(call.attributes)
        raise damaged("its value is not a tensor")
    return call.file.array(tensor)


def shape(call: Call) -> Tensor:
    sizes = call.shape(0)
    part = sizes[call.integer("start", 0) : call.integer("end", len(sizes))]
    return size_tensor(part, call.name)


def size(call: Call) -> Tensor:
    return call.emit(nn.ReshapeOp, size_tensor([math.prod(call.shape(0))], call.name), shape=())


def range_(call: Call) -> Tensor:
    """float16 is computed in float32. Floats that are whole numbers may be open sizes."""
    dtype, roles = call.input(0, NUMBERS).dtype, enumerate(("start", "limit", "delta"))
    call.attributes.accept("stash_type", 1)
    for position in (1, 2):
        call.input(position, [dtype])
    whole: list[Any] = [call.known.sizes.whole_number(call.input(n)) for n in range(3)]
    is_open = all(each is not None for each in whole) and bool(axes_of(whole))
    start, limit, delta = whole if is_open else (call.scalar(n, role, 0) for n, role in roles)
    wide = "int64" if "int" in dtype else "float32" if dtype == "float16" else dtype
    if is_open or "int" in dtype:
        count = delta and -((start - limit) // delta)
    else:
        count = np.ceil(np.float64(np.subtract(limit, start, dtype=wide)) / delta)
        count = int(count) if math.isfinite(count) else None
    if delta == 0 or count is None:
        raise damaged(f"it counts from {start} to {limit} in steps of {delta}")

    def number(value: Any) -> Expr:
        return as_expr(value).astype(wide) if isinstance(value, Size) else const(value, wide)

    def element(step: Expr) -> Expr:
        return (step.astype(wide) * number(delta) + number(start)).astype(dtype)

    return call.map(element, arange(greater(count, 0), call.name))


def eye_like(call: Call) -> Tensor:
    code, diagonal = call.integer("dtype", 0), call.integer("k", 0)
    dtype = dtype_named(code, "its output") if code else call.input(0).dtype
    if len(shape := call.shape(0)) != 2:
        raise damaged(f"its input of shape {list(shape)} is no matrix")
    places = (positions(shape, axis, call.name) for axis in (0, 1))
    return call.map(lambda row, column: (column - row == diagonal).astype(dtype), *places)


CONVERTERS: dict[str, Converter] = {
    "Constant": constant,
    "ConstantOfShape": constant_of_shape,
    "EyeLike": eye_like,
    "Range": range_,
    "Shape": shape,
    "Size": size,
}

LIMITS = {"Constant": "strings"}
