"""nn-to-te: each operator becomes the computes of its formula."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tenfold.dialects.operator import OperatorOp
from tenfold.language.operation import Splice
from tenfold.operators import FORMULAS, apply_formula


@dataclass(frozen=True)
class NnToTePass(ModulePass):
    """Writes each op that has a formula in `tenfold/operators/` as `te` computes.

    The last of them takes the op's name and axes, so a schedule that names the op still holds.
    """

    name = "nn-to-te"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in list(op.walk()):
            lower_operator(inner)


def lower_operator(op: Operation) -> None:
    """Replaces `op` by its formula, if it has one."""
    if isinstance(op, OperatorOp) and type(op) in FORMULAS:
        splice = Splice()
        result = apply_formula(op, [splice.tensor(value) for value in op.inputs])
        Rewriter.replace_op(op, splice.ops(result, like=op))
