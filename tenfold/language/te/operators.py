"""Arithmetic, comparisons, logic and casts: promotion, the checks, and constant folding."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.te import dtypes, nodes
from tenfold.language.te.expr import (
    NUMBERS,
    Const,
    Expr,
    ExprLike,
    FloatImm,
    IntImm,
    as_condition,
    as_expr,
    const,
)


def _truncdiv(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_FOLD: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "truncdiv": _truncdiv,
    "truncmod": lambda a, b: a - _truncdiv(a, b) * b,
    "min": lambda a, b: a if a < b else b,
    "max": lambda a, b: a if a > b else b,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_LEFT_IDENTITY = {"+": 0, "*": 1, "|": 0, "^": 0}
_RIGHT_IDENTITY = _LEFT_IDENTITY | {"-": 0, "//": 1, "truncdiv": 1, "<<": 0, ">>": 0}


def cast(dtype: Any, value: ExprLike) -> Expr:
    """`value` converted to `dtype`. A scalar cast to a vector dtype fills every lane."""
    target = dtypes.parse(dtype)
    expr = _literal(value, target.element)
    source = expr.type
    if source == target:
        return expr
    if source.lanes == 1 and target.lanes > 1:
        return nodes.Broadcast(cast(target.element, expr), target.lanes)
    if source.lanes != target.lanes:
        raise TenfoldTypeError(
            f"cannot cast {source.name} to {target.name}; "
            f"keep the lanes, as in {target.with_lanes(source.lanes).name}"
        )
    if target.is_bool:
        return compare("!=", expr, const(0, source.element))
    if isinstance(expr, IntImm) and target.element == "float32":
        # By way of a Python float, it would be rounded twice.
        return const(np.array(expr.value, source.name).astype("float32"), target.name)
    if isinstance(expr, Const):
        return const(expr.value, target.name)
    return nodes.Cast(target.name, expr)


def _literal(value: ExprLike, meets: str) -> Expr:
    """A Python float is float32, but need not fit that if it is about to become float64."""
    if meets == "float64" and isinstance(value, float):
        return FloatImm(meets, value)
    return as_expr(value)


def promoted(a: ExprLike, b: ExprLike) -> tuple[Expr, Expr]:
    """Both operands in their common dtype."""
    x, y = _literal(a, getattr(b, "dtype", "")), _literal(b, getattr(a, "dtype", ""))
    x_type, y_type = x.type, y.type
    if x_type == y_type:
        return x, y
    common = dtypes.promote(x_type, y_type).name
    return cast(common, x), cast(common, y)


def _number(constant: Const) -> Any:
    return constant.type.rounded(constant.value) if constant.type.is_float else constant.value


def _folded(op: str, a: Const, b: Const) -> Expr | None:
    type_ = a.type
    result = _FOLD[op](_number(a), _number(b))
    if op in nodes.COMPARISONS:
        return IntImm("bool", result)
    if type_.is_float:
        # float64 has over twice the digits of the narrower floats, so rounding twice is exact.
        return FloatImm(a.dtype, type_.rounded(result))
    if a.dtype == "int32" and op in ("+", "*") and type_.wrap(result) != result:
        return None  # It wraps as a value, but not as a size such as rows * columns.
    return IntImm(a.dtype, type_.wrap(result))


def _binary(op: str, a: Expr, b: Expr) -> Expr:
    if isinstance(a, Const) and isinstance(b, Const):
        if (folded := _folded(op, a, b)) is not None:
            return folded
    # No identity is applied to floats: x * 0.0 may be NaN, and x + 0.0 changes a negative zero.
    elif isinstance(b, IntImm) and b.value == _RIGHT_IDENTITY.get(op):
        return a
    elif isinstance(a, IntImm) and a.value == _LEFT_IDENTITY.get(op):
        return b
    return nodes.Binary(op, a, b)


def arithmetic(op: str, a: ExprLike, b: ExprLike) -> Expr:
    """`+`, `-`, `*`, `min` or `max`."""
    x, y = promoted(a, b)
    if x.type.is_bool and op in ("+", "-"):
        raise TenfoldTypeError(
            f"{op} on two bools would keep only the lowest bit of the result; "
            "cast one with .astype('int32') to count, or use | or ^"
        )
    return _binary(op, x, y)


def extreme(op: str, a: ExprLike, b: ExprLike) -> Expr:
    """`min` or `max` as IEEE 754 orders floats: a NaN on either side wins, and -0 is below 0."""
    x, y = promoted(a, b)
    return nodes.Call(x.dtype, f"{op}imum", [x, y]) if x.type.is_float else _binary(op, x, y)


def compare(op: str, a: Any, b: Any) -> Expr:
    return _binary(op, *promoted(a, b))


def _uniform(expr: Expr) -> Any:
    """The number that `expr` is in every lane, or `None`."""
    scalar = expr.operands[0] if isinstance(expr, nodes.Broadcast) else expr
    return _number(scalar) if isinstance(scalar, Const) else None


def _divide(op: str, a: ExprLike, b: ExprLike) -> Expr:
    x, y = promoted(a, b)
    if x.type.is_float and op != "/":
        raise TenfoldTypeError(
            f"{op} needs integers, and its operands are {x.dtype}; use / and te.floor, or te.fmod"
        )
    if _uniform(y) == 0:
        raise TenfoldValueError(f"division of {x} by the constant zero")
    return _binary(op, x, y)


def true_divide(a: ExprLike, b: ExprLike) -> Expr:
    """Python's `/`, which is refused for two signed integers because its rounding is unclear."""
    operands = (_literal(value, "float64") for value in (a, b))
    if all(operand.type.is_signed for operand in operands):
        raise TenfoldTypeError(
            f"{a} / {b} divides two integers, which could round either way; "
            "use // or te.truncdiv, or cast one to a float"
        )
    return div(a, b)


def div(a: ExprLike, b: ExprLike) -> Expr:
    """Division as in C: exact for floats, toward zero for integers."""
    x, y = promoted(a, b)
    return _divide("/" if x.type.is_float else "truncdiv", x, y)


def floordiv(a: ExprLike, b: ExprLike) -> Expr:
    """The integer quotient, rounded down. At run time, `a // 0` is 0."""
    return _divide("//", a, b)


def floormod(a: ExprLike, b: ExprLike) -> Expr:
    """The remainder with the sign of `b`. At run time, `a % 0` is `a`."""
    return _divide("%", a, b)


def truncdiv(a: ExprLike, b: ExprLike) -> Expr:
    """The integer quotient, rounded toward zero."""
    return _divide("truncdiv", a, b)


def truncmod(a: ExprLike, b: ExprLike) -> Expr:
    """The remainder with the sign of `a`."""
    return _divide("truncmod", a, b)


def ceildiv(a: ExprLike, b: ExprLike) -> Expr:
    """`(a + b - 1) // b`, which is the quotient rounded up if `b` is positive."""
    x, y = promoted(a, b)
    return floordiv(x + y - const(1, x.dtype), y)


def bitwise(op: str, a: ExprLike, b: ExprLike) -> Expr:
    """`<<`, `>>`, `&`, `|` or `^`. A Python int takes the dtype of the other operand."""
    x, y = as_expr(a), as_expr(b)
    if x.type.is_float or y.type.is_float:
        raise TenfoldTypeError(f"{op} needs integers, and its operands are {x.dtype} and {y.dtype}")
    if isinstance(a, NUMBERS):
        x = const(a, y.dtype)
    elif isinstance(b, NUMBERS):
        y = const(b, x.dtype)
    x, y = promoted(x, y)
    if op in ("<<", ">>") and (amount := _uniform(y)) is not None and not 0 <= amount < x.type.bits:
        raise TenfoldValueError(
            f"cannot shift {x.dtype} by {amount}; the amount must be 0 to {x.type.bits - 1}"
        )
    if x.dtype == "bool" and op in ("&", "|"):
        return _logical("and" if op == "&" else "or", x, y)
    return _binary(op, x, y)


def negate(value: ExprLike) -> Expr:
    x = as_expr(value)
    if x.type.kind == "uint":
        way = (
            "subtract it from 0 to wrap" if x.type.bits == 64 else "cast it to a wider signed dtype"
        )
        raise TenfoldTypeError(f"cannot negate {x}, which is {x.dtype}; {way}")
    if not x.type.is_float:
        return x * const(-1, x.dtype)
    return FloatImm(x.dtype, -x.value) if isinstance(x, Const) else nodes.Call(x.dtype, "-", [x])


def invert(value: ExprLike) -> Expr:
    x = as_expr(value)
    if x.type.is_float:
        raise TenfoldTypeError(f"~ needs an integer or a bool, and {x} is {x.dtype}")
    if isinstance(x, Const):
        return IntImm(x.dtype, x.type.wrap(~x.value))
    return nodes.Call(x.dtype, "~", [x])


def _logical(op: str, a: Expr, b: Expr) -> Expr:
    a, b = promoted(a, b)
    if a.type.lanes > 1:
        return nodes.Binary("&" if op == "and" else "|", a, b)
    for constant, other in ((a, b), (b, a)):
        if isinstance(constant, Const):
            return other if bool(constant) == (op == "and") else constant
    return nodes.Logical(op, a, b)


def _chain(op: str, name: str, conditions: tuple[ExprLike, ...]) -> Expr:
    if not conditions:
        raise TenfoldValueError(f"te.{name} needs at least one condition")
    checked = (as_condition(condition, f"an operand of te.{name}") for condition in conditions)
    return reduce(lambda a, b: _logical(op, a, b), checked)


def all_of(*conditions: ExprLike) -> Expr:
    """Whether all hold. A condition reads tensors only where those before it hold."""
    return _chain("and", "all", conditions)


def any_of(*conditions: ExprLike) -> Expr:
    """Whether any holds. A condition reads tensors only where none before it holds."""
    return _chain("or", "any", conditions)


def if_then_else(cond: ExprLike, t: ExprLike, f: ExprLike) -> Expr:
    """`t` where `cond` holds and `f` elsewhere. Only the chosen side is evaluated."""
    condition = as_condition(cond, "the condition of if_then_else")
    a, b = promoted(t, f)
    if condition.type.lanes > 1:
        raise TenfoldTypeError("if_then_else needs a scalar condition; use Select for vectors")
    if isinstance(condition, Const):
        return a if condition else b
    return nodes.IfThenElse(condition, a, b)
