"""The math functions. Each keeps its argument's dtype, unless it is a test."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tenfold.errors import TenfoldTypeError
from tenfold.language.te import dtypes
from tenfold.language.te.expr import Call, Expr, ExprLike, IntImm, as_expr, const, promoted
from tenfold.language.te.nodes import NativeCall

__all__ = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "exp",
    "floor",
    "fmod",
    "isfinite",
    "isinf",
    "isnan",
    "log",
    "log2",
    "log10",
    "max_value",
    "min_value",
    "nearbyint",
    "popcount",
    "power",
    "reinterpret",
    "round",
    "rsqrt",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
]


def _require_float(name: str, x: Expr) -> Expr:
    if not x.type.is_float:
        wide = "float32" if x.type.bits < 32 else "float64"
        raise TenfoldTypeError(
            f"te.{name} needs a float, and {x} is {x.dtype}; cast it with .astype('{wide}')"
        )
    return x


def _function(name: str, doc: str, keeps_integers: bool = False) -> Callable[[ExprLike], Expr]:
    def function(x: ExprLike) -> Expr:
        value = as_expr(x)
        if keeps_integers and not value.type.is_float:
            return value
        return Call(value.dtype, name, [_require_float(name, value)])

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


floor = _function("floor", "Round down.", keeps_integers=True)
ceil = _function("ceil", "Round up.", keeps_integers=True)
trunc = _function("trunc", "Round toward zero.", keeps_integers=True)
round = _function("round", "Round to the nearest, ties away from zero.", keeps_integers=True)
nearbyint = _function("nearbyint", "Round to the nearest, ties to even.", keeps_integers=True)

exp = _function("exp", "e to the power of x.")
log = _function("log", "The natural logarithm.")
log2 = _function("log2", "The logarithm to base 2.")
log10 = _function("log10", "The logarithm to base 10.")
sqrt = _function("sqrt", "The square root.")
rsqrt = _function("rsqrt", "1 / sqrt(x).")
erf = _function("erf", "The error function.")
sigmoid = _function("sigmoid", "1 / (1 + exp(-x)).")
sin = _function("sin", "The sine.")
cos = _function("cos", "The cosine.")
tan = _function("tan", "The tangent.")
sinh = _function("sinh", "The hyperbolic sine.")
cosh = _function("cosh", "The hyperbolic cosine.")
tanh = _function("tanh", "The hyperbolic tangent.")
asin = _function("asin", "The inverse sine.")
acos = _function("acos", "The inverse cosine.")
atan = _function("atan", "The inverse tangent.")
asinh = _function("asinh", "The inverse hyperbolic sine.")
acosh = _function("acosh", "The inverse hyperbolic cosine.")
atanh = _function("atanh", "The inverse hyperbolic tangent.")


def power(x: ExprLike, y: ExprLike) -> Expr:
    """x to the power of y, at least one of which is a float."""
    base, exponent = promoted(x, y)
    return Call(base.dtype, "power", [_require_float("power", base), exponent])


def fmod(x: ExprLike, y: ExprLike) -> Expr:
    """The remainder of a float division, with the sign of x. It calls the C library."""
    a, b = promoted(x, y)
    dtype = dtypes.scalar_dtype(_require_float("fmod", a).dtype, "an argument of te.fmod")
    wide, symbol = ("float64", "fmod") if dtype == "float64" else ("float32", "fmodf")
    return NativeCall(wide, symbol, [a.astype(wide), b.astype(wide)]).astype(dtype)


def abs(x: ExprLike) -> Expr:
    """The magnitude. The least signed integer stays as it is."""
    value = as_expr(x)
    if value.type.kind == "uint":
        return value
    if isinstance(value, IntImm):
        return -value if value.value < 0 else value
    return Call(value.dtype, "abs", [value])


def popcount(x: ExprLike) -> Expr:
    """The number of bits that are set."""
    value = as_expr(x)
    if value.type.is_float:
        raise TenfoldTypeError(f"te.popcount needs an integer, and {value} is {value.dtype}")
    return Call(value.dtype, "popcount", [value])


def isnan(x: ExprLike) -> Expr:
    value = as_expr(x)
    return value != value


def isinf(x: ExprLike) -> Expr:
    value = as_expr(x)
    return abs(value) == const(math.inf, value.dtype) if value.type.is_float else isnan(value)


def isfinite(x: ExprLike) -> Expr:
    value = as_expr(x)
    return abs(value) < const(math.inf, value.dtype) if value.type.is_float else ~isnan(value)


def min_value(dtype: Any) -> Expr:
    """The least finite value of a dtype."""
    return const(dtypes.parse(dtype).lowest, dtype)


def max_value(dtype: Any) -> Expr:
    """The greatest finite value of a dtype."""
    return const(dtypes.parse(dtype).highest, dtype)


def reinterpret(dtype: Any, value: ExprLike) -> Expr:
    """The same bits as another dtype of the same total size. Lane 0 holds the lowest bits."""
    x, target = as_expr(value), dtypes.parse(dtype)
    source = x.type
    if source == target:
        return x
    if source.bits * source.lanes != target.bits * target.lanes or 1 in (source.bits, target.bits):
        raise TenfoldTypeError(
            f"cannot reinterpret {source.name} as {target.name}: "
            "they must have the same number of bits, and neither may be bool"
        )
    return Call(target.name, "reinterpret", [x])
