"""Index values and comparisons of the IR, read as index expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from tenfold.analysis.index.expr import IndexExpr, Var, as_index, maximum, minimum
from tenfold.analysis.index.facts import rejoin

MOST_CLAUSES = 256
"""No more of one condition is looked at, since each of a chain of conditions holds all before."""

_Rule = Callable[[IndexExpr, IndexExpr], IndexExpr]


def _ceiling(lhs: IndexExpr, rhs: IndexExpr) -> IndexExpr:
    return -(-lhs // rhs)


_ARITH: dict[type[Operation], _Rule] = {
    arith.AddiOp: IndexExpr.__add__,
    arith.SubiOp: lambda lhs, rhs: rejoin(lhs - rhs),  # arith spells x % y as a difference.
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
    known = type(op) in _ARITH or isinstance(op, affine.ApplyOp | arith.ConstantOp)
    return known and isinstance(op.results[0].type, IndexType)


def index_result(op: Operation, operands: Sequence[IndexExpr]) -> IndexExpr:
    """The result of an op for which `is_index_arithmetic` holds."""
    if isinstance(op, arith.ConstantOp):
        assert isinstance(op.value, IntegerAttr)
        return as_index(op.value.value.data)
    if isinstance(op, affine.ApplyOp):
        return map_results(op.map.data, operands)[0]
    return _ARITH[type(op)](*operands)


def map_results(affine_map: AffineMap, operands: Sequence[IndexExpr]) -> list[IndexExpr]:
    def read(expr: AffineExpr) -> IndexExpr:
        if isinstance(expr, AffineBinaryOpExpr):
            return _AFFINE[expr.kind](read(expr.lhs), read(expr.rhs))
        if isinstance(expr, AffineDimExpr):
            return operands[expr.position]
        if isinstance(expr, AffineSymExpr):
            return operands[affine_map.num_dims + expr.position]
        assert isinstance(expr, AffineConstantExpr)
        return as_index(expr.value)

    return [read(result) for result in affine_map.results]


def inequalities(op: arith.CmpiOp, lhs: IndexExpr, rhs: IndexExpr, holds: bool) -> list[IndexExpr]:
    """Expressions that are all non-negative just when the comparison comes out as `holds`.

    The list is empty if there are none such: for "not equal", and for unsigned comparisons.
    """
    predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
    if predicate in ("eq", "ne"):
        return [lhs - rhs, rhs - lhs] if (predicate == "eq") == holds else []
    gap = {"slt": rhs - lhs - 1, "sle": rhs - lhs, "sgt": lhs - rhs - 1, "sge": lhs - rhs}
    if predicate not in gap:
        return []
    return [gap[predicate] if holds else -1 - gap[predicate]]


class IndexReader:
    """Reads the index values of one function. What it cannot see into becomes a variable."""

    def __init__(self) -> None:
        self._exprs: dict[SSAValue[Any], IndexExpr] = {}
        self.values: dict[Var, SSAValue[Any]] = {}
        """The value that each variable stands for."""

    def variable(self, value: SSAValue[Any], name: str | None = None) -> Var:
        """The variable of a value that is not index arithmetic, such as a block argument."""
        if value not in self._exprs:
            var = Var(name or value.name_hint or "index")
            self._exprs[value], self.values[var] = var.expr, value
        atom = self._exprs[value].atom
        assert isinstance(atom, Var)
        return atom

    def bind(self, value: SSAValue[Any], expr: IndexExpr) -> None:
        self._exprs[value] = expr

    def read(self, value: SSAValue[Any]) -> IndexExpr:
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
                self._exprs[current] = index_result(op, [self._exprs[v] for v in op.operands])
        return self._exprs[value]

    def condition(self, value: SSAValue[Any], holds: bool = True) -> tuple[list[IndexExpr], bool]:
        """Non-negative expressions that follow if the i1 `value` comes out as `holds`.

        The flag tells whether they are the whole condition, so that the converse is true too.
        """
        found: list[IndexExpr] = []
        whole = True
        pending, seen = [(value, holds)], {(value, holds)}
        while pending and len(seen) <= MOST_CLAUSES:
            current, wanted = pending.pop()
            op = current.owner
            parts: list[tuple[SSAValue[Any], bool]] = []
            if isinstance(op, arith.CmpiOp) and isinstance(op.lhs.type, IndexType):
                new = inequalities(op, self.read(op.lhs), self.read(op.rhs), wanted)
                found += new
                whole &= bool(new)
            elif isinstance(op, arith.AndIOp if wanted else arith.OrIOp):
                parts = [(op.rhs, wanted), (op.lhs, wanted)]
            elif isinstance(op, arith.XOrIOp) and constant_truth(op.rhs):
                parts = [(op.lhs, not wanted)]
            else:
                whole &= constant_truth(current) is wanted
            pending += [part for part in parts if part not in seen]
            seen.update(parts)
        return found, whole and not pending


def constant_truth(value: SSAValue[Any]) -> bool | None:
    """The value of an i1, if it is a constant."""
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data != 0
    return None
