"""`tvm.tir`: expressions, buffers and calls."""

from tenfold.language.te import functions as _functions
from tenfold.language.te.expr import Expr as PrimExpr
from tenfold.language.te.expr import ExprLike, FloatImm, IntImm, SizeVar, as_condition, const
from tenfold.language.te.expr import cast as Cast
from tenfold.language.te.functions import *  # noqa: F403
from tenfold.language.te.reduction import Reduce
from tenfold.language.te.statements import Stmt
from tenfold.qnn import q_multiply_shift, q_multiply_shift_per_axis
from tenfold.te import (
    Broadcast,
    Buffer,
    IterVar,
    Ramp,
    Select,
    Shuffle,
    Var,
    all,
    any,
    call_extern,
    call_llvm_intrin,
    call_packed,
    ceildiv,
    comm_reducer,
    decl_buffer,
    div,
    floordiv,
    floormod,
    if_then_else,
    indexdiv,
    indexmod,
    max,
    min,
    sum,
    truncdiv,
    truncmod,
)
from tenfold.tvm.tir import ir_builder

call_pure_extern, call_llvm_pure_intrin = call_extern, call_llvm_intrin


def likely(cond: ExprLike) -> PrimExpr:
    """Returns `cond` itself. Loops are split at their conditions without the hint."""
    return as_condition(cond, "the operand of tir.likely")


__all__ = [
    "Broadcast",
    "Buffer",
    "Cast",
    "FloatImm",
    "IntImm",
    "IterVar",
    "PrimExpr",
    "Ramp",
    "Reduce",
    "Select",
    "Shuffle",
    "SizeVar",
    "Stmt",
    "Var",
    "all",
    "any",
    "call_extern",
    "call_llvm_intrin",
    "call_llvm_pure_intrin",
    "call_packed",
    "call_pure_extern",
    "ceildiv",
    "comm_reducer",
    "const",
    "decl_buffer",
    "div",
    "floordiv",
    "floormod",
    "if_then_else",
    "indexdiv",
    "indexmod",
    "ir_builder",
    "likely",
    "max",
    "min",
    "q_multiply_shift",
    "q_multiply_shift_per_axis",
    "sum",
    "truncdiv",
    "truncmod",
]
__all__ += _functions.__all__
