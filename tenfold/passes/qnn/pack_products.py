"""qnn-pack-products: chooses the kernel of each quantised product, and packs its weights for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from tenfold.analysis.schedule import Program
from tenfold.dialects import qnn, sched, te
from tenfold.dialects.conventions import target_string
from tenfold.operators.quantised.computes import (
    Replacement,
    drop_unused_constants,
    quantised_functions,
)
from tenfold.passes.qnn.convolution import Convolution, Weights, fits
from tenfold.passes.qnn.kernels import depthwise_kernel, matrix_kernel
from tenfold.passes.sched.auto import Choices
from tenfold.passes.sched.auto.editor import ceil_div
from tenfold.target.cpu import Target, parse_target
from tenfold.target.isa import Dot

_MOST_PARTS = 64


@dataclass(frozen=True)
class PackProductsPass(ModulePass):
    """Rewrites `qnn.dense` and `qnn.conv2d` on 8- or 16-bit data for the target's dot instruction.

    Each becomes its staged data, its packed weights, their sums, and a compute with the op's name.
    Data that needs no border and no other type is read in place.
    The sums get `tenfold.staging`, by which `sched-auto` blocks them. A product stays as it is if
    a schedule names it, if it depends on the state of a scan, or if no kernel fits it.

    `choices` are as for `sched-auto`. The keys of a function's n-th product start with `qn.`.
    """

    name = "qnn-pack-products"

    choices: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in quantised_functions(op):
            pack_products(function, parse_target(target_string(op)), Choices.parse(self.choices))


def pack_products(function: func.FuncOp, target: Target, choices: Choices) -> None:
    block = function.body.block
    recurrent = _recurrent_ops(block)
    for number, op in enumerate([op for op in block.ops if isinstance(op, qnn.ProductOp)]):
        is_named = any(_schedules(use.operation, use.index) for use in op.output.uses)
        if not is_named and op not in recurrent:
            _pack(op, target, choices, f"q{number}")
    drop_unused_constants(block)


def _recurrent_ops(block: Block) -> set[Operation | None]:
    """These run a row at a time, in loops that are their scan's to arrange."""
    has_scan = any(isinstance(op, te.StateOp) for op in block.ops)
    return {stage.op for stage in Program(block).unfinished_scans()} if has_scan else set()


def _schedules(user: Operation, position: int) -> bool:
    """Whether an operand is a stage that `user` acts on. To be cached is only to be read."""
    is_source = isinstance(user, sched.CacheReadOp) and position == 0
    return isinstance(user, sched.Primitive) and not is_source


def _pack(op: qnn.ProductOp, target: Target, choices: Choices, key: str) -> None:
    shapes = [qnn.Shaped.of(tensor).shape for tensor in (*op.inputs, op.output)]
    if any(0 in shape or "?" in shape[1:] for shape in shapes):
        return
    out = Replacement(op, target)
    conv = Convolution.of(out, op)
    weights = conv.known_weights()
    if conv.pixel_axes is None or (instruction := _instruction(conv, weights, target)) is None:
        return
    is_depthwise = _is_depthwise(conv)
    conv = conv if is_depthwise else conv.for_instruction(instruction)
    if (parts := _parts(conv, weights, instruction)) is None:
        return
    if not is_depthwise:
        matrix_kernel(out, conv, weights, instruction, parts, key, choices)
    elif weights is not None and parts == 1:
        depthwise_kernel(out, conv, weights, instruction, key)


def _instruction(conv: Convolution, weights: Weights | None, target: Target) -> Dot | None:
    """The best row that holds the factors. `weights` are `conv.known_weights()`."""
    if conv.op.result.dtype == "int16" or conv.data_dtype == "uint16":
        return None
    if not fits(np.array(conv.zero_point), conv.data_dtype):
        return None
    is_wide = conv.data_dtype == "int16"
    if not fits(conv.weight_range(weights), "int16"):
        return None
    # The data's zero point stays in the sums only if known weights can take it out again.
    if weights is None and is_wide and conv.zero_point:
        return None
    in_bytes = weights is not None and fits(weights, "int8") and not is_wide
    dtypes = ("int8", "int16") if in_bytes else ("int16",)
    rows = (dot for dot in target.isa.dots if dot.weights in dtypes)
    return next((dot for dot in rows if not dot.narrow_pairs or _pairs_fit(conv, weights)), None)


def _is_depthwise(conv: Convolution) -> bool:
    return conv.inputs == 1 and conv.groups > 1


def _pairs_fit(conv: Convolution, weights: Weights | None) -> bool:
    """Whether int16 holds every two products with unsigned bytes, as it does with 7-bit weights."""
    if weights is None or _is_depthwise(conv):
        return False
    runs = weights.reshape(-1, conv.runs[1])
    pairs = np.pad(runs, [(0, 0), (0, runs.shape[1] % 2)]).reshape(-1, 2).astype(np.int16)
    # Two weights of opposite signs reach no further than either alone.
    return int(np.abs(pairs[:, 0] + pairs[:, 1]).max()) * 255 < 2**15


def _parts(conv: Convolution, weights: Weights | None, dot: Dot) -> int | None:
    """The fewest parts to cut each run into, so that no int32 sum of an int64 result overflows."""
    if conv.op.result.dtype == "int32":
        return 1
    (runs, run), largest = conv.runs, 2**15 if conv.data_dtype == "int16" else 2**8
    if weights is None:
        sizes = np.full((1, run), np.abs(conv.weight_range(None)).max() * conv.rows.taps * runs)
    else:
        sizes = np.abs(weights.reshape(conv.channels, -1, run), dtype=np.int32).sum(1)
    for parts in range(1, _MOST_PARTS + 1):
        starts = np.arange(0, run, ceil_div(run, dot.depth * parts) * dot.depth)
        if int(np.add.reduceat(sizes, starts, 1).max()) * largest < 2**31:
            return parts
    return None
