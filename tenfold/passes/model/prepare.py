"""model-prepare: drops what no result needs, and leaves the model as the only public function."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from tenfold.analysis.layers import Scope, drop_steps, needed_ops, returned, scopes
from tenfold.analysis.schedule.definition import is_tensor
from tenfold.dialects import sched, te
from tenfold.passes.model.checks import checked_model


@dataclass(frozen=True)
class PreparePass(ModulePass):
    """Erases the tensors that no result needs, with their schedules.

    The model's function becomes the only public one, and takes its inputs and then its outputs.
    """

    name = "model-prepare"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = checked_model(op)
        for other in (each for each in op.ops if isinstance(each, func.FuncOp)):
            other.sym_visibility = None if other is function else StringAttr("private")
        function.attributes.pop(te.CALL_ORDER, None)
        for scope in scopes(function):
            drop_unneeded(scope)


def drop_unneeded(function: Scope) -> None:
    """Erases the tensors that the function's results do not need, and the steps that name them."""
    needed = set(needed_ops(returned(function)))
    dead = {
        op: None
        for op in function.body.ops
        if op not in needed and not isinstance(op, sched.Primitive)
        if any(map(is_tensor, op.results))
    }
    drop_steps(function, lambda step: any(value.owner in dead for value in step.operands))
    for op in reversed(dead):
        function.body.block.erase_op(op)
