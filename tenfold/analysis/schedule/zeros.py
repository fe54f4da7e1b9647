"""Finds the sums of products in which one factor is spread out with zeros between its elements.

That is how a transposed convolution is written as a plain one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import arith, scf

from tenfold.analysis.combiners import constant_number, predicate
from tenfold.analysis.index import IndexExpr, Mod
from tenfold.analysis.schedule.definition import Definition, Part, is_index
from tenfold.analysis.schedule.program import Program
from tenfold.analysis.schedule.stage import Stage, Tensor
from tenfold.dialects import te
from tenfold.dialects.conventions import Value

SKIP_ZEROS = "skip_zeros"
"""The pragma that asks for such terms to be left out."""

_WIDENINGS = (arith.ExtSIOp, arith.ExtUIOp, arith.ExtFOp)


class Spread(NamedTuple):
    remainders: list[IndexExpr]
    """In the stage's axes. One factor is zero unless all of these are."""
    other: Tensor
    """What the other factor reads. The product is zero only if that is finite."""


def spread_of(program: Program, stage: Stage) -> Spread | None:
    definition, formula = stage.definition, stage.formula
    if formula is None or definition is None or (reduction := definition.reduction) is None:
        return None
    if formula.sources or reduction.init or stage.intrinsics or len(reduction.outputs) != 1:
        return None
    term, total = (definition.values(part)[0].owner for part in (Part.TERM, Part.COMBINE))
    pair = set(reduction.combine.block.args)
    is_sum = isinstance(total, arith.AddfOp | arith.AddiOp) and set(total.operands) == pair
    starts_at_zero = repr(constant_number(reduction.identity[0])) in ("0", "0.0")
    if not (is_sum and starts_at_zero and isinstance(term, arith.MulfOp | arith.MuliOp)):
        return None
    for factor, other in (term.operands, term.operands[::-1]):
        found = [r.substitute(formula.bindings) for r in _remainders(program, definition, factor)]
        if found and isinstance(read := _unwidened(other).owner, te.ReadOp):
            return Spread(found, program.tensors[read.tensor])
    return None


def _unwidened(value: Value) -> Value:
    return _unwidened(value.owner.operands[0]) if isinstance(value.owner, _WIDENINGS) else value


def _remainders(program: Program, definition: Definition, value: Value) -> Iterator[IndexExpr]:
    op = _unwidened(value).owner
    if isinstance(op, te.ReadOp):
        source = (tensor := program.tensors[op.tensor]).stage
        own, is_plain = source.definition, isinstance(source.op, te.ComputeOp)
        if own is not None and is_plain and not own.reduction and not source.predicate:
            at = dict(zip(own.point, map(definition.reader.read, op.indices), strict=True))
            element = own.values(Part.TERM)[source.tensors.index(tensor)]
            found = (each.substitute(at) for each in _remainders(program, own, element))
            yield from (each for each in found if not definition.depends_on_data(each))
    elif isinstance(op, scf.IfOp | arith.SelectOp) and len(op.results) == 1:
        ends = (region.block.last_op for region in op.regions)
        chosen, otherwise = [end.operands[0] for end in ends if end] or op.operands[1:]
        if constant_number(otherwise) == 0:
            yield from _tested(definition, op.operands[0])
            yield from _remainders(program, definition, chosen)


def _tested(definition: Definition, condition: Value) -> Iterator[IndexExpr]:
    """The remainders that are zero wherever the condition holds."""
    op = condition.owner
    if isinstance(op, arith.AndIOp):
        for side in op.operands:
            yield from _tested(definition, side)
    elif isinstance(op, arith.CmpiOp) and predicate(op) == "eq" and is_index(op.lhs):
        difference = definition.reader.read(op.lhs) - definition.reader.read(op.rhs)
        for atom, _ in difference.terms:
            is_fixed = isinstance(atom, Mod) and (atom.rhs.value or 0) > 1
            if is_fixed and difference == atom.expr and not definition.depends_on_data(difference):
                yield difference
