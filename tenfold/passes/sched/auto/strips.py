"""The general nest: the root is cut into strips, and its producers are computed strip by strip."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from tenfold.analysis.schedule import Axis, Stage
from tenfold.passes.sched.auto.bodies import Body, lane_axis
from tenfold.passes.sched.auto.editor import TASKS_PER_CORE, Editor, ceil_div, power_of_two_below
from tenfold.passes.sched.auto.footprints import NO_GROUP, Group, fuse_producers
from tenfold.passes.sched.auto.survey import Summary

_SMALLEST_STRIP = 1024
"""In iterations. Below this, entering the loops of a strip costs as much as running them."""
_ROW_STEP = 16
"""A strip cut for threads alone has a multiple of this many rows, so that unrolled rows fit it."""
_COLUMN_STEP = 128


class Strip(NamedTuple):
    """One index of each axis before `axis`, `size` of that one, and all of those after it."""

    axis: int
    size: int

    def extents(self, whole: Sequence[int]) -> list[int]:
        return [*[1] * self.axis, self.size, *whole[self.axis + 1 :]]


def schedule_strips(editor: Editor, root: Summary, fusable: set[Stage]) -> list[Stage]:
    """Writes the nest of `root`, and returns the producers that are now computed inside it."""
    survey, stage = editor.survey, root.stage
    whole, _, plain, enter = editor.share(stage)
    if stage in survey.recurrent:  # It runs once a step, for one row.
        Body(editor, root).finish(root.axes[1:], whole[1:])
        return []
    strip, group = _best_strip(editor, root, whole, fusable)
    work = sum(map(editor.work, (root, *group.members)))
    threaded = stage not in editor.shares and editor.wants_threads(root, work)
    if threaded and prod(whole) < editor.cores and _share_reduction(editor, root):
        return []
    if threaded and strip is None and prod(whole) > 1:
        strip = _strip_for_threads(editor, root, whole)

    body = Body(editor, root)
    axes = enter()
    if strip is None:
        body.finish(axes[plain:], whole[plain:])
        return []
    outer, axes[strip.axis] = editor.split(stage, axes[strip.axis], strip.size)
    loops = [*axes[: strip.axis], outer]
    if threaded:
        counts = [*whole[: strip.axis], ceil_div(whole[strip.axis], strip.size)]
        shared = editor.loops_for_threads(counts)
        loops[:shared] = editor.parallel(stage, loops[:shared])
    first = max(strip.axis, plain)
    body.finish(axes[first:], strip.extents(whole)[first:])
    return attach(editor, group, stage, loops[-1])


def attach(editor: Editor, group: Group, parent: Stage, loop: Axis) -> list[Stage]:
    for member, extents in group.members.items():
        editor.compute_at(member.stage, parent, loop)
        Body(editor, member).finish(member.axes, extents)
    return [member.stage for member in group.members]


def _strips(whole: Sequence[int], terms_each: int) -> Iterator[Strip]:
    """The strips worth trying, from small to large."""
    for axis in reversed(range(len(whole))):
        size = ceil_div(_SMALLEST_STRIP, prod(whole[axis + 1 :]) * terms_each)
        size = power_of_two_below(2 * size - 1)
        while size < whole[axis]:
            yield Strip(axis, size)
            size *= 2


def _best_strip(
    editor: Editor, root: Summary, whole: Sequence[int], fusable: set[Stage]
) -> tuple[Strip | None, Group]:
    """The smallest strip that keeps the most of the producers' data out of memory."""
    options: list[tuple[Strip | None, Group]] = [(None, NO_GROUP)]
    if any(access.tensor.stage in fusable for access in root.accesses):
        terms_each = max(editor.survey.count(root.stage.reduce_axes), 1)
        for strip in _strips(whole, terms_each):
            group = fuse_producers(editor, root, strip.extents(whole), fusable)
            if group.tile_bytes > editor.target.l2_bytes // 2:
                break
            if group.members:
                options.append((strip, group))
    best = max(range(len(options)), key=lambda n: (options[n][1].saved_bytes, -n))
    return options[editor.pick(root, "strip", best, range(len(options)))]


def _strip_for_threads(editor: Editor, root: Summary, whole: Sequence[int]) -> Strip:
    tasks = editor.cores * editor.pick(root, "tasks", 2 * TASKS_PER_CORE, (1, 2, 4, 8, 32))
    last = max(n for n, extent in enumerate(whole) if extent > 1)
    axis = next((n for n in range(last) if prod(whole[: n + 1]) >= tasks), last)
    size = ceil_div(whole[axis], ceil_div(tasks, prod(whole[:axis])))
    is_column = axis == last and lane_axis(editor, root) is None
    step = _COLUMN_STEP if is_column else min(_ROW_STEP, power_of_two_below(size))
    return Strip(axis, min(ceil_div(size, step) * step, whole[axis]))


def _share_reduction(editor: Editor, root: Summary) -> bool:
    """With too few elements for the threads, give each task a stretch of the terms."""
    survey, stage = editor.survey, root.stage
    if (lane := lane_axis(editor, root)) is None:
        return False
    first = stage.reduce_axes[0]
    size = ceil_div(survey.extent(first), editor.cores * TASKS_PER_CORE)
    width = min(4 * editor.lanes(root.widest_bits), power_of_two_below(survey.extent(lane)), 128)
    task, rest = editor.split(
        stage, first, ceil_div(size, width) * width if first is lane else size
    )
    stretch = editor.rfactor(stage, task, 0)
    _, inner = editor.split(stretch, rest if first is lane else lane, width)
    partial = editor.rfactor(stretch, inner, -1)
    editor.compute_at(partial, stretch, stretch.axes[-1])
    editor.parallel(stretch, stretch.axes[:1])
    editor.reorder(partial, [*partial.reduce_axes, partial.axes[-1]])
    editor.vectorize(partial, partial.axes[-1])
    return True
