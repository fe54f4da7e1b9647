"""The fingerprint under which the first tuning logs hold a layer with element-wise float steps.

They have each op of a formula just before its first use, where `nn.elementwise` reads its inputs
first. They know the clip `min(high, max(low, x))`, which keeps NaN, as `min(max(x, low), high)`,
with infinity for a bound that the file leaves out. The best schedule is the same for both forms.
"""

from __future__ import annotations

import math

import numpy as np
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr
from xdsl.ir import Block, Operation

from tenfold.analysis.fingerprint import function_fingerprint
from tenfold.analysis.layers import layer_name, needed_ops, returned
from tenfold.dialects import te

_WIDEST = float(np.finfo(np.float32).max)


def former_fingerprint(function: func.FuncOp) -> str:
    """That fingerprint of a layer's function. It rewrites the function, so give it a copy."""
    for op in function.body.ops:
        if isinstance(op, te.ComputeOp) and op.reduction is None:
            block = op.body.block
            for select in list(filter(_is_bound_first, block.ops)):
                _put_bound_last(select)
            _put_in_order(block, needed_ops(op.values, lambda each, b=block: each.parent is not b))
    ends = [op.results[0] for op in function.body.ops if layer_name(op)]
    _put_in_order(function.body.block, needed_ops([*ends, *returned(function)]))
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


def _put_in_order(block: Block, ops: list[Operation]) -> None:
    """Moves these ops to just before the block's terminator."""
    end = block.last_op
    assert end is not None
    block.insert_ops_before([block.detach_op(op) for op in ops], end)
