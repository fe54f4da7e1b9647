"""What the passes on register writes need to know about a function."""

from __future__ import annotations

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from tenfold.analysis.combiners import constant_number
from tenfold.dialects import mmio
from tenfold.passes.loops.structure import Loop


def transparent_functions(module: ModuleOp) -> list[func.FuncOp]:
    return [op for op in module.ops if isinstance(op, func.FuncOp) and _is_transparent(op)]


def _is_transparent(function: func.FuncOp) -> bool:
    """Whether the `mmio` ops in its loops and branches are all that a function does to registers.

    Any other function is left as it is: one with a call, other control flow, two windows that may
    overlap, a window that is also used as memory, or a register that is both set and started.
    """
    if len(function.body.blocks) != 1:
        return False
    ops = list(function.body.walk())
    if any(isinstance(op, func.CallOp) for op in ops):
        return False
    if any(op.regions and not isinstance(op, Loop | scf.IfOp) for op in ops):
        return False
    windows = {op.window for op in ops if isinstance(op, mmio.RegisterOp)}
    written = {op.register for op in ops if isinstance(op, mmio.WriteOp)}
    return (
        len(windows) <= 1
        and all(window in function.args for window in windows)
        and all(isinstance(use.operation, mmio.RegisterOp) for w in windows for use in w.uses)
        and not any(isinstance(op, mmio.StartOp) and op.register in written for op in ops)
    )


def branches(op: scf.IfOp) -> list[Block]:
    """Both blocks, where a missing `else` is an empty one."""
    return [region.blocks.first or Block() for region in op.regions]


def observed_registers(op: Operation) -> set[int]:
    """The registers whose values matter to `op` or to an op inside it."""
    observed: set[int] = set()
    for inner in op.walk():
        if isinstance(inner, mmio.StartOp):
            observed.update(inner.used_registers)
        elif isinstance(inner, mmio.ReadOp | mmio.PollOp):
            observed.add(inner.register)
    return observed


def surely_runs(loop: Loop) -> bool:
    """Whether the loop's body is known to run at least once."""
    if isinstance(loop, scf.ForOp):
        start, stop = constant_number(loop.lb), constant_number(loop.ub)
        return start is not None and stop is not None and start < stop
    if loop.lowerBoundOperands or loop.upperBoundOperands:
        return False
    return max(loop.lowerBoundMap.data.eval([], [])) < min(loop.upperBoundMap.data.eval([], []))
