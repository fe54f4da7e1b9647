"""qnn-to-te: quantised operators become computes, with a schedule for the target."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from tenfold.analysis.schedule import Script
from tenfold.dialects import qnn, sched, te
from tenfold.dialects.conventions import target_string
from tenfold.errors import TenfoldValueError
from tenfold.passes.qnn.blocking import Blocker, choose_factors
from tenfold.passes.qnn.computes import Replacement
from tenfold.passes.qnn.convolution import Convolution, plain_formula
from tenfold.passes.qnn.elementwise import FORMULAS
from tenfold.passes.qnn.kernels import Kernel, depthwise_kernel, matrix_kernel
from tenfold.passes.qnn.nests import schedule_kernels
from tenfold.passes.sched.auto import Choices, plan
from tenfold.target.cpu import Target, parse_target


@dataclass(frozen=True)
class QnnToTePass(ModulePass):
    """Lowers the `qnn` ops on tensors, and schedules every stage of their function that has no
    schedule yet.

    An op that the schedule names becomes one compute with the same axes. Any other product is
    blocked for the target, and computed tile by tile inside the element-wise stages after it.
    `choices` are as for `sched-auto`. Without `schedule`, every op becomes one compute and no more.
    """

    name = "qnn-to-te"

    choices: tuple[str, ...] = ()
    schedule: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, func.FuncOp) and _has_operators(function):
                target = parse_target(target_string(op))
                if self.schedule:
                    lower_and_plan(function, target, self._choices())
                else:
                    for inner in list(function.body.block.ops):
                        if isinstance(inner, qnn.QnnOp):
                            _lower_plainly(inner, target)

    def _choices(self) -> Choices:
        try:
            return Choices({key: int(value) for key, value in (c.split("=") for c in self.choices)})
        except ValueError:
            raise TenfoldValueError(
                f'each choice must be a key and a whole number, as in "q0.pixels=4": {self.choices}'
            ) from None


def _has_operators(function: func.FuncOp) -> bool:
    blocks = function.body.blocks
    return len(blocks) == 1 and any(isinstance(op, qnn.QnnOp) for op in blocks[0].ops)


def lower_and_plan(function: func.FuncOp, target: Target, choices: Choices) -> None:
    """The keys of the n-th product's choices start with `qn.`."""
    block, kernels = function.body.block, list[Kernel]()
    recurrent = _has_scan(block)
    operators = [op for op in block.ops if isinstance(op, qnn.QnnOp)]
    keys = {
        op: f"q{n}" for n, op in enumerate(o for o in operators if isinstance(o, qnn.ProductOp))
    }
    for op in operators:
        is_named = any(_schedules(use.operation, use.index) for use in op.output.uses)
        kernel = None
        if isinstance(op, qnn.ProductOp) and not (is_named or recurrent):
            kernel = _lower_blocked(op, target, choices, keys[op])
        if kernel is None:
            _lower_plainly(op, target)
        else:
            kernels.append(kernel)
    _drop_unused_constants(block)

    script, returned = Script(block), function.get_return_op()
    tensors = script.program.tensors
    outputs = [tensors[v] for v in (returned.operands if returned else ()) if v in tensors]
    schedule_kernels(script, kernels, target, {tensor.stage for tensor in outputs})
    plan(script, target, outputs, choices)


def _schedules(user: Operation, position: int) -> bool:
    """Whether an operand is a stage that `user` acts on. To be cached is only to be read."""
    is_source = isinstance(user, sched.CacheReadOp) and position == 0
    return isinstance(user, sched.Primitive) and not is_source


def _has_scan(block: Block) -> bool:
    """The stages of a scan run a row at a time, in loops that are the scan's to arrange."""
    return any(isinstance(op, te.StateOp) for op in block.ops)


def _lower_plainly(op: qnn.QnnOp, target: Target) -> None:
    out = Replacement(op, target)
    if isinstance(op, qnn.ProductOp):
        out.finish(partial(plain_formula, conv=Convolution.of(out, op)))
    else:
        out.finish(lambda f: FORMULAS[type(op)](f, op))


def _lower_blocked(op: qnn.ProductOp, target: Target, choices: Choices, key: str) -> Kernel | None:
    """`None`, with nothing changed, where no blocked form fits."""
    shapes = [qnn.Shaped.of(tensor).shape for tensor in (*op.inputs, op.output)]
    if any(0 in shape or "?" in shape[1:] for shape in shapes):
        return None
    out = Replacement(op, target)
    conv = Convolution.of(out, op)
    weights = conv.known_weights()
    if conv.pixel_axes is None or (factors := choose_factors(conv, weights, target)) is None:
        return None
    blocker = Blocker(conv, target, choices, key)
    if conv.inputs > 1 or conv.groups == 1:
        return matrix_kernel(out, conv, weights, factors, blocker)
    return None if weights is None else depthwise_kernel(out, conv, weights, factors, blocker)


def _drop_unused_constants(block: Block) -> None:
    """Such as weights that have been packed."""
    unused: list[Operation] = [
        op for op in block.ops if isinstance(op, te.ConstantOp) and not op.output.uses
    ]
    for op in unused:
        block.erase_op(op)
