"""What is known of the ops that reductions combine their terms with."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from math import inf, nan
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation

from tenfold.dialects import vec
from tenfold.dialects.conventions import Value

NEUTRAL: dict[type[Operation], Callable[[int], Any]] = {
    **dict.fromkeys((arith.AddiOp, arith.OrIOp, arith.XOrIOp, arith.MaxUIOp), lambda _: 0),
    **dict.fromkeys((arith.AndIOp, arith.MinUIOp), lambda _: -1),
    **dict.fromkeys((arith.MinnumfOp, arith.MaxnumfOp), lambda _: nan),
    arith.MuliOp: lambda _: 1,
    arith.MinSIOp: lambda bits: (1 << bits - 1) - 1,
    arith.MaxSIOp: lambda bits: -1 << bits - 1,
    arith.AddfOp: lambda _: -0.0,
    arith.MulfOp: lambda _: 1.0,
    arith.MinimumfOp: lambda _: inf,
    arith.MaximumfOp: lambda _: -inf,
}
"""The commutative and associative ops. Each gives, for a width, the number that changes nothing."""


def constant_number(value: Value) -> int | float | None:
    """The number that a scalar constant holds, or `None` for any other value."""
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr | FloatAttr):
        return op.value.value.data
    return None


def predicate(test: arith.CmpfOp | arith.CmpiOp | vec.CmpiOp) -> str:
    """The name of a comparison, such as `ogt`."""
    is_float = isinstance(test, arith.CmpfOp)
    names = arith.CMPF_COMPARISON_OPERATIONS if is_float else arith.CMPI_COMPARISON_OPERATIONS
    return names[test.predicate.value.data]


def is_commutative(ops: Sequence[Operation], pair: Set[Value]) -> bool:
    """Whether the ops give a sum, a product, an extreme or a bitwise mix of the two values."""
    match ops:
        case [op]:
            return type(op) in NEUTRAL and set(op.operands) == pair
        case [arith.CmpfOp() | arith.CmpiOp() as test, arith.SelectOp() as select]:
            is_order = predicate(test)[1:] in ("lt", "le", "gt", "ge")
            sides = set(test.operands) == {select.lhs, select.rhs} == pair
            return is_order and sides and select.cond is test.result
        case _:
            return False
