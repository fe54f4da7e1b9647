"""The reductions along axes, and the running sums and products."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from tenfold.dialects import nn
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.dtypes import INDICES, NUMBERS
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.movement import reshaped
from tenfold.frontend.onnx.products import converted, widened
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.nodes import Select


def _along(call: Call) -> dict[str, tuple[int, ...] | bool]:
    """The properties of the node's `nn.reduce`, but its kind."""
    rank, given = call.input(0).ndim, call.listed(1, "axes")
    default = () if call.integer("noop_with_empty_axes", 0) else range(rank)
    axes = {axis_number(axis, rank) for axis in given or default}
    return {"axes": tuple(sorted(axes)), "keep_axes": bool(call.integer("keepdims", 1))}


def reduce(kind: nn.Reduction, call: Call) -> Tensor:
    data, options = call.input(0), _along(call)
    return call.emit(nn.ReduceOp, data, kind=kind, **options) if options["axes"] else data


def _real(call: Call) -> Tensor:
    """The data as floats that its sums are safe in."""
    data = widened(call, call.input(0, NUMBERS))
    return converted(call, data, "float64") if "int" in data.dtype else data


def sum_of(term: Callable[[Expr], Expr], call: Call) -> Tensor:
    terms = call.map(term, widened(call, data := call.input(0, NUMBERS)))
    return converted(call, reduce(nn.Reduction.SUM, call.on(terms, call.optional(1))), data.dtype)


def _square(x: Expr) -> Expr:
    return x * x


def l2(call: Call) -> Tensor:
    total = call.emit(nn.ReduceOp, call.map(_square, _real(call)), kind="sum", **_along(call))
    return converted(call, call.map(functions.sqrt, total), call.input(0).dtype)


def log_sum(call: Call) -> Tensor:
    total = call.emit(nn.ReduceOp, _real(call), kind="sum", **_along(call))
    return converted(call, call.map(functions.log, total), call.input(0).dtype)


def log_sum_exp(call: Call) -> Tensor:
    """The greatest element is taken out first, unless it is infinite."""
    data, options = _real(call), _along(call)
    top = call.emit(nn.ReduceOp, data, kind="max", axes=options["axes"], keep_axes=True)
    shift = call.map(lambda x: Select(functions.isfinite(x), x, const(0, x.dtype)), top)
    powers = call.map(lambda x, by: functions.exp(x - by), data, shift)
    total = call.emit(nn.ReduceOp, powers, kind="sum", **options)
    result = call.map(
        operator.add, call.map(functions.log, total), reshaped(call, shift, extents(total))
    )
    return converted(call, result, call.input(0).dtype)


def cumulate(kind: nn.Reduction, call: Call) -> Tensor:
    data = call.input(0, NUMBERS)
    call.input(1, INDICES)
    axis = axis_number(call.scalar(1, "axis", 0), data.ndim)
    flags = {name: bool(call.integer(name, 0)) for name in ("exclusive", "reverse")}
    return call.emit(nn.CumulateOp, data, kind=kind, axis=axis, **flags)


CONVERTERS: dict[str, Converter] = {
    "CumProd": partial(cumulate, nn.Reduction.PROD),
    "CumSum": partial(cumulate, nn.Reduction.SUM),
    "ReduceL1": partial(sum_of, functions.abs),
    "ReduceL2": l2,
    "ReduceLogSum": log_sum,
    "ReduceLogSumExp": log_sum_exp,
    "ReduceMax": partial(reduce, nn.Reduction.MAX),
    "ReduceMean": partial(reduce, nn.Reduction.MEAN),
    "ReduceMin": partial(reduce, nn.Reduction.MIN),
    "ReduceProd": partial(reduce, nn.Reduction.PROD),
    "ReduceSum": partial(reduce, nn.Reduction.SUM),
    "ReduceSumSquare": partial(sum_of, _square),
}
