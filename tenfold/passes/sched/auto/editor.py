"""The primitives as the scheduler calls them, with the target's numbers at hand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Block, Region

from tenfold.analysis.index import IndexExpr, Var
from tenfold.analysis.schedule import Axis, Script, Stage, Tensor
from tenfold.dialects import sched, te
from tenfold.language.arithmetic import INDEX
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.sched.auto.choices import Choices
from tenfold.passes.sched.auto.survey import Summary, Survey
from tenfold.target.cpu import Target

_PARALLEL_WORK = 40_000
"""The vector instructions, some ten microseconds' worth, from which threads pay for a fork."""
TASKS_PER_CORE = 4
"""Enough that a core which starts late, or is shared, does not hold up the others."""
ROWS_A_THREAD = 12
"""The fewest rows of an image that are worth a band of their own."""


class Share(NamedTuple):
    """What one strip of a stream holds of a nest."""

    extents: list[int]
    outside: int
    """How many of its leading axes are the stream's loops, and no longer its own."""
    plain: int
    """How many must stay plain loops, as they start wherever the last strip ended."""
    enter: Callable[[], list[Axis]]
    """Gives a loop for each axis. It cuts a root into strips, so it follows any new stage."""


class Editor:
    """Appends steps to `script`, and leaves out those that would change nothing."""

    def __init__(self, script: Script, survey: Survey, target: Target, choices: Choices) -> None:
        self.script, self.survey, self.target, self.choices = script, survey, target, choices
        self.cores = target.cores if target.has_os else 1
        self.shares: dict[Stage, Share] = {}
        self.places: dict[Stage, tuple[Stage, Axis]] = {}
        """Where the nests of feeders go, once they are written."""

    def share(self, stage: Stage) -> Share:
        """All of the stage, unless it is in a stream."""
        whole = [self.survey.extent(axis) for axis in stage.axes]
        return self.shares.get(stage) or Share(whole, 0, 0, lambda: list(stage.axes))

    def pick(
        self, summary: Summary, decision: str, default: int, alternatives: Iterable[int]
    ) -> int:
        return self.choices.pick(f"{summary.position}.{decision}", default, alternatives)

    def lanes(self, bits: int) -> int:
        """The elements in one vector register. 1 means that there are no vectors."""
        return self.target.vector_bits // bits if self.target.vector_bits >= 128 else 1

    def work(self, summary: Summary) -> int:
        count = self.survey.iterations(summary.stage)
        return count * (summary.cost + 1) // self.lanes(summary.widest_bits)

    def wants_threads(self, summary: Summary, work: int) -> bool:
        if self.cores == 1 or summary.stage in self.survey.recurrent or work < _PARALLEL_WORK // 16:
            return False
        return bool(self.pick(summary, "parallel", int(work >= _PARALLEL_WORK), (0, 1)))

    def split(self, stage: Stage, axis: Axis, factor: int) -> tuple[Axis, Axis]:
        outer, inner = self.script.apply(sched.SplitOp, stage, axis, factor=factor)
        return outer, inner

    def fuse(self, stage: Stage, axes: Sequence[Axis]) -> Axis:
        return axes[0] if len(axes) == 1 else self.script.apply(sched.FuseOp, stage, *axes)[0]

    def reorder(self, stage: Stage, axes: Sequence[Axis]) -> None:
        if [loop for loop in stage.loops if loop in axes] != list(axes):
            self.script.apply(sched.ReorderOp, stage, *axes)

    def unroll(self, stage: Stage, *axes: Axis) -> None:
        for axis in axes:
            if axis.extent != 1:
                self.script.apply(sched.UnrollOp, stage, axis)

    def vectorize(self, stage: Stage, axis: Axis) -> None:
        if axis.extent != 1 and self.lanes(8) > 1:
            self.script.apply(sched.VectorizeOp, stage, axis)

    def loops_for_threads(self, counts: Sequence[int]) -> int:
        """How many leading loops, of so many steps each, give the threads enough tasks."""
        enough = (n for n in range(len(counts)) if prod(counts[:n]) >= TASKS_PER_CORE * self.cores)
        return next(enough, len(counts))

    def parallel(self, stage: Stage, loops: Sequence[Axis]) -> list[Axis]:
        """Fuses neighbouring loops and threads them. Returns the loop that now stands for each."""
        if not (long := [n for n, loop in enumerate(loops) if loop.extent != 1]):
            return list(loops)
        first, last = long[0], long[-1]
        fused = self.fuse(stage, loops[first : last + 1])
        self.script.apply(sched.ParallelOp, stage, fused)
        return [*loops[:first], *[fused] * (last + 1 - first), *loops[last + 1 :]]

    def prefetch(self, stage: Stage, loop: Axis, tensor: Tensor, offset: int) -> None:
        self.script.apply(sched.PrefetchOp, stage, loop, tensor, offset=offset)

    def pragma(self, stage: Stage, loop: Axis, key: str) -> None:
        self.script.apply(sched.PragmaOp, stage, loop, key=key)

    def inline(self, stage: Stage) -> None:
        self.script.apply(sched.ComputeInlineOp, stage)

    def compute_at(self, stage: Stage, parent: Stage, loop: Axis) -> None:
        self.script.apply(sched.ComputeAtOp, stage, parent, loop)

    def roll(self, stage: Stage) -> None:
        self.script.apply(sched.RollingBufferOp, stage)

    def cache_read(self, tensor: Tensor, reader: Stage) -> Stage:
        return self.script.apply(sched.CacheReadOp, tensor, reader, scope="local")[0].stage

    def cache_write(self, stage: Stage) -> Stage:
        return self.script.apply(sched.CacheWriteOp, stage, scope="local")[0].stage

    def rfactor(self, stage: Stage, axis: Axis, position: int) -> Stage:
        return self.script.apply(sched.RfactorOp, stage, axis, factor_axis=position)[0].stage

    def transform_layout(
        self, stage: Stage, index_map: Callable[[list[IndexExpr]], Sequence[IndexExpr]]
    ) -> list[Axis]:
        block = Block(arg_types=[INDEX] * len(stage.axes))
        writer = LoopWriter(block)
        pairs = zip(stage.axes, block.args, strict=True)
        indices = index_map([writer.define(Var(axis.name), value) for axis, value in pairs])
        block.add_op(te.YieldOp(*map(writer.index, indices)))
        return self.script.apply(sched.TransformLayoutOp, stage, region=Region(block))


def power_of_two_below(value: int) -> int:
    return 1 << max(value, 1).bit_length() - 1


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)
