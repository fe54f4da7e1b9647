"""What ends a classifier: Softmax, ArgMax and TopK. Among equal scores the first wins."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.onnx import linear
from tenfold.frontend.onnx.call import FLOAT, Call
from tenfold.frontend.onnx.values import Activation, Grid, Value
from tenfold.frontend.onnx.view import View
from tenfold.language.te import Expr, Tensor, const, constant, functions, reduction
from tenfold.language.te.nodes import Select
from tenfold.operators.common import axis_number, ordered_sum, shape_of, stage

_NUMBERS = (*FLOAT, *BYTES, "int32")


def _lines(data: Activation, axis: int, stop: int) -> Tensor:
    """The values as [before, the axes from `axis` up to `stop`, after]."""
    parts = data.shape[:axis], data.shape[axis:stop], data.shape[stop:]
    return data.evaluated().view.reshaped(list(map(math.prod, parts))).arranged()


def _across(
    lines: Tensor, count: int, reducer: reduction.Reducer, term: Callable[..., Expr], name: str
) -> Tensor:
    """[before, count, after], by reducing `term(i, k, j, place)` over the places k of a line."""
    before, length, after = shape_of(lines)
    k = reduction.reduce_axis((0, length), "k")
    return stage((before, count, after), lambda i, n, j: reducer(term(i, k.var, j, n), k), name)


def softmax(call: Call) -> Activation:
    data = call.activation(0, FLOAT)
    one_axis = call.integer("opset", call.file.opset) >= 13
    axis = axis_number(call.integer("axis", -1 if one_axis else 1), len(data.shape))
    stop = axis + 1 if one_axis else len(data.shape)
    x = _lines(data, axis, stop)
    top = _across(x, 1, reduction.max, lambda i, k, j, _: x(i, k, j), f"{call.name}.max")
    powers = stage(
        shape_of(x), lambda i, k, j: functions.exp(x(i, k, j) - top(i, 0, j)), f"{call.name}.exp"
    )
    total = _across(
        x, 1, ordered_sum, lambda i, k, j, _: powers(i, k, j).astype("float64"), f"{call.name}.sum"
    )
    shares = stage(
        shape_of(x), lambda i, k, j: powers(i, k, j) / total(i, 0, j).astype("float32"), call.name
    )
    result = Activation(View.of(shares).reshaped(data.shape))
    if (given := data.byte_quantization) is None or given.scale <= 0:
        return result

    def fused(grid: Grid, name: str) -> Tensor | None:
        if not linear.has_kernel(grid, data):
            return None
        return _byte_softmax(_lines(Activation(data.view), axis, stop), given.scale, grid, name)

    return replace(result, fused=fused)


def _byte_softmax(x: Tensor, scale: float, grid: Grid, name: str) -> Tensor:
    """onnxruntime's QLinearSoftmax: a table of powers, added in order, and a whole 1 / scale."""
    largest_power = np.finfo(np.float32).max / np.float32(shape_of(x)[1])
    headroom = float(np.float32(math.log(largest_power))) - 5
    table = constant(np.exp(headroom - np.arange(256) * scale).astype(np.float32), f"{name}.table")
    top = _across(x, 1, reduction.max, lambda i, k, j, _: x(i, k, j), f"{name}.max")
    powers = stage(
        shape_of(x),
        lambda i, k, j: table((top(i, 0, j) - x(i, k, j)).astype("uint8").astype("int32")),
        f"{name}.exp",
    )
    total = _across(x, 1, ordered_sum, lambda i, k, j, _: powers(i, k, j), f"{name}.sum")
    steps = float(np.floor(np.float32(1) / np.float32(grid.scale)))

    def share(i: Expr, k: Expr, j: Expr) -> Expr:
        level = powers(i, k, j).astype("float64") * steps / total(i, 0, j).astype("float64")
        return linear.nearest(functions.nearbyint(level) + grid.zero_point, grid)

    return stage(shape_of(x), share, name)


def _keys(x: Tensor, nan_wins: Callable[[Expr], Expr] | None, name: str) -> Tensor:
    """Integers in the order of the scores. NaN is the greatest, or only where `nan_wins(place)`
    if that is given, and elsewhere the least."""
    if x.dtype != "float32":
        return x
    greatest = const(2**31 - 1, "int32")

    def key(i: Expr, k: Expr, j: Expr) -> Expr:
        score = x(i, k, j)
        size = functions.reinterpret("int32", score) & greatest
        nan = Select(nan_wins(k), greatest, -greatest) if nan_wins else greatest
        return Select(functions.isnan(score), nan, Select(score < 0, -size, size))

    return stage(shape_of(x), key, f"{name}.keys")


def _best(x: Tensor, largest: bool, last: bool, name: str) -> Tensor:
    """Where each line has its extreme."""
    extreme = reduction.max if largest else reduction.min
    best = _across(x, 1, extreme, lambda i, k, j, _: x(i, k, j), f"{name}.best")
    nowhere = const(0 if last else shape_of(x)[1] - 1, "int64")

    def place(i: Expr, k: Expr, j: Expr, _: Expr) -> Expr:
        return Select(x(i, k, j) == best(i, 0, j), k.astype("int64"), nowhere)

    return _across(x, 1, reduction.max if last else reduction.min, place, name)


def _leaders(x: Tensor, count: int, largest: bool, name: str) -> Tensor:
    """Where each line has its first `count` scores, from how many scores beat each."""

    def beats(i: Expr, k: Expr, j: Expr, n: Expr) -> Expr:
        theirs, ours = x(i, k, j), x(i, n, j)
        better = theirs > ours if largest else theirs < ours
        return (better | ((theirs == ours) & (k < n))).astype("int32")

    ranks = _across(x, shape_of(x)[1], reduction.sum, beats, f"{name}.ranks")

    def place(i: Expr, k: Expr, j: Expr, n: Expr) -> Expr:
        return Select(ranks(i, k, j) == n, k.astype("int64"), const(0, "int64"))

    return _across(x, count, reduction.max, place, name)


def arg_max(call: Call) -> Activation:
    """As in onnxruntime, a NaN wins in the first place of a line, and is passed over elsewhere."""
    data = call.activation(0, _NUMBERS)
    axis = axis_number(call.integer("axis", 0), len(data.shape))
    last = bool(call.integer("select_last_index", 0))
    keys = _keys(_lines(data, axis, axis + 1), lambda place: place == 0, call.name)
    places = _best(keys, True, last, call.name)
    kept = [1] * bool(call.integer("keepdims", 1))
    return Activation(
        View.of(places).reshaped((*data.shape[:axis], *kept, *data.shape[axis + 1 :]))
    )


def top_k(call: Call) -> list[Value]:
    """As in onnxruntime, NaN is above every number."""
    call.attributes.ignore("sorted")  # Without it any order will do.
    data, largest = call.activation(0, _NUMBERS), bool(call.integer("largest", 1))
    axis = axis_number(call.integer("axis", -1), len(data.shape))
    wanted = call.scalar(1, "k", 0)
    if not 1 <= wanted <= data.shape[axis]:
        raise TenfoldValueError(f"its k is {wanted}, which is not in 1 to {data.shape[axis]}")
    x, count, name = _lines(data, axis, axis + 1), int(wanted), f"{call.name}.indices"
    keys = _keys(x, None, call.name)
    places = (
        _best(keys, largest, False, name) if count == 1 else _leaders(keys, count, largest, name)
    )

    def score(i: Expr, n: Expr, j: Expr) -> Any:
        return x(i, places(i, n, j), j)

    shape = (*data.shape[:axis], count, *data.shape[axis + 1 :])
    tensors = stage(shape_of(places), score, call.name), places
    return [Activation(View.of(each).reshaped(shape)) for each in tensors]
