"""Decides how the integer expressions that serve as indices are computed.

The language's integers wrap, but an index expression, made of axes, variables and constants, is
computed in 64 bits whatever its dtype. So it means the same with constant and with symbolic sizes.
If it stays well inside 64 bits it is *exact*: it is written on `index`, where the passes can
reason about it. Otherwise it is written on int64, just as it stands. Scalars that are known only at
run time are taken to be at most `SYMBOLIC_LIMIT` for that choice, which changes no value.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import reduce
from typing import Any

from tenfold.analysis import index
from tenfold.analysis.index import INT64_MAX, LARGEST_VALUE, IndexExpr
from tenfold.language.te import traversal
from tenfold.language.te.axes import Range
from tenfold.language.te.dtypes import DType, parse
from tenfold.language.te.expr import (
    Binary,
    Call,
    Cast,
    DataVar,
    Expr,
    IntImm,
    OpenSize,
    SizeVar,
    Var,
    arithmetic,
    cast,
    const,
    variables_of,
)
from tenfold.language.te.nodes import Effect, IfThenElse, Select
from tenfold.symbolic.sizes import OpenAxis, Size, largest, smallest

SYMBOLIC_LIMIT = 32768


_SIGNED = ("int32", "int64")
_INT64 = parse("int64")

_MAX_COMPLEXITY = 100
"""Index expressions are trees, so one that reuses its parts can be too large to reason about."""

_STEPS: dict[str, Callable[[Any, Any], IndexExpr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": index.minimum,
    "max": index.maximum,
}
_TRUNCATING = {"truncdiv": "//", "truncmod": "%"}


def as_step(node: Expr) -> tuple[str, Expr, Expr] | None:
    """`node` as `a op b` in index arithmetic. C's division counts only for operands from 0 up."""
    if not isinstance(node, Binary):
        return None
    op, a, b = _TRUNCATING.get(node.op, node.op), node.a, node.b
    if op in _STEPS:
        return op, a, b
    if op == "&" and isinstance(a, IntImm):
        a, b = b, a
    if not isinstance(b, IntImm):
        return None
    if op in ("<<", ">>") and 0 <= b.value < 63:
        return "*" if op == "<<" else "//", a, const(1 << b.value)
    if op == "&" and 0 <= b.value < 2**62 and b.value & (b.value + 1) == 0:
        return "%", a, const(b.value + 1)
    return None


def _is_integer(node: Expr) -> bool:
    if node.reads:
        return False
    type_ = node.type
    return type_.lanes == 1 and not type_.is_float and not type_.is_bool


class Trait(Flag):
    """What an index expression holds somewhere inside it."""

    NONE = 0
    OPAQUE = auto()
    """Something that index arithmetic cannot stand for."""
    OVERFLOW = auto()
    """An int32 step whose value may leave int32."""
    LARGE = auto()
    """An int32 step with a constant for which `_overflows_at_once` holds."""
    WRAP = auto()
    """An overflow of arithmetic on such a constant."""
    HASH = auto()
    """A remainder of such an overflow. It wraps as in C."""
    SEED = auto()
    """An int64 factor that may be of any size."""


@dataclass(frozen=True)
class ValueRange:
    """The values that an index expression takes when it is computed in 64 bits."""

    low: int
    high: int
    assumed: bool = False
    """Whether the bounds rest on `SYMBOLIC_LIMIT`."""
    non_negative: bool = False
    """Known to hold whatever the sizes."""
    traits: Trait = Trait.NONE
    complexity: int = 0
    """The number of non-linear steps, counting a shared one each time that it is used."""

    def has(self, traits: Trait) -> bool:
        return bool(self.traits & traits)

    def fits(self, type_: DType) -> bool:
        return type_.lowest <= self.low and self.high <= type_.highest


def _combine(op: str, a: ValueRange, b: ValueRange) -> ValueRange:
    both = a.non_negative and b.non_negative
    assumed = a.assumed or b.assumed
    corners = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    if op == "%" and b.low > 0:
        values, assumed = [0, b.high - 1], b.assumed
    elif op == "%":
        values = [0, a.low, a.high, b.low, b.high]  # x % 0 is x.
    elif op == "//" and b.low <= 0:
        values = [0, a.low, a.high] if both else [a.low, a.high, -a.low, -a.high]
    else:
        apply = {"min": min, "max": max}.get(op, _STEPS[op])
        values = [apply(x, y) for x, y in corners]
    low, high = min(values), max(values)
    keeps_sign = (a.non_negative or b.non_negative) if op == "max" else (both and op != "-")
    non_negative = keeps_sign or (low >= 0 and not assumed)
    is_linear = op in ("+", "-") or (op == "*" and (a.low == a.high or b.low == b.high))
    complexity = a.complexity + b.complexity + (not is_linear)
    return ValueRange(low, high, assumed, non_negative, a.traits | b.traits, complexity)


def _any_value(type_: DType, traits: Trait = Trait.NONE) -> ValueRange:
    return ValueRange(type_.lowest, type_.highest, False, type_.lowest == 0, traits | Trait.OPAQUE)


def _is_seed(node: Expr) -> bool:
    if isinstance(node, IntImm):
        return abs(node.value) >= 2**32
    return type(node) is Var and node.dtype == "int64" and not node.is_axis


def _overflows_at_once(op: str, operand: Expr) -> bool:
    """Whether an int32 step must be meant to wrap. The multiplier of a hash is odd."""
    value = abs(operand.value) if isinstance(operand, IntImm) else 0
    return value > 2**30 and value % 2 == 1 if op == "*" else value >= 2**31 - SYMBOLIC_LIMIT


def _step_span(
    node: Expr, op: str, operands: tuple[Expr, Expr], a: ValueRange, b: ValueRange
) -> ValueRange:
    span = _combine(op, a, b)
    traits, is_ring = span.traits, op in ("+", "-", "*")
    if node.label in _TRUNCATING and not (a.non_negative and b.non_negative):
        most = max(-a.low, a.high)
        span = replace(span, low=-most, high=most, non_negative=False)
        traits |= Trait.OPAQUE
    if node.dtype not in _SIGNED:
        return replace(span, traits=traits) if _is_sure(span, node.type) else _any_value(node.type)
    if op == "*" and any(map(_is_seed, operands)):
        traits |= Trait.SEED
    if node.dtype == "int32" and is_ring:
        if any(_overflows_at_once(op, each) for each in operands):
            traits |= Trait.LARGE
        if not span.fits(node.type) or (span.assumed and (op == "*" or Trait.LARGE in traits)):
            traits |= Trait.OVERFLOW | (Trait.WRAP if Trait.LARGE in traits else Trait.NONE)
    elif op == "%" and span.has(Trait.WRAP):
        traits |= Trait.HASH
    if op == "%" and a.assumed and a.has(Trait.SEED):
        traits |= Trait.OPAQUE
    if max(-span.low, span.high) > LARGEST_VALUE:
        return _any_value(_INT64, traits)
    if span.complexity > _MAX_COMPLEXITY:
        traits |= Trait.OPAQUE
    return replace(span, traits=traits)


def _opaque_parts(node: Expr) -> Sequence[Expr]:
    """The integer operands of a step that is computed in 64 bits, but is no index arithmetic."""
    if node.dtype not in _SIGNED:
        return ()
    if isinstance(node, Select | IfThenElse):
        return node.operands[1:]
    shifts = isinstance(node, Binary) and node.op in ("<<", ">>") and as_step(node) is None
    return node.operands if shifts or (type(node) is Call and node.name == "abs") else ()


def _opaque_span(node: Expr, spans: Sequence[ValueRange | None]) -> ValueRange | None:
    known = [span for span in spans if span is not None]
    if len(known) < len(spans):
        return None
    traits = reduce(operator.or_, (span.traits for span in known))
    traits |= Trait.OVERFLOW if isinstance(node, Binary) else Trait.NONE
    return replace(_any_value(_INT64, traits), complexity=1)


def _on_int64(node: Expr, operands: Sequence[Expr]) -> Expr:
    """The step `node`, on operands that have been widened."""
    if isinstance(node, Cast):
        keeps = _holds_all(node.type, node.value.type)
        return operands[0] if keeps else cast(node.dtype, operands[0])
    if isinstance(node, Select | IfThenElse):
        return Select(node.operands[0], *operands)
    if not isinstance(node, Binary):
        return Call("int64", "abs", operands)
    a, b = operands
    return Binary(node.op, a, b & (node.type.bits - 1) if node.op in ("<<", ">>") else b)


def _is_sure(span: ValueRange, type_: DType) -> bool:
    """Whether all its values lie in a dtype, whatever the sizes."""
    return span.fits(type_) and not span.assumed and not span.has(Trait.WRAP)


def _holds_all(target: DType, source: DType) -> bool:
    return target.lowest <= source.lowest and source.highest <= target.highest


class IndexAnalysis:
    """Finds the range of values of each expression, given the ranges of the axes around it."""

    def __init__(self) -> None:
        # Each entry holds its node, so that no other can take its id.
        self._spans: dict[int, tuple[Expr, ValueRange | None]] = {}
        self._wide: dict[int, tuple[Expr, Expr]] = {}

    def declare(self, axis: Var, dom: Range) -> None:
        unknown = ValueRange(-SYMBOLIC_LIMIT, SYMBOLIC_LIMIT, assumed=True)
        start, stop = ((self.is_exact(e) and self.span(e)) or unknown for e in (dom.min, dom.stop))
        high = max(start.low, stop.high - 1)
        span = ValueRange(start.low, high, start.assumed or stop.assumed, start.non_negative)
        self._spans[id(axis)] = (axis, span)

    def is_index(self, expr: Expr, wraps_with: Trait = Trait.HASH) -> bool:
        """Whether `expr` is computed in 64 bits. With any of `wraps_with` it keeps its dtype."""
        return (span := self.span(expr)) is not None and not span.has(wraps_with)

    def is_exact(self, expr: Expr, wraps_with: Trait = Trait.HASH) -> bool:
        return self.is_index(expr, wraps_with | Trait.OPAQUE)

    def widened(self, index: Expr) -> Expr:
        """An index expression with its int32 steps on int64."""

        def parts(node: Expr) -> Sequence[Expr]:
            if id(node) in self._wide:
                return ()
            if isinstance(node, Cast):
                kept = Trait.HASH if _holds_all(node.type, node.value.type) else Trait.WRAP
                return node.operands if self.is_index(node.value, kept) else ()
            is_step = isinstance(node, Binary) and node.dtype in _SIGNED
            return node.operands if is_step else _opaque_parts(node)

        for node in traversal.postorder([index], parts):
            if id(node) not in self._wide:
                operands = [self._wide[id(part)][1] for part in parts(node)]
                wide = _on_int64(node, operands) if operands else node
                self._wide[id(node)] = (node, cast("int64", wide))
        return self._wide[id(index)][1]

    def with_wide_parts(self, subscript: Expr) -> Expr:
        """A subscript in which no index expression overflows on the way to its own value."""

        def parts(node: Expr) -> Sequence[Expr]:
            return () if isinstance(node, Effect) or self.span(node) else node.operands

        done: dict[int, Expr] = {}
        for node in traversal.postorder([subscript], parts):
            span, operands = self.span(node), [done[id(part)] for part in parts(node)]
            if span and span.has(Trait.OVERFLOW) and span.complexity and not span.has(Trait.WRAP):
                done[id(node)] = cast(node.dtype, self.widened(node))
            elif any(new is not old for new, old in zip(operands, node.operands, strict=False)):
                done[id(node)] = node.with_operands(operands)
            else:
                done[id(node)] = node
        return done[id(subscript)]

    def span(self, expr: Expr) -> ValueRange | None:
        """The range of values of `expr`, or `None` if it is not an index expression."""

        def unmeasured(node: Expr) -> Iterable[Expr]:
            return node.operands if id(node) not in self._spans and _is_integer(node) else ()

        for node in traversal.postorder([expr], unmeasured):
            if id(node) not in self._spans:
                self._spans[id(node)] = (node, self._measure(node) if _is_integer(node) else None)
        return self._spans[id(expr)][1]

    def _known(self, node: Expr) -> ValueRange | None:
        if isinstance(node, IntImm) and abs(node.value) <= INT64_MAX:
            return ValueRange(node.value, node.value, False, node.value >= 0)
        return self._spans.get(id(node), (node, None))[1]

    def _measure(self, node: Expr) -> ValueRange | None:
        type_ = node.type
        if isinstance(node, IntImm):
            return self._known(node)
        if isinstance(node, OpenSize):
            low, high = smallest(node.open_size), largest(node.open_size)
            return ValueRange(low, high, False, low >= 0)
        if isinstance(node, Var):
            if isinstance(node, DataVar) or node.dtype == "uint64":
                return None
            low = 0 if isinstance(node, SizeVar) else max(type_.lowest, -SYMBOLIC_LIMIT)
            high = type_.highest if type_.bits <= 16 else SYMBOLIC_LIMIT
            return ValueRange(low, high, type_.bits > 16, low == 0)
        if isinstance(node, Cast):
            if (span := self._known(node.value)) is None:
                return None
            if _holds_all(type_, node.value.type):
                return span
            return span if _is_sure(span, type_) else _any_value(type_)
        if parts := _opaque_parts(node):
            return _opaque_span(node, [self._known(part) for part in parts])
        step = as_step(node)
        a, b = (self._known(step[1]), self._known(step[2])) if step else (None, None)
        if step is None or a is None or b is None:
            return None
        return _step_span(node, step[0], step[1:], a, b)


def to_index(expr: Expr, vars: Mapping[Var, IndexExpr]) -> IndexExpr | None:
    """The exact value of a size or a bound, if it is index arithmetic over `vars`."""
    if not IndexAnalysis().is_exact(expr, Trait.NONE):
        return None
    done: dict[int, IndexExpr] = {}

    def known(node: Expr) -> IndexExpr:
        return index.as_index(node.value) if isinstance(node, IntImm) else done[id(node)]

    for node in traversal.postorder([expr]):
        if isinstance(node, Var):
            if node not in vars:
                return None
            done[id(node)] = vars[node]
        elif isinstance(node, OpenSize):
            done[id(node)] = node.open_size.expr
        elif (step := as_step(node)) is not None:
            done[id(node)] = _STEPS[step[0]](known(step[1]), known(step[2]))
        elif isinstance(node, Cast):
            done[id(node)] = known(node.value)
    return known(expr)


def from_index(expr: IndexExpr, vars: Mapping[index.Var, Expr]) -> Expr:
    builders: dict[type[index.Atom], Callable[[Expr, Expr], Expr]] = {
        index.Product: operator.mul,
        index.FloorDiv: operator.floordiv,
        index.Mod: operator.mod,
        index.Min: lambda a, b: arithmetic("min", a, b),
        index.Max: lambda a, b: arithmetic("max", a, b),
    }
    total = const(0)
    for atom, weight in expr.terms:
        if isinstance(atom, index.Binary):
            part = builders[type(atom)](from_index(atom.lhs, vars), from_index(atom.rhs, vars))
        elif isinstance(atom, OpenAxis):
            part = const(Size(atom.expr))
        else:
            assert isinstance(atom, index.Var)
            part = vars[atom]
        subtracts = weight < 0 and not isinstance(total, IntImm)
        total = total - part * -weight if subtracts else total + part * weight
    return total + expr.constant if expr.constant >= 0 else total - -expr.constant


def constant_value(expr: Expr) -> int | None:
    """The integer that a size is for all values of its variables, if there is one."""
    if isinstance(expr, IntImm):
        return expr.value
    names = {var: index.Var(var.name).expr for var in variables_of(expr)}
    exact = to_index(expr, names)
    return None if exact is None else exact.value


def equal_sizes(a: Expr, b: Expr) -> bool:
    return traversal.same(a, b) or constant_value(a.astype("int64") - b.astype("int64")) == 0
