"""The base of all expressions, their leaves, and Python's operators on them.

Expressions are immutable and form a DAG that may be thousands of nodes deep, so nothing here or
elsewhere recurses over them: see `traversal`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.te.dtypes import DType, parse, scalar_dtype

Number: TypeAlias = "bool | int | float | np.bool_ | np.number[Any]"
ExprLike: TypeAlias = "Operand | Number"
NUMBERS = (int, float, np.bool_, np.integer, np.floating)

SPATIAL, THREAD, REDUCTION, SCAN, OPAQUE = range(5)
"""The values of `IterVar.iter_type`."""


class Operand:
    """Whatever can stand in an expression: an `Expr`, an axis, or an indexed tensor."""

    __array_ufunc__ = None  # So that `np.float32(2) * x` comes here.
    dtype: str

    def as_expr(self) -> Expr:
        raise NotImplementedError

    def astype(self, dtype: Any) -> Expr:
        return operators.cast(dtype, self)

    def equal(self, other: ExprLike) -> Expr:
        return operators.compare("==", self, other)

    def same_as(self, other: object) -> bool:
        return self is other

    def __add__(self, other: ExprLike) -> Expr:
        return operators.arithmetic("+", self, other)

    def __radd__(self, other: ExprLike) -> Expr:
        return operators.arithmetic("+", other, self)

    def __sub__(self, other: ExprLike) -> Expr:
        return operators.arithmetic("-", self, other)

    def __rsub__(self, other: ExprLike) -> Expr:
        return operators.arithmetic("-", other, self)

    def __mul__(self, other: ExprLike) -> Expr:
        return operators.arithmetic("*", self, other)

    def __rmul__(self, other: ExprLike) -> Expr:
        return operators.arithmetic("*", other, self)

    def __truediv__(self, other: ExprLike) -> Expr:
        return operators.true_divide(self, other)

    def __rtruediv__(self, other: ExprLike) -> Expr:
        return operators.true_divide(other, self)

    def __floordiv__(self, other: ExprLike) -> Expr:
        return operators.floordiv(self, other)

    def __rfloordiv__(self, other: ExprLike) -> Expr:
        return operators.floordiv(other, self)

    def __mod__(self, other: ExprLike) -> Expr:
        return operators.floormod(self, other)

    def __rmod__(self, other: ExprLike) -> Expr:
        return operators.floormod(other, self)

    def __lshift__(self, other: ExprLike) -> Expr:
        return operators.bitwise("<<", self, other)

    def __rlshift__(self, other: ExprLike) -> Expr:
        return operators.bitwise("<<", other, self)

    def __rshift__(self, other: ExprLike) -> Expr:
        return operators.bitwise(">>", self, other)

    def __rrshift__(self, other: ExprLike) -> Expr:
        return operators.bitwise(">>", other, self)

    def __and__(self, other: ExprLike) -> Expr:
        return operators.bitwise("&", self, other)

    def __rand__(self, other: ExprLike) -> Expr:
        return operators.bitwise("&", other, self)

    def __or__(self, other: ExprLike) -> Expr:
        return operators.bitwise("|", self, other)

    def __ror__(self, other: ExprLike) -> Expr:
        return operators.bitwise("|", other, self)

    def __xor__(self, other: ExprLike) -> Expr:
        return operators.bitwise("^", self, other)

    def __rxor__(self, other: ExprLike) -> Expr:
        return operators.bitwise("^", other, self)

    def __lt__(self, other: ExprLike) -> Expr:
        return operators.compare("<", self, other)

    def __le__(self, other: ExprLike) -> Expr:
        return operators.compare("<=", self, other)

    def __gt__(self, other: ExprLike) -> Expr:
        return operators.compare(">", self, other)

    def __ge__(self, other: ExprLike) -> Expr:
        return operators.compare(">=", self, other)

    def __eq__(self, other: object) -> Any:
        return operators.compare("==", self, other) if is_operand(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return operators.compare("!=", self, other) if is_operand(other) else NotImplemented

    __hash__ = object.__hash__

    def __neg__(self) -> Expr:
        return operators.negate(self)

    def __pos__(self) -> Expr:
        return self.as_expr()

    def __invert__(self) -> Expr:
        return operators.invert(self)

    def __pow__(self, other: object) -> NoReturn:
        raise TenfoldTypeError("** does not apply to expressions; use te.power(x, y)")

    __rpow__ = __pow__

    def __abs__(self) -> NoReturn:
        raise TenfoldTypeError("Python's abs does not apply to expressions; use te.abs(x)")

    def __bool__(self) -> bool:
        raise TenfoldValueError(
            f"Python's if, and, or, not and chained comparisons need a constant, and {self} is "
            "known only at run time; use te.if_then_else, te.all, te.any or ~"
        )


class Expr(Operand):
    """A scalar or vector computed from `operands`."""

    operands: tuple[Expr, ...]
    reads: bool
    """Whether evaluating it touches memory or calls a function."""
    nesting: int
    """How deep the conditionally evaluated parts in it lie."""

    def __init__(self, dtype: str, operands: Sequence[Expr] = ()) -> None:
        self.dtype = dtype
        self._adopt(operands)

    def _adopt(self, operands: Sequence[Expr]) -> None:
        self.operands = tuple(operands)
        self.reads = any(operand.reads for operand in operands)
        self.nesting = max((operand.nesting for operand in operands), default=0)

    @property
    def type(self) -> DType:
        return parse(self.dtype)

    @property
    def label(self) -> object:
        """What tells this node from another of its class with the same dtype and operands."""
        return None

    def as_expr(self) -> Expr:
        return self

    def with_operands(self, operands: Sequence[Expr]) -> Self:
        """This node over other operands, of the same dtypes."""
        node = copy(self)
        node._adopt(operands)
        return node

    def spelling(self) -> Sequence[str | Expr]:
        """The text of this node in pieces, with its operands in their places."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return printing.format_expr(self)


class Const(Expr):
    """A number. It hashes and compares as that number, so shapes compare with tuples of ints."""

    value: Any

    @property
    def label(self) -> object:
        return repr(self.value)

    def spelling(self) -> Sequence[str | Expr]:
        if self.dtype == "bool":
            return [str(bool(self.value))]
        text = str(self.value)
        if self.type.is_float and self.type.rounded(self.value) == self.value:
            text = str(np.dtype(self.dtype).type(self.value))
        return [text if self.dtype in ("int32", "float32") else f"{self.dtype}({text})"]

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)


class IntImm(Const):
    def __init__(self, dtype: Any, value: int) -> None:
        super().__init__(scalar_dtype(dtype, "a constant"))
        type_ = self.type
        if type_.is_float:
            raise TenfoldTypeError(f"an IntImm cannot be {self.dtype}; use const")
        if not type_.lowest <= value <= type_.highest:
            raise TenfoldValueError(
                f"the constant {value} does not fit {self.dtype}, which holds {type_.lowest} to "
                f"{type_.highest}; cast the operands to a dtype that holds it"
            )
        self.value = int(value)

    def __index__(self) -> int:
        return self.value


class FloatImm(Const):
    """`value` may be more precise than the dtype, and stays so when it is cast to a wider one."""

    def __init__(self, dtype: Any, value: float) -> None:
        super().__init__(scalar_dtype(dtype, "a constant"))
        if not self.type.is_float:
            raise TenfoldTypeError(f"a FloatImm cannot be {self.dtype}; use const")
        too_large = isinstance(value, int) and value.bit_length() > 1023
        if too_large or (math.isfinite(value) and math.isinf(self.type.rounded(value))):
            raise TenfoldValueError(
                f"the constant {value} does not fit {self.dtype}; use a wider dtype, or math.inf"
            )
        self.value = float(value)


class Var(Expr):
    """A scalar that is known at run time. Variables are distinct whatever their names."""

    def __init__(self, name: str, dtype: Any = "int32") -> None:
        super().__init__(scalar_dtype(dtype, "a variable"))
        self.name = checked_name(name)
        self.is_axis = False
        """Whether a loop gives it its values. Otherwise the caller of the built function does."""

    @property
    def label(self) -> object:
        return id(self)

    def spelling(self) -> Sequence[str | Expr]:
        return [self.name]


class SizeVar(Var):
    """A variable that is never negative."""


class DataVar(Var):
    """Stands for an element, as a reducer's operands do. It is never taken for a small index."""


@dataclass(frozen=True, eq=False, init=False)
class Range:
    """The integers from `min` up to, but without, `min + extent`."""

    min: Expr
    extent: Expr

    def __init__(self, min: ExprLike, extent: ExprLike) -> None:
        object.__setattr__(self, "min", as_integer(min, "the start of a range"))
        object.__setattr__(self, "extent", as_integer(extent, "the extent of a range"))

    @property
    def stop(self) -> Expr:
        """`min + extent`, as it was written if the range came from `between`."""
        extent = self.extent
        if extent.label == "-" and extent.operands[1:] and extent.operands[1] is self.min:
            return extent.operands[0]
        return self.min + extent

    @staticmethod
    def between(start: ExprLike, stop: ExprLike) -> Range:
        """The half-open range. Narrow and unsigned bounds are widened, so that it cannot wrap."""
        bounds = [as_integer(bound, "a bound of a range") for bound in (start, stop)]
        low, high = (bound.astype(_index_dtype(*bounds)) for bound in bounds)
        return Range(low, high - low)


class IterVar(Operand):
    """An axis: a variable, and the range that it runs over."""

    DataPar, ThreadIndex, CommReduce, Ordered, Opaque = range(5)

    def __init__(
        self, dom: Range | None, var: Var | str, iter_type: int, thread_tag: str = ""
    ) -> None:
        if not isinstance(var, Var):
            var = Var(var, _index_dtype(dom.min, dom.extent) if dom else "int32")
        var.is_axis = True
        self.dom, self.var, self.iter_type, self.thread_tag = dom, var, iter_type, thread_tag
        self.dtype = var.dtype

    @property
    def range(self) -> Range:
        """`dom`, which this axis must have."""
        if self.dom is None:
            raise TenfoldValueError(f"axis '{self.var.name}' has no range")
        return self.dom

    def as_expr(self) -> Expr:
        return self.var

    def __repr__(self) -> str:
        return self.var.name


def _index_dtype(*bounds: Expr) -> str:
    return "int32" if all(bound.type.highest < 2**31 for bound in bounds) else "int64"


def checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TenfoldTypeError(f"a name must be a string, not {name!r}")
    try:
        name.encode()
    except UnicodeEncodeError:
        raise TenfoldValueError(
            f"the name {name!r} holds an undecoded byte; decode it with its own encoding first"
        ) from None
    return name


def is_operand(value: Any) -> Any:
    return isinstance(value, (Operand, *NUMBERS))


def const(value: Any, dtype: Any = None) -> Expr:
    """A constant. Without a dtype it is bool, int32 (int64 if too large) or float32."""
    if isinstance(value, Const):
        value, dtype = value.value, dtype or value.dtype
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float):
        raise TenfoldTypeError(
            f"expected an expression or a number, not {value!r} of type {type(value).__name__}"
        )
    if dtype is None:
        if isinstance(value, float):
            return FloatImm("float32", value)
        if isinstance(value, bool):
            return IntImm("bool", value)
        fits = "int32" if -(2**31) <= value < 2**31 else "int64" if value < 2**63 else "uint64"
        return IntImm(fits, value)
    type_ = parse(dtype)
    if type_.lanes > 1:
        return operators.cast(type_.name, const(value, type_.element))
    if type_.is_float:
        return FloatImm(dtype, type_.rounded(FloatImm(dtype, value).value))
    if isinstance(value, float) and not math.isfinite(value):
        raise TenfoldValueError(f"the constant {value} does not fit {type_.name}")
    return IntImm(dtype, int(value))


def as_expr(value: Any) -> Expr:
    return value.as_expr() if isinstance(value, Operand) else const(value)


def as_integer(value: Any, what: str) -> Expr:
    """`value` as a scalar integer expression."""
    expr = as_expr(value)
    if expr.type.is_float or expr.type.lanes > 1:
        raise TenfoldTypeError(f"{what} must be an integer, and {expr} is {expr.dtype}")
    return expr


def as_condition(value: Any, what: str) -> Expr:
    expr = as_expr(value)
    if not expr.type.is_bool:
        raise TenfoldTypeError(
            f"{what} must be bool, and {expr} is {expr.dtype}; compare it, as in x != 0"
        )
    return expr


# These two are written in terms of the classes above, whose methods call them.
from tenfold.language.te import operators, printing  # noqa: E402
