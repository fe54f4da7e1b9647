"""Follows the arithmetic that a model does on the shapes of its tensors, where those are open.

A file reads a shape as a tensor, computes with it, and gives the result to a reshape or a slice.
Those ops are translated like any others, so they are right if they must run. This works out what
each of their elements is at every call.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.constants import moved
from tenfold.analysis.recursion import postorder
from tenfold.dialects import nn
from tenfold.language import operation
from tenfold.language.operation import ElementwiseCall, OperatorCall, extents
from tenfold.language.te import Expr, Operation, PlaceholderOp, Tensor, constant, folding
from tenfold.language.te.dtypes import DType
from tenfold.language.te.expr import Binary, Call, Cast, Const, OpenSize
from tenfold.language.te.nodes import Select
from tenfold.symbolic.sizes import (
    Extent,
    OpenAxis,
    OpenSizeError,
    Size,
    axes_of,
    greater,
    largest,
    lesser,
    smallest,
)

Elements = NDArray[np.object_]

_MOST_ELEMENTS = 256
_EXACT_FLOATS = {"float16": 2**11, "float32": 2**24, "float64": 2**53}
_MOVES = (nn.ReshapeOp, nn.TransposeOp, nn.SliceOp, nn.ConcatOp, nn.BroadcastOp, nn.GatherOp)
_REDUCTIONS = {"sum": operator.add, "prod": operator.mul, "min": lesser, "max": greater}
_STEPS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "min": lesser,
    "max": greater,
    "//": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": lambda a, b: not a - b,
    "!=": lambda a, b: bool(a - b),
    "truncdiv": lambda a, b: a // b if (a < 0) == (b < 0) else -(-a // b),
    "truncmod": lambda a, b: a % b if (a < 0) == (b < 0) else -(-a % b),
}


class _UnknownError(Exception):
    """An element is no expression in the open axes."""


class _Ratio(NamedTuple):
    """A float that is exactly an open size over a power of two."""

    top: Extent
    bottom: int = 1


def size_tensor(sizes: Sequence[Extent], name: str, dtype: str = "int64") -> Tensor:
    """A vector of these sizes: a constant if they are all fixed."""
    if all(isinstance(size, int) for size in sizes):
        return constant(np.array(sizes, dtype), name)
    return operation.call(nn.SizesOp, [], name, dtype, values=tuple(sizes))


class SizeArithmetic:
    """`known` gives the array of a constant tensor, and `None` for any other."""

    def __init__(self, known: Callable[[Tensor], NDArray[Any] | None]) -> None:
        self._known = known
        self._elements: dict[Operation, Elements | None] = {}

    def integers(self, tensor: Tensor) -> list[Extent] | None:
        """The elements of a tensor of integers that comes from open sizes, and else `None`."""
        elements = self._of(tensor) if "int" in tensor.dtype else None
        return None if elements is None else elements.ravel().tolist()

    def whole_number(self, tensor: Tensor) -> Extent | None:
        """The one element of a tensor of any dtype, if it is an integer or an open size."""
        try:
            self._of(tensor)
            (element,) = self._operand(tensor).flat
            top, bottom = _ratio(element)
        except (_UnknownError, ValueError):
            return None
        return top // bottom if top % bottom == 0 else None

    def axes(self, tensor: Tensor) -> list[OpenAxis]:
        """The open axes that a tensor is computed from, if it needs no input of the model."""
        ops = list(postorder([tensor.op], lambda op: (each.op for each in op.input_tensors)))
        if any(isinstance(op, PlaceholderOp) for op in ops):
            return []
        options = (op.options.values() for op in ops if isinstance(op, OperatorCall))
        return axes_of(n for each in options for one in each if isinstance(one, tuple) for n in one)

    def folded(self, tensor: Tensor) -> Tensor:
        """A constant in place of a tensor that comes from a shape, but from no open size in it."""
        if (elements := self._of(tensor)) is None or any(map(_is_open, elements.flat)):
            return tensor
        return constant(elements.astype(tensor.dtype), tensor.name)

    def _of(self, tensor: Tensor) -> Elements | None:
        def unvisited(op: Operation) -> list[Operation]:
            is_wanted = op not in self._elements and _is_small(op)
            return [each.op for each in op.input_tensors] if is_wanted else []

        for op in postorder([tensor.op], unvisited):
            if op not in self._elements:
                try:
                    self._elements[op] = self._evaluate(op) if _is_small(op) else None
                except (_UnknownError, OpenSizeError, ArithmeticError):
                    self._elements[op] = None
        return self._elements[tensor.op]

    def _evaluate(self, op: Any) -> Elements | None:
        shape = extents(op.output(0))
        if op.kind is nn.SizesOp:
            return _array(op.options["values"], shape)
        if all(self._elements[each.op] is None for each in op.inputs):
            return None
        inputs: list[Any] = list(map(self._operand, op.inputs))
        if isinstance(op, ElementwiseCall):
            columns = (np.broadcast_to(each, shape).flat for each in inputs)
            rows = (dict(zip(op.elements, row, strict=True)) for row in zip(*columns, strict=True))
            return _array([_value(op.body, row) for row in rows], shape)
        if op.kind in _MOVES and not op.is_open:
            if op.kind is nn.GatherOp:
                inputs[1] = inputs[1].astype(np.int64)
            result = moved(op.kind, op.options, inputs)
            return result if isinstance(result, np.ndarray) else _array([result], ())
        if op.kind is nn.ReduceOp and "int" in op.output(0).dtype and math.prod(shape) == 1:
            step = _REDUCTIONS.get(op.options["kind"])
            return step and _array([reduce(step, inputs[0].flat)], shape)
        return None

    def _operand(self, tensor: Tensor) -> Elements:
        if (elements := self._elements[tensor.op]) is not None:
            return elements
        if not _has_few_elements(tensor) or (array := self._known(tensor)) is None:
            raise _UnknownError
        return array.astype(object)


def _has_few_elements(tensor: Tensor) -> bool:
    count = math.prod(extents(tensor))
    return isinstance(count, int) and count <= _MOST_ELEMENTS


def _is_small(op: Operation) -> bool:
    return isinstance(op, OperatorCall) and _has_few_elements(op.output(0))


def _is_open(element: object) -> bool:
    return isinstance(element, Size | _Ratio)


def _array(values: Sequence[Any], shape: Sequence[int]) -> Elements:
    return np.fromiter(values, object, len(values)).reshape(shape)


def _value(node: Expr, given: dict[Any, Any]) -> Any:
    """What a formula gives for these elements: a number, a `Size` or a `_Ratio`."""
    value = partial(_value, given=given)
    match node:
        case Const():
            return node.type.rounded(node.value) if node.type.is_float else node.value
        case OpenSize():
            return node.open_size
        case Select(operands=(condition, then, otherwise)):
            return value(then if value(condition) else otherwise)
        case Cast():
            return _cast(value(node.value), node.type)
        case Binary(op="and" | "or"):
            return (all if node.op == "and" else any)(map(value, node.operands))
        case Binary():
            return _binary(node.op, node.a.type, value(node.a), value(node.b))
        case Call(name="~", dtype="bool"):
            return not value(node.operands[0])
        case Call(name="abs") if not node.type.is_float:
            return _checked(abs(value(node.operands[0])), node.type)
        case Call(name="floor" | "ceil"):
            top, bottom = _ratio(value(node.operands[0]))
            whole = top // bottom if node.name == "floor" else -(-top // bottom)
            return _checked(_Ratio(whole), node.type)
        case _ if node in given:
            return given[node]
        case _:
            raise _UnknownError


def _cast(value: Any, type_: DType) -> Any:
    top, bottom = _ratio(value)
    if type_.is_float:
        return _checked(_Ratio(top, bottom), type_)
    return _checked(_STEPS["truncdiv"](top, bottom), type_)


def _binary(op: str, type_: DType, a: Any, b: Any) -> Any:
    if not (_is_open(a) or _is_open(b)):
        result = folding.fold(op, type_, a, b)
    elif type_.is_float:
        result = _checked(_on_ratios(op, _ratio(a), _ratio(b)), type_)
    elif op in _STEPS and (op not in ("//", "%", "truncdiv", "truncmod") or b):
        result = _STEPS[op](a, b)
        result = result if op in folding.COMPARISONS else _checked(result, type_)
    else:
        result = None
    if result is None:
        raise _UnknownError
    return result


def _ratio(value: Any) -> _Ratio:
    if _is_open(value):
        return value if isinstance(value, _Ratio) else _Ratio(value)
    if not math.isfinite(value):
        raise _UnknownError
    return _Ratio(*Fraction(value).as_integer_ratio())


def _on_ratios(op: str, a: _Ratio, b: _Ratio) -> _Ratio:
    if op in ("+", "-"):
        return _Ratio(_STEPS[op](a.top * b.bottom, b.top * a.bottom), a.bottom * b.bottom)
    if op == "*":
        return _Ratio(a.top * b.top, a.bottom * b.bottom)
    if op == "/" and isinstance(b.top, int) and b.top > 0 and b.top.bit_count() == 1:
        return _Ratio(a.top * b.bottom, a.bottom * b.top)
    raise _UnknownError


def _checked(value: Any, type_: DType) -> Any:
    """The value, if that dtype holds it exactly at every call."""
    if not isinstance(value, _Ratio):
        if type_.lowest <= smallest(value) and largest(value) <= type_.highest:
            return value
    elif isinstance(value.top, int):
        if (rounded := type_.rounded(value.top / value.bottom)) * value.bottom == value.top:
            return rounded
    elif max(largest(abs(value.top)), value.bottom) <= _EXACT_FLOATS[type_.name]:
        return value
    raise _UnknownError
