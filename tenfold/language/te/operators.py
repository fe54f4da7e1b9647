"""The operators that Python has no symbol for: divisions, extremes and conditionals."""

from __future__ import annotations

from functools import reduce

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.te import nodes
from tenfold.language.te.expr import (
    Call,
    Const,
    Expr,
    ExprLike,
    arithmetic,
    as_condition,
    const,
    logical,
    promoted,
)


def extreme(op: str, a: ExprLike, b: ExprLike) -> Expr:
    """`min` or `max` as IEEE 754 orders floats: a NaN on either side wins, and -0 is below 0."""
    x, y = promoted(a, b)
    return Call(x.dtype, f"{op}imum", [x, y]) if x.type.is_float else arithmetic(op, x, y)


def floordiv(a: ExprLike, b: ExprLike) -> Expr:
    """Returns the integer `a // b`, rounded down. At run time, `a // 0` is 0."""
    return arithmetic("//", a, b)


def floormod(a: ExprLike, b: ExprLike) -> Expr:
    """Returns `a % b`, with the sign of `b`. At run time, `a % 0` is `a`."""
    return arithmetic("%", a, b)


def truncdiv(a: ExprLike, b: ExprLike) -> Expr:
    """Returns the integer `a / b`, rounded toward zero."""
    return arithmetic("truncdiv", a, b)


def truncmod(a: ExprLike, b: ExprLike) -> Expr:
    """Returns the remainder of `a / b`, with the sign of `a`."""
    return arithmetic("truncmod", a, b)


def ceildiv(a: ExprLike, b: ExprLike) -> Expr:
    """Returns `(a + b - 1) // b`, which is the quotient rounded up if `b` is positive."""
    x, y = promoted(a, b)
    return floordiv(x + y - const(1, x.dtype), y)


def _chain(op: str, name: str, conditions: tuple[ExprLike, ...]) -> Expr:
    if not conditions:
        raise TenfoldValueError(f"te.{name} needs at least one condition")
    checked = (as_condition(condition, f"an operand of te.{name}") for condition in conditions)
    return reduce(lambda a, b: logical(op, a, b), checked)


def all_of(*conditions: ExprLike) -> Expr:
    """Returns whether all `conditions` hold. Each reads tensors only where those before hold."""
    return _chain("and", "all", conditions)


def any_of(*conditions: ExprLike) -> Expr:
    """Returns whether any of `conditions` holds. Each reads tensors only where none before does."""
    return _chain("or", "any", conditions)


def if_then_else(cond: ExprLike, t: ExprLike, f: ExprLike) -> Expr:
    """Returns `t` where `cond` holds and `f` elsewhere. Only the chosen side is evaluated."""
    condition = as_condition(cond, "the condition of if_then_else")
    a, b = promoted(t, f)
    if condition.type.lanes > 1:
        raise TenfoldTypeError("if_then_else needs a scalar condition; use Select for vectors")
    if isinstance(condition, Const):
        return a if condition else b
    return nodes.IfThenElse(condition, a, b)
