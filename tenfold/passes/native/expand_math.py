"""`native-expand-math`: the math functions that networks use, as inline arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import ModuleOp, f16, f32
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tenfold.language.arithmetic import Arithmetic, InsertBefore, Value, element_of
from tenfold.passes.loops.structure import walk
from tenfold.passes.native import expand_math_functions as functions

_FUNCTIONS: dict[type[Operation], Callable[[Arithmetic, Value], Value]] = {
    math.ErfOp: functions.erf,
    math.ExpOp: functions.exp,
    math.LogOp: functions.log,
    math.Log2Op: functions.log2,
    math.Log10Op: functions.log10,
    math.TanhOp: functions.tanh,
}


@dataclass(frozen=True)
class ExpandMathPass(ModulePass):
    """Rewrites exp, log, log2, log10, tanh and erf on f32 and f16 to branch-free arithmetic.

    LLVM would call the C library once for each lane. A scalar gets the same ops as a vector, so
    vectorising a loop does not change a bit of its result. f16 is computed in f32. Other
    functions, and f64, are left to the C library.
    """

    name = "native-expand-math"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        builders: dict[Block | None, InsertBefore] = {}  # The calls in a block share constants.
        for call in [inner for inner in walk(op) if type(inner) in _FUNCTIONS]:
            b = builders.setdefault(call.parent, InsertBefore(call))
            b.anchor = call
            _expand(b, call)


def _expand(b: Arithmetic, call: Operation) -> None:
    function, (x,) = _FUNCTIONS[type(call)], call.operands
    if element_of(x) == f32:
        result = function(b, x)
    elif element_of(x) == f16:
        result = b.convert(arith.TruncFOp, function(b, b.convert(arith.ExtFOp, x, f32)), f16)
    else:
        return
    result.name_hint = call.results[0].name_hint
    Rewriter.replace_op(call, [], [result])
