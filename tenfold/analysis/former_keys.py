"""The fingerprint under which the first logs hold a model's layer that ends in a float clip.

They know `min(high, max(low, x))`, which keeps NaN, as `min(max(x, low), high)`, with infinity for
a bound that the file leaves out. The best schedule is the same for both.
"""

from __future__ import annotations

import math

import numpy as np
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr
from xdsl.ir import Block, Operation

from tenfold.analysis.fingerprint import function_fingerprint
from tenfold.dialects import te

_WIDEST = float(np.finfo(np.float32).max)


def former_fingerprint(function: func.FuncOp) -> str:
    """It rewrites the function, so give it a copy."""
    for op in function.body.ops:
        if isinstance(op, te.ComputeOp) and op.reduction is None:
            block = op.regions[0].block
            if clips := list(filter(_is_bound_first, block.ops)):
                for select in clips:
                    _put_bound_last(select)
                _put_in_order_of_use(block)
    return function_fingerprint(function)


def _is_bound_first(op: Operation) -> bool:
    """Whether it is the greater or the lesser of a constant and a value, in that order."""
    return (
        isinstance(op, arith.SelectOp)
        and isinstance(test := op.cond.owner, arith.CmpfOp)
        and (test.lhs, test.rhs) == (op.lhs, op.rhs)
        and isinstance(op.lhs.owner, arith.ConstantOp)
    )


def _put_bound_last(select: Operation) -> None:
    test, bound, value = select.operands
    assert isinstance(test.owner, Operation)
    assert isinstance(bound.owner, Operation)
    select.operands, test.owner.operands = [test, value, bound], [value, bound]
    number = bound.owner.properties["value"]
    if isinstance(number, FloatAttr) and abs(limit := number.value.data) == _WIDEST:
        bound.owner.properties["value"] = FloatAttr(math.copysign(math.inf, limit), 32)


def _put_in_order_of_use(block: Block) -> None:
    """As an expression is emitted: each op after its operands, from left to right."""
    order: dict[Operation, None] = {}

    def visit(op: Operation) -> None:
        for source in (operand.owner for operand in op.operands):
            if isinstance(source, Operation) and source.parent is block and source not in order:
                visit(source)
        order[op] = None

    assert block.last_op is not None
    visit(block.last_op)
    for op in order:
        op.detach()
        block.add_op(op)
