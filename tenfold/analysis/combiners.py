"""Recognises the reductions whose terms can be combined in any order."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

_COMMUTATIVE = (
    *(arith.AddiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp),
    *(arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp, arith.AddfOp, arith.MulfOp),
    *(arith.MinimumfOp, arith.MaximumfOp, arith.MinnumfOp, arith.MaxnumfOp),
)


def is_commutative(ops: Sequence[Operation], pair: Set[SSAValue[Any]]) -> bool:
    """Whether the ops give a sum, a product, an extreme or a bitwise mix of the two values."""
    match ops:
        case [op]:
            return isinstance(op, _COMMUTATIVE) and set(op.operands) == pair
        case [arith.CmpfOp() | arith.CmpiOp() as test, arith.SelectOp() as select]:
            is_float = isinstance(test, arith.CmpfOp)
            names = (
                arith.CMPF_COMPARISON_OPERATIONS if is_float else arith.CMPI_COMPARISON_OPERATIONS
            )
            is_order = names[test.predicate.value.data][1:] in ("lt", "le", "gt", "ge")
            sides = set(test.operands) == {select.lhs, select.rhs} == pair
            return is_order and sides and select.cond is test.result
        case _:
            return False
