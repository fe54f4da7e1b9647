"""Index values and comparisons of the IR, read as index expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)
from xdsl.utils.type import get_element_type_or_self

from tenfold.analysis.combiners import constant_number, predicate
from tenfold.dialects import te
from tenfold.dialects.conventions import Value
from tenfold.dialects.sizes import UNBOUNDED, extents_of
from tenfold.errors import TenfoldValueError
from tenfold.symbolic.expr import (
    INT64_MAX,
    LARGEST_SIZE,
    LARGEST_VALUE,
    IndexExpr,
    Var,
    as_index,
    maximum,
    minimum,
)
from tenfold.symbolic.facts import rejoin

MOST_CLAUSES = 256
"""No more of one condition is looked at, since each of a chain of conditions holds all before."""

_T = TypeVar("_T")
_Rule = Callable[[IndexExpr, IndexExpr], IndexExpr]


def _ceiling(lhs: IndexExpr, rhs: IndexExpr) -> IndexExpr:
    return -(-lhs // rhs)


_ARITH: dict[type[Operation], _Rule] = {
    arith.AddiOp: IndexExpr.__add__,
    arith.SubiOp: lambda lhs, rhs: rejoin(lhs - rhs),
    arith.MuliOp: IndexExpr.__mul__,
    arith.FloorDivSIOp: IndexExpr.__floordiv__,
    arith.CeilDivSIOp: _ceiling,
    arith.MinSIOp: minimum,
    arith.MaxSIOp: maximum,
}
_AFFINE: dict[AffineBinaryOpKind, _Rule] = {
    AffineBinaryOpKind.Add: IndexExpr.__add__,
    AffineBinaryOpKind.Mul: IndexExpr.__mul__,
    AffineBinaryOpKind.Mod: IndexExpr.__mod__,
    AffineBinaryOpKind.FloorDiv: IndexExpr.__floordiv__,
    AffineBinaryOpKind.CeilDiv: _ceiling,
}


def is_index_arithmetic(op: Operation) -> bool:
    """Whether `op` is a step that an `IndexExpr` can stand for."""
    known = type(op) in _ARITH or isinstance(op, affine.ApplyOp | arith.ConstantOp | te.SizeOp)
    return known and isinstance(op.results[0].type, IndexType)


def checked_index(value: int) -> int:
    if not -INT64_MAX - 1 <= value <= INT64_MAX:
        raise TenfoldValueError(
            f"an index or size of {value} does not fit 64 bits; use smaller shapes or factors"
        )
    return value


def as_remainder(op: Operation) -> tuple[Value, Value] | None:
    """`(x, y)` if `op` is `x - x // y * y`, which is how `arith` spells Python's `x % y`."""
    if type(op) is arith.SubiOp and type(product := op.rhs.owner) is arith.MuliOp:
        division = product.lhs.owner
        if type(division) is arith.FloorDivSIOp and [*division.operands] == [op.lhs, product.rhs]:
            return op.lhs, product.rhs
    return None


def index_result(op: Operation, read: Callable[[Value], IndexExpr]) -> IndexExpr:
    """The result of an op for which `is_index_arithmetic` holds. `read` gives earlier values."""
    if sides := as_remainder(op):
        return read(sides[0]) % read(sides[1])
    operands = [read(operand) for operand in op.operands]
    if isinstance(op, arith.ConstantOp):
        assert isinstance(op.value, IntegerAttr)
        return as_index(checked_index(op.value.value.data))
    if isinstance(op, te.SizeOp):
        return as_index(op.extent)
    if isinstance(op, affine.ApplyOp):
        return map_results(op.map.data, operands)[0]
    return _ARITH[type(op)](*operands)


def evaluate_map(
    map_: AffineMap,
    operands: Sequence[_T],
    constant: Callable[[int], _T],
    combine: Callable[[AffineBinaryOpKind, _T, _T], _T],
) -> list[_T]:
    """The results of an affine map, in any arithmetic that has constants and binary steps."""
    results: list[_T] = []
    # A stack, since a long sum is as deep as it is long.
    pending: list[AffineExpr | AffineBinaryOpKind] = list(reversed(map_.results))
    while pending:
        if type(item := pending.pop()) is AffineBinaryOpKind:
            results[-2:] = [combine(item, *results[-2:])]
        elif type(item) is AffineBinaryOpExpr:
            pending += (item.kind, item.rhs, item.lhs)
        elif type(item) is AffineDimExpr:
            results.append(operands[item.position])
        elif type(item) is AffineSymExpr:
            results.append(operands[map_.num_dims + item.position])
        else:
            assert type(item) is AffineConstantExpr
            results.append(constant(item.value))
    return results


def map_results(map_: AffineMap, operands: Sequence[IndexExpr]) -> list[IndexExpr]:
    return evaluate_map(map_, operands, as_index, lambda kind, lhs, rhs: _AFFINE[kind](lhs, rhs))


def read_shape(shaped: Value, sizes: Iterator[IndexExpr]) -> list[IndexExpr]:
    """The extents of a tensor or a buffer, taking the next of `sizes` for each unbounded one."""
    return [next(sizes) if n is UNBOUNDED else as_index(n) for n in extents_of(shaped.type)]


def cannot_overflow(*sides: IndexExpr) -> bool:
    """Whether terms can move across a comparison of these sides without overflow."""
    return not any(abs(side.constant) > LARGEST_VALUE or side.has_full_width for side in sides)


def inequalities(op: arith.CmpiOp, lhs: IndexExpr, rhs: IndexExpr, holds: bool) -> list[IndexExpr]:
    """Expressions that are all non-negative just when the comparison comes out as `holds`.

    The list is empty if there are none such: for "not equal", and for unsigned comparisons.
    """
    if (name := predicate(op)) in ("eq", "ne"):
        return [lhs - rhs, rhs - lhs] if (name == "eq") == holds else []
    gap = {"slt": rhs - lhs - 1, "sle": rhs - lhs, "sgt": lhs - rhs - 1, "sge": lhs - rhs}
    if name not in gap:
        return []
    return [gap[name] if holds else -1 - gap[name]]


def magnitude_of(value: Value) -> int:
    """A limit for the variable that stands for a value: any int64 if it may come from one."""
    op = value.owner
    if isinstance(op, Operation) and op.name.endswith(".index_cast"):
        value = op.operands[0]
    elif isinstance(op, Operation) and op.name.startswith(("arith.", "affine.apply")):
        return INT64_MAX
    source = get_element_type_or_self(value.type)
    return INT64_MAX if isinstance(source, IntegerType) and source.bitwidth == 64 else LARGEST_SIZE


class IndexReader:
    """Reads the index values of one function. What it cannot see into becomes a variable."""

    def __init__(self) -> None:
        self._exprs: dict[Value, IndexExpr] = {}
        self.values: dict[Var, Value] = {}
        """The value that each variable stands for."""

    def variable(self, value: Value, name: str | None = None) -> Var:
        """The variable of a value that is not index arithmetic, such as a block argument."""
        if value not in self._exprs:
            var = Var(name or value.name_hint or "index", self.magnitude(value))
            self._exprs[value], self.values[var] = var.expr, value
        atom = self._exprs[value].atom
        assert isinstance(atom, Var)
        return atom

    def magnitude(self, value: Value) -> int:
        return magnitude_of(value)

    def bind(self, value: Value, expr: IndexExpr) -> None:
        self._exprs[value] = expr

    def read(self, value: Value) -> IndexExpr:
        pending = [value]
        while pending:
            current = pending[-1]
            op = current.owner
            if current in self._exprs:
                pending.pop()
            elif not isinstance(op, Operation) or not is_index_arithmetic(op):
                self.variable(current)
            elif missing := [operand for operand in op.operands if operand not in self._exprs]:
                pending += missing
            else:
                self._exprs[current] = index_result(op, self.read)
        return self._exprs[value]


def constant_truth(value: Value) -> bool | None:
    """The value of an i1, if it is a constant."""
    return None if (number := constant_number(value)) is None else number != 0
