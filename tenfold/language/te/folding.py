"""Which operands each binary operator accepts, and its result on constants."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.te.dtypes import DType

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BITWISE = ("<<", ">>", "&", "|", "^")
_INTEGER_DIVISIONS = ("//", "%", "truncdiv", "truncmod")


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
LEFT_IDENTITY = {"+": 0, "*": 1, "|": 0, "^": 0}
RIGHT_IDENTITY = LEFT_IDENTITY | {"-": 0, "//": 1, "truncdiv": 1, "<<": 0, ">>": 0}
"""For integers only: x * 0.0 may be NaN, and x + 0.0 changes a negative zero."""


def check(op: str, type_: DType, left: object, right: float | None) -> None:
    """Refuses `left op right` if it has no meaning. `right` is `None` unless it is a constant."""
    if type_.is_bool and op in ("+", "-"):
        raise TenfoldTypeError(
            f"{op} on two bools would keep only the lowest bit of the result; "
            "cast one with .astype('int32') to count, or use | or ^"
        )
    if type_.is_float and op in _INTEGER_DIVISIONS:
        raise TenfoldTypeError(
            f"{op} needs integers, and its operands are {type_.name}; "
            "use / and te.floor, or te.fmod"
        )
    if right == 0 and op in ("/", *_INTEGER_DIVISIONS):
        raise TenfoldValueError(f"division of {left} by the constant zero")
    if op in ("<<", ">>") and right is not None and not 0 <= right < type_.bits:
        raise TenfoldValueError(
            f"cannot shift {type_.name} by {right}; the amount must be 0 to {type_.bits - 1}"
        )


def fold(op: str, type_: DType, a: Any, b: Any) -> Any:
    """`a op b` on two numbers of a dtype, or `None` if it must stay an expression."""
    result = _FOLD[op](a, b)
    if op in COMPARISONS:
        return result
    if type_.is_float:
        # float64 has over twice the digits of the narrower floats, so rounding twice is exact.
        return type_.rounded(result)
    if type_.name == "int32" and op in ("+", "*") and type_.wrap(result) != result:
        return None  # It wraps as a value, but not as a size such as rows * columns.
    return type_.wrap(result)
