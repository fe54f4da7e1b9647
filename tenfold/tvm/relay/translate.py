"""Turns a Relay function into te tensors, from which its types are read too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tenfold import te
from tenfold.analysis.recursion import postorder
from tenfold.errors import TenfoldError, TenfoldIndexError, TenfoldTypeError, TenfoldValueError
from tenfold.language.operation import extents
from tenfold.tvm.relay.analysis import free_vars
from tenfold.tvm.relay.expr import Call, Constant, Expr, Function, TupleGetItem, Var
from tenfold.tvm.relay.ty import TensorType, TupleType, Type

Value: TypeAlias = "te.Tensor | tuple[Value, ...]"


def translate(
    function: Function, bound: Mapping[Var, NDArray[Any]], *, types_only: bool = False
) -> dict[Expr, Value]:
    """The value of each node, where `bound` makes constants of some parameters.

    With `types_only`, a scale or zero point need not be known, for a build may yet bind it.
    """
    if free := free_vars(function):
        names = ", ".join(repr(each.name_hint) for each in free)
        raise TenfoldValueError(f"the function uses {names}, which is not among its parameters")
    values: dict[Expr, Value] = {}
    for node in postorder(function.operands):
        operands = [values[each] for each in node.operands]
        if isinstance(node, Var):
            values[node] = _input(node, bound)
        elif isinstance(node, Constant):
            values[node] = te.constant(node.data)
        elif isinstance(node, Call):
            values[node] = _call(node, operands, types_only)
        elif isinstance(node, TupleGetItem):
            values[node] = _field(operands[0], node.index)
        else:
            values[node] = tuple(operands)
    found = type_of(values[function.body])
    if function.ret_type not in (None, found):
        raise TenfoldTypeError(
            f"the function returns {found}, not its ret_type {function.ret_type}"
        )
    return values


def type_of(value: Value) -> Type:
    if isinstance(value, tuple):
        return TupleType(map(type_of, value))
    return TensorType(extents(value), value.dtype)


def flattened(value: Value) -> list[te.Tensor]:
    return [t for each in value for t in flattened(each)] if isinstance(value, tuple) else [value]


def _input(var: Var, bound: Mapping[Var, NDArray[Any]]) -> te.Tensor:
    if var in bound:
        return te.constant(bound[var], var.name_hint)
    if var.type_annotation is None:
        raise TenfoldTypeError(f"the input {var.name_hint!r} has no type; give relay.var a shape")
    return te.placeholder(var.type_annotation.shape, var.type_annotation.dtype, var.name_hint)


def _field(value: Value, index: int) -> Value:
    if not isinstance(value, tuple):
        raise TenfoldTypeError(f"cannot take field {index} of {type_of(value)}, which is no tuple")
    if not 0 <= index < len(value):
        raise TenfoldIndexError(f"the tuple {type_of(value)} has no field {index}")
    return value[index]


def _call(call: Call, operands: list[Value], types_only: bool) -> te.Tensor:
    op = call.op
    try:
        for position, operand in enumerate(operands):
            wants_tuple = position < op.tuples
            if isinstance(operand, tuple) != wants_tuple:
                wanted = "a tuple" if wants_tuple else "a tensor"
                raise TenfoldTypeError(
                    f"argument {position + 1} must be {wanted}, not {type_of(operand)}"
                )
            if position in op.known:
                operands[position] = _known(operand, types_only)
        return op.function(*operands, **call.attrs)
    except TenfoldError as error:
        named = error.message.startswith(op.name)
        message = error.message if named else f"{op.name}: {error.message}"
        raise type(error)(message, location=call._location) from None


def _known(value: Value, types_only: bool) -> Value:
    if isinstance(value, tuple):
        return tuple(_known(each, types_only) for each in value)
    if isinstance(value.op, te.ConstantOp):
        return value
    if types_only:
        return te.constant(np.ones(extents(value), value.dtype))
    raise TenfoldValueError(
        f"scales and zero points must be known at the build, and {value.name!r} is not; "
        "use relay.const, or a variable that params binds"
    )
