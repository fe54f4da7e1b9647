"""Sequences whose length is known while compiling, and optional values that are known to be there.

A sequence is a `TensorList` in its scope, and leaves no trace in the IR.
"""

from __future__ import annotations

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.onnx.call import Call, Converter, TensorList
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import concat, parts_of, reshaped
from tenfold.language.operation import extents
from tenfold.language.te import Tensor

_LONGEST = 2**12


def _sequence(call: Call, number: int = 0) -> tuple[Tensor, ...]:
    if not isinstance(value := call.inputs.read(number), TensorList):
        raise damaged(f"its input {number} is no sequence")
    return value.tensors


def _position(call: Call, number: int, default: int, last: int) -> int:
    """A place in the first input, up to `last`. A negative one counts from its end."""
    count = len(_sequence(call))
    if not -count <= (place := int(call.whole(number, "position", default))) <= last:
        raise damaged(f"it has no position {place} in a sequence of {count}")
    return place + count if place < 0 else place


def construct(call: Call) -> TensorList:
    dtype = call.input(0).dtype
    return TensorList(tuple(call.input(number, [dtype]) for number in range(len(call.inputs))))


def empty(call: Call) -> TensorList:
    call.attributes.ignore("dtype")  # The first tensor in it says that.
    return TensorList(())


def at(call: Call) -> Tensor:
    tensors = _sequence(call)
    return tensors[_position(call, 1, len(tensors), len(tensors) - 1)]


def insert(call: Call) -> TensorList:
    tensors = _sequence(call)
    new = call.input(1, [each.dtype for each in tensors[:1]])
    place = _position(call, 2, len(tensors), len(tensors))
    return TensorList((*tensors[:place], new, *tensors[place:]))


def erase(call: Call) -> TensorList:
    tensors = _sequence(call)
    place = _position(call, 1, -1, len(tensors) - 1)
    return TensorList((*tensors[:place], *tensors[place + 1 :]))


def split(call: Call) -> TensorList:
    """`split` is the size of every part but the last, or a list of all the sizes."""
    data, keeps_axis = call.input(0), call.integer("keepdims", 1) or call.has(1)
    shape, axis = extents(data), axis_number(call.integer("axis", 0), data.ndim)
    sizes = list(call.listed(1, "split") or ()) if call.has(1) else [1]
    if not call.has(1) or not call.shape(1):
        step, size = sizes[0], int(shape[axis])
        if step < 1:
            raise damaged(f"it splits into parts of {step}")
        if size > step * _LONGEST:
            raise TenfoldValueError(f"it makes more than {_LONGEST:,} tensors; use Slice or Scan")
        sizes = [min(step, size - start) for start in range(0, size, step)]
    parts, others = parts_of(call, data, axis, sizes), (*shape[:axis], *shape[axis + 1 :])
    return TensorList(tuple(x if keeps_axis else reshaped(call, x, others) for x in parts))


def join(call: Call) -> Tensor:
    if not (tensors := _sequence(call)):
        raise damaged("it joins a sequence that is empty")
    if call.integer("new_axis", 0):
        axis, shapes = axis_number(call.integer("axis"), tensors[0].ndim + 1), map(extents, tensors)
        longer = ((*shape[:axis], 1, *shape[axis:]) for shape in shapes)
        tensors = [reshaped(call, x, shape) for x, shape in zip(tensors, longer, strict=True)]
    return concat(call.on(*tensors))


def map_(call: Call) -> list[TensorList]:
    """Each input is a sequence as long as the first, or a tensor that every step sees."""
    count, given = len(_sequence(call)), list(map(call.inputs.read, range(len(call.inputs))))
    columns = [x.tensors if isinstance(x, TensorList) else [x] * count for x in given]
    if any(len(column) != count for column in columns):
        raise damaged("its sequences differ in length")
    rows = [call.subgraph("body", row) for row in zip(*columns, strict=True)]
    if not all(isinstance(each, Tensor) for row in rows for each in row):
        raise damaged("its body gives something that is no tensor")
    places = range(len(call.graph("body").outputs))
    return [TensorList(tuple(row[place] for row in rows)) for place in places]


def has_element(call: Call) -> Tensor:
    return call.tensor(np.array(call.inputs.read(0) is not None))


def same(call: Call) -> Tensor | TensorList:
    """Identity, and the operators that wrap and unwrap an optional value."""
    call.attributes.ignore("type")
    if (value := call.inputs.read(0)) is None:
        raise TenfoldValueError("its value is absent; export the model with a tensor there")
    return value


CONVERTERS: dict[str, Converter] = {
    "ConcatFromSequence": join,
    "Identity": same,
    "Optional": same,
    "OptionalGetElement": same,
    "OptionalHasElement": has_element,
    "SequenceAt": at,
    "SequenceConstruct": construct,
    "SequenceEmpty": empty,
    "SequenceErase": erase,
    "SequenceInsert": insert,
    "SequenceLength": lambda call: call.tensor(np.int64(len(_sequence(call)))),
    "SequenceMap": map_,
    "SplitToSequence": split,
}

LIMITS = {
    "Optional": "an absent value",
    **dict.fromkeys(
        ("SequenceAt", "SequenceErase", "SequenceInsert"), "a position that is computed at run time"
    ),
}
