"""qnn-to-te: quantised operators become computes, with a schedule for the target."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.dialects import qnn
from tenfold.dialects.conventions import target_string
from tenfold.operators import lower_operator
from tenfold.operators.quantised.computes import (
    Replacement,
    drop_unused_constants,
    quantised_functions,
)
from tenfold.operators.quantised.elementwise import FORMULAS
from tenfold.operators.quantised.products import PLAIN_PRODUCTS
from tenfold.passes.qnn.pack_products import pack_products
from tenfold.passes.qnn.shorten_rescales import shorten_rescales
from tenfold.passes.sched.auto import Choices, plan_function
from tenfold.target.cpu import Target, parse_target


@dataclass(frozen=True)
class QnnToTePass(ModulePass):
    """Writes each `qnn` op on tensors as computes, the last of which has the op's name and axes.

    With `schedule`, which is the default, it also runs `qnn-shorten-rescales` and
    `qnn-pack-products` before that and `sched-auto` after it, with these `choices`. Functions with
    no such op pass unchanged.
    """

    name = "qnn-to-te"

    choices: tuple[str, ...] = ()
    schedule: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in quantised_functions(op):
            target = parse_target(target_string(op))
            if self.schedule:
                lower_and_plan(function, target, Choices.parse(self.choices))
            else:
                _lower(function, target)


def lower_and_plan(function: func.FuncOp, target: Target, choices: Choices) -> None:
    """Packs the products of any function of tensors, lowers its `qnn` ops, and schedules it."""
    shorten_rescales(function, target)
    pack_products(function, target, choices)
    _lower(function, target)
    plan_function(function, target, choices)


def _lower(function: func.FuncOp, target: Target) -> None:
    for op in [op for op in function.body.ops if isinstance(op, qnn.QnnOp)]:
        if isinstance(op, qnn.ProductOp):
            lower_operator(op, PLAIN_PRODUCTS)
        elif type(op) in FORMULAS:
            Replacement(op, target).finish(lambda f, op=op: FORMULAS[type(op)](f, op))
        else:
            lower_operator(op)
    drop_unused_constants(function.body.block)
