"""nn-to-te: each operator becomes the computes of its formula."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.analysis.schedule.program import is_tensor_function
from tenfold.operators import lower_operator


@dataclass(frozen=True)
class NnToTePass(ModulePass):
    """Writes each op that has a formula in `tenfold/operators/` as `te` computes.

    The last of them takes the op's name and axes, so a schedule that names the op still holds.
    """

    name = "nn-to-te"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, func.FuncOp) and is_tensor_function(function):
                for inner in list(function.body.ops):
                    lower_operator(inner)
