"""The inner nodes of expressions. `operators` and `functions` build them, checked and folded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.te import traversal
from tenfold.language.te.dtypes import common_lanes
from tenfold.language.te.expr import Expr, ExprLike, Var, as_condition, as_expr, as_integer

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")

_LEVELS = (("or",), ("and",), COMPARISONS, ("|",), ("^",), ("&",), ("<<", ">>"), ("+", "-"))
_PRECEDENCE = {op: n for n, ops in enumerate((*_LEVELS, ("*", "/", "//", "%"))) for op in ops}


def listed(opening: str, items: Iterable[str | Expr], closing: str) -> list[str | Expr]:
    """The spelling of a comma-separated list."""
    pieces = [piece for item in items for piece in (", ", item)]
    return [opening, *pieces[1:], closing]


def _grouped(operand: Expr, precedence: int) -> list[str | Expr]:
    """The operand, in parentheses if it binds less tightly than `precedence`."""
    loose = isinstance(operand, Binary) and _PRECEDENCE.get(operand.op, precedence) < precedence
    return ["(", operand, ")"] if loose else [operand]


class Binary(Expr):
    """`a op b`, on operands of one dtype. `op` is Python's symbol, or a function's name."""

    def __init__(self, op: str, a: Expr, b: Expr) -> None:
        self.op = op
        lanes = a.type.lanes
        truth = "bool" if lanes == 1 else f"boolx{lanes}"
        super().__init__(truth if op in COMPARISONS else a.dtype, (a, b))

    @property
    def a(self) -> Expr:
        return self.operands[0]

    @property
    def b(self) -> Expr:
        return self.operands[1]

    @property
    def label(self) -> object:
        return self.op

    def spelling(self) -> Sequence[str | Expr]:
        if (precedence := _PRECEDENCE.get(self.op)) is None:
            return listed(f"{self.op}(", self.operands, ")")
        left = _grouped(self.a, precedence + (self.op in COMPARISONS))
        return [*left, f" {self.op} ", *_grouped(self.b, precedence + 1)]

    def __bool__(self) -> bool:
        """`==` asks whether two sizes or axes are the same, as `in` and `list.index` need."""
        if self.op in ("==", "!="):
            same = traversal.same(self.a, self.b)
            both_variables = all(isinstance(operand, Var) for operand in self.operands)
            varies = self.reads or any(var.is_axis for var in traversal.variables(self))
            if both_variables or same or not varies:
                return same == (self.op == "==")
        return super().__bool__()


class Logical(Binary):
    """`a and b`, or `a or b`. `b` reads memory only where `a` leaves the result open."""

    def _adopt(self, operands: Sequence[Expr]) -> None:
        super()._adopt(operands)
        self.nesting = max(self.nesting, self.b.nesting + self.b.reads)


class Call(Expr):
    """A built-in function: one of the math table, `-`, `~`, or a `reinterpret` of the bits."""

    def __init__(self, dtype: str, name: str, arguments: Sequence[Expr]) -> None:
        super().__init__(dtype, arguments)
        self.name = name

    @property
    def label(self) -> object:
        return self.name

    def spelling(self) -> Sequence[str | Expr]:
        if self.name in ("-", "~"):
            return [self.name, *_grouped(self.operands[0], len(_PRECEDENCE))]
        dtype = [repr(self.dtype)] if self.name == "reinterpret" else []
        return listed(f"{self.name}(", [*dtype, *self.operands], ")")


class DialectCall(Call):
    """A pure function whose ops a subclass writes itself."""

    def emit(self, add: Callable[[Any], Any], operands: Sequence[Any]) -> Any:
        """Passes each of its ops to `add`, and returns the value of the call."""
        raise NotImplementedError


class Cast(Expr):
    def __init__(self, dtype: str, value: Expr) -> None:
        super().__init__(dtype, (value,))

    @property
    def value(self) -> Expr:
        return self.operands[0]

    def spelling(self) -> Sequence[str | Expr]:
        return [f"{self.dtype}(", self.value, ")"]


class Select(Expr):
    """One of two values of the same dtype. Both are evaluated, so it cannot guard a read."""

    def __init__(self, condition: ExprLike, true_value: ExprLike, false_value: ExprLike) -> None:
        test = as_condition(condition, "the condition of Select")
        a, b = as_expr(true_value), as_expr(false_value)
        if a.dtype != b.dtype:
            raise TenfoldTypeError(
                f"the sides of Select must have one dtype, and are {a.dtype} and {b.dtype}; "
                "cast one, or use te.if_then_else"
            )
        if common_lanes(test.type, a.type) != a.type.lanes:
            raise TenfoldTypeError(f"a {test.dtype} condition cannot choose between {a.dtype}s")
        super().__init__(a.dtype, (test, a, b))

    def spelling(self) -> Sequence[str | Expr]:
        return listed("Select(", self.operands, ")")


class IfThenElse(Expr):
    """One of two values. Only the chosen one is evaluated."""

    def __init__(self, condition: Expr, true_value: Expr, false_value: Expr) -> None:
        super().__init__(true_value.dtype, (condition, true_value, false_value))

    def _adopt(self, operands: Sequence[Expr]) -> None:
        super()._adopt(operands)
        self.nesting = max(self.nesting, *(side.nesting + 1 for side in operands[1:]))

    def spelling(self) -> Sequence[str | Expr]:
        return listed("if_then_else(", self.operands, ")")


def _lanes_of(element: Expr, lanes: Any, what: str) -> str:
    if element.type.lanes != 1:
        raise TenfoldTypeError(f"{what} takes a scalar, and {element} is {element.dtype}")
    if not hasattr(lanes, "__index__") or int(lanes) < 2:
        raise TenfoldValueError(f"{what} needs a constant number of lanes above 1, not {lanes}")
    return element.type.with_lanes(int(lanes)).name


class Broadcast(Expr):
    """A vector with `value` in every lane."""

    def __init__(self, value: ExprLike, lanes: int) -> None:
        element = as_expr(value)
        super().__init__(_lanes_of(element, lanes, "Broadcast"), (element,))

    def spelling(self) -> Sequence[str | Expr]:
        return ["Broadcast(", self.operands[0], f", {self.type.lanes})"]


class Ramp(Expr):
    """The vector `base, base + stride, base + 2 * stride, ...`."""

    def __init__(self, base: ExprLike, stride: ExprLike, lanes: int) -> None:
        start = as_integer(base, "the base of Ramp")
        step = as_integer(stride, "the stride of Ramp").astype(start.dtype)
        super().__init__(_lanes_of(start, lanes, "Ramp"), (start, step))

    def spelling(self) -> Sequence[str | Expr]:
        return listed("Ramp(", [*self.operands, str(self.type.lanes)], ")")


class Shuffle(Expr):
    """The lanes at `indices` of `vectors` laid end to end. One index gives a scalar."""

    def __init__(self, vectors: Sequence[ExprLike], indices: Sequence[Any]) -> None:
        parts = [as_expr(vector) for vector in vectors]
        if len({part.type.element for part in parts}) != 1:
            raise TenfoldTypeError("Shuffle takes one or more vectors, of one element dtype")
        total = sum(part.type.lanes for part in parts)
        if not all(hasattr(index, "__index__") and 0 <= int(index) < total for index in indices):
            raise TenfoldValueError(
                f"the indices of Shuffle must be constants from 0 to {total - 1}, not {indices}"
            )
        self.indices = tuple(int(index) for index in indices)
        super().__init__(parts[0].type.with_lanes(len(self.indices)).name, parts)

    @property
    def label(self) -> object:
        return self.indices

    def spelling(self) -> Sequence[str | Expr]:
        return listed("Shuffle([", self.operands, f"], {list(self.indices)})")


class Effect(Expr):
    """A node that itself touches memory or calls a function."""

    def _adopt(self, operands: Sequence[Expr]) -> None:
        super()._adopt(operands)
        self.reads = True


class NativeCall(Effect):
    """A call of a C function or an LLVM intrinsic. A void one has the dtype `""`."""

    def __init__(self, dtype: str, symbol: str, arguments: Sequence[Expr]) -> None:
        super().__init__(dtype, arguments)
        self.symbol = symbol

    @property
    def label(self) -> object:
        return self.symbol

    def spelling(self) -> Sequence[str | Expr]:
        return listed("call_extern(", [repr(self.dtype), repr(self.symbol), *self.operands], ")")
