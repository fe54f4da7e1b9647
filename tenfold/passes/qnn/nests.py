"""The schedule of a blocked product and of the element-wise stages that finish it.

for each block of pixels:              the data is staged here, or for depthwise one loop in
  for each panel of channels:
    for each tile of pixels:           the sums are computed here, in registers
      for each pixel of the tile:      unrolled, and the channels are vector lanes
        the last of those stages, with the others inlined
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import prod
from typing import Any

from tenfold.analysis.schedule import Access, Axis, Script, Stage
from tenfold.dialects import sched, te
from tenfold.passes.qnn.blocking import estimate
from tenfold.passes.qnn.kernels import Kernel
from tenfold.passes.sched.auto.survey import is_pointwise
from tenfold.target.cpu import Target

_UNROLLED_STEPS = 3
"""Inner reduction loops are written out while they have no more steps than this together."""


def schedule_kernels(
    script: Script, kernels: Sequence[Kernel], target: Target, outputs: Collection[Stage]
) -> None:
    program = script.program
    readers: dict[Stage, dict[Stage, list[Access]]] = defaultdict(dict)
    for stage in program.stages:
        for access in program.accesses(stage):
            readers[access.tensor.stage].setdefault(stage, []).append(access)
    values = [v for op in script.steps for v in op.operands[isinstance(op, sched.CacheReadOp) :]]
    values += [value for kernel in kernels for value in (kernel.staged, kernel.sums, kernel.result)]
    taken = {program.tensors[value].stage for value in values if value in program.tensors}

    def finishes(reader: Stage, accesses: Sequence[Access]) -> bool:
        is_plain = isinstance(reader.op, te.ComputeOp) and reader.op.reduction is None
        pointwise = all(is_pointwise(access, reader.axes) for access in accesses)
        return is_plain and pointwise and len(reader.tensors) == 1 and reader not in taken

    # Where two products meet in one stage, as in a residual block, it belongs to the later.
    for kernel in reversed(kernels):
        root = program.tensors[kernel.result].stage
        while root not in outputs and len(readers[root]) == 1:
            ((reader, accesses),) = readers[root].items()
            if not finishes(reader, accesses):
                break
            script.apply(sched.ComputeInlineOp, root)
            taken.add(root := reader)
        _Nest(script, kernel, target).schedule(root)


class _Nest:
    def __init__(self, script: Script, kernel: Kernel, target: Target) -> None:
        self.apply, self.kernel, self.target = script.apply, kernel, target
        self.staged = script.program.tensors[kernel.staged].stage
        self.sums = script.program.tensors[kernel.sums].stage

    def split(self, stage: Stage, axis: Axis, factor: int) -> list[Any]:
        return self.apply(sched.SplitOp, stage, axis, factor=factor)

    def fuse(self, stage: Stage, axes: Sequence[Axis]) -> Axis:
        return axes[0] if len(axes) == 1 else self.apply(sched.FuseOp, stage, *axes)[0]

    def vectorize(self, stage: Stage, axis: Axis) -> None:
        if self.target.vector_bits >= 128:
            self.apply(sched.VectorizeOp, stage, axis)

    def schedule(self, root: Stage) -> None:
        conv, blocking = self.kernel.conv, self.kernel.blocking
        is_matrix = not self.kernel.is_depthwise
        # An axis that the product lacks is a new loop of one step.
        image, row, columns = (
            self.fuse(root, []) if axis is None else root.axes[axis]
            for axis in conv.pixel_axes or ()
        )
        channel = root.axes[conv.channel_axis]
        outer, inner = self.split(root, row, blocking.block_rows)
        blocks, rows = [image, outer], [inner]
        tiles, in_tile = self.split(root, columns, blocking.pixels)
        block, tiles = self.split(root, tiles, blocking.block_columns // blocking.pixels)
        blocks.append(block)
        panels: list[Axis] = []
        if is_matrix and conv.groups > 1:
            group, channel = self.split(root, channel, conv.outputs)
            panels.append(group)
        panel, lanes = self.split(root, channel, blocking.lanes)
        panels.append(panel)
        self.apply(sched.ReorderOp, root, *blocks, *panels, *rows, tiles, in_tile, lanes)
        if blocking.threads:
            shared = blocks if blocking.threads == "blocks" else panels
            long = [n for n, axis in enumerate(shared) if axis.extent != 1] or [0]
            run = slice(long[0], long[-1] + 1)
            shared[run] = [fused := self.fuse(root, shared[run])]
            self.apply(sched.ParallelOp, root, fused)
        self.apply(sched.UnrollOp, root, in_tile)
        self.vectorize(root, lanes)
        self.apply(sched.ComputeAtOp, self.sums, root, tiles)
        self.apply(sched.ComputeAtOp, self.staged, root, (blocks if is_matrix else panels)[-1])
        self._schedule_sums()
        self._schedule_staged()

    def _schedule_sums(self) -> None:
        sums, is_depthwise = self.sums, self.kernel.is_depthwise
        image, row, column, *panel, lanes = sums.axes
        steps = sums.reduce_axes
        self.apply(sched.ReorderOp, sums, image, row, *panel, *steps, column)
        self.apply(sched.UnrollOp, sums, column)
        most = _UNROLLED_STEPS * (1 + is_depthwise)
        for position, step in enumerate(steps):
            if step.extent != 1 and prod(estimate(s.extent) for s in steps[position:]) <= most:
                self.apply(sched.UnrollOp, sums, step)
        if is_depthwise:
            self.apply(sched.ReorderOp, sums, *steps, column, lanes)
            self.vectorize(sums, lanes)

    def _schedule_staged(self) -> None:
        staged, lanes = self.staged, self.staged.axes[-1]
        if self.kernel.staged_by_pixel:
            _, lanes = self.split(staged, lanes, self.kernel.conv.inputs)
        elif not self.kernel.is_depthwise:
            _, lanes = self.split(staged, lanes, max(self.target.vector_bits // 8, 16))
        self.vectorize(staged, lanes)
