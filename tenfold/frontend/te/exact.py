"""Decides which integer expressions may be computed exactly, on `index`.

The language's integers wrap, and the passes can reason only about exact arithmetic. The two agree
wherever nothing overflows, which is found here from ranges. Sizes and other scalars that are known
only at run time are taken to be at most `SYMBOLIC_LIMIT`, for this decision and no other.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tenfold.analysis import index
from tenfold.analysis.index import IndexExpr
from tenfold.frontend.te import operators, traversal
from tenfold.frontend.te.expr import DataVar, Expr, IntImm, Range, SizeVar, Var, const
from tenfold.frontend.te.nodes import Binary, Cast

SYMBOLIC_LIMIT = 32768
ANY_SIZE = 2**63 - 1
"""The `allowance` of a shape, which is never meant to wrap."""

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
    """`node` as `a op b` in index arithmetic. Division in C's manner needs operands from 0 up."""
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


@dataclass(frozen=True)
class Span:
    """The values that an expression takes when it is computed exactly."""

    low: int
    high: int
    assumed: bool = False
    """Whether the bounds rest on `SYMBOLIC_LIMIT`."""
    non_negative: bool = False
    """Known to hold whatever the sizes."""
    overflow: int = 0
    """The greatest magnitude of an int32 part that leaves int32, or 0 if none does."""
    complexity: int = 0
    """The number of non-linear steps, counting a shared one each time that it is used."""


def _combine(op: str, a: Span, b: Span) -> Span:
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
    return Span(low, high, assumed, non_negative, max(a.overflow, b.overflow), complexity)


class Exactness:
    """The spans of expressions, given the ranges of the axes around them."""

    def __init__(self) -> None:
        # Each entry holds its node, so that no other can take its id.
        self._spans: dict[int, tuple[Expr, Span | None]] = {}

    def declare(self, axis: Var, dom: Range) -> None:
        unknown = Span(-SYMBOLIC_LIMIT, SYMBOLIC_LIMIT, assumed=True)
        start, stop = self.span(dom.min) or unknown, self.span(dom.stop) or unknown
        high = min(max(start.low, stop.high - 1), axis.type.highest)
        span = Span(start.low, high, start.assumed or stop.assumed, start.non_negative)
        self._spans[id(axis)] = (axis, span)

    def is_exact(self, expr: Expr, allowance: int = 0) -> bool:
        """`allowance` is a magnitude up to which leaving int32 is taken not to be meant."""
        span = self.span(expr)
        return span is not None and span.overflow <= allowance

    def span(self, expr: Expr) -> Span | None:
        def unmeasured(node: Expr) -> Iterable[Expr]:
            return node.operands if id(node) not in self._spans and _is_integer(node) else ()

        for node in traversal.postorder([expr], unmeasured):
            if id(node) not in self._spans:
                self._spans[id(node)] = (node, self._measure(node) if _is_integer(node) else None)
        return self._spans[id(expr)][1]

    def _known(self, node: Expr) -> Span | None:
        if isinstance(node, IntImm) and abs(node.value) <= ANY_SIZE:
            return Span(node.value, node.value, non_negative=node.value >= 0)
        return self._spans.get(id(node), (node, None))[1]

    def _measure(self, node: Expr) -> Span | None:
        type_ = node.type
        if isinstance(node, IntImm):
            return self._known(node)
        if isinstance(node, Var):
            if isinstance(node, DataVar) or node.dtype == "uint64":
                return None
            low = 0 if isinstance(node, SizeVar) else max(type_.lowest, -SYMBOLIC_LIMIT)
            high = type_.highest if type_.bits <= 16 else SYMBOLIC_LIMIT
            return Span(low, high, type_.bits > 16, low == 0)
        if isinstance(node, Cast):
            span, source = self._known(node.value), node.value.type
            if span is None or type_.lowest <= source.lowest <= source.highest <= type_.highest:
                return span
        else:
            step = as_step(node)
            a, b = (self._known(step[1]), self._known(step[2])) if step else (None, None)
            if step is None or a is None or b is None:
                return None
            if node.label in _TRUNCATING and not (a.non_negative and b.non_negative):
                return None
            span = _combine(step[0], a, b)
        magnitude = max(-span.low, span.high)
        if magnitude > ANY_SIZE or span.complexity > _MAX_COMPLEXITY:
            return None
        if span.assumed and node.dtype not in ("int32", "int64"):
            return None
        if type_.lowest <= span.low and span.high <= type_.highest:
            return span
        if node.dtype == "int32" and not isinstance(node, Cast):
            return replace(span, overflow=max(span.overflow, magnitude))
        return None


def to_index(expr: Expr, vars: Mapping[Var, IndexExpr]) -> IndexExpr | None:
    """The exact value of a size or a bound, if it is index arithmetic over `vars`."""
    if not Exactness().is_exact(expr, ANY_SIZE):
        return None
    done: dict[int, IndexExpr] = {}

    def known(node: Expr) -> IndexExpr:
        return index.as_index(node.value) if isinstance(node, IntImm) else done[id(node)]

    for node in traversal.postorder([expr]):
        if isinstance(node, Var):
            if node not in vars:
                return None
            done[id(node)] = vars[node]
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
        index.Min: lambda a, b: operators.arithmetic("min", a, b),
        index.Max: lambda a, b: operators.arithmetic("max", a, b),
    }
    total = const(0)
    for atom, weight in expr.terms:
        if isinstance(atom, index.Binary):
            part = builders[type(atom)](from_index(atom.lhs, vars), from_index(atom.rhs, vars))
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
    names = {var: index.Var(var.name).expr for var in traversal.variables(expr)}
    exact = to_index(expr, names)
    return None if exact is None else exact.value


def equal_sizes(a: Expr, b: Expr) -> bool:
    return traversal.same(a, b) or constant_value(a.astype("int64") - b.astype("int64")) == 0
