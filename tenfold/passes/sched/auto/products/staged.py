"""Blocks a product whose data is staged a block at a time, and whose weights are packed.

Its sums have the axes image, row and column, and then the channel: one axis if it is depthwise,
and otherwise the group, the panel and the lanes of an intrinsic. A tile is some pixels of one row.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from math import prod
from typing import NamedTuple

from tenfold.analysis.index import IndexExpr
from tenfold.analysis.schedule import Stage
from tenfold.dialects.staging import Staging
from tenfold.errors import TenfoldValueError
from tenfold.language.arithmetic import power_of_two_above
from tenfold.passes.sched.auto.editor import ROWS_A_THREAD, Editor, ceil_div
from tenfold.passes.sched.auto.products.depthwise import panel_widths, roll_data, rolls_rows
from tenfold.passes.sched.auto.products.epilogue import epilogue
from tenfold.passes.sched.auto.products.nest import Nest, Product, Sites, build_nest
from tenfold.passes.sched.auto.products.register_tile import Tiles
from tenfold.passes.sched.auto.survey import bits, typical
from tenfold.target.cpu import Target
from tenfold.target.isa import Dot

_TYPICAL_BATCH = 256
_PARALLEL_WORK = 30_000
"""The vector instructions from which threads pay for a fork."""
_EPILOGUE = 6
"""About the instructions that requantize one register."""
_UNROLLED_STEPS = 3
"""Inner reduction loops are written out while they have no more steps than this together."""
_STAGED_BYTES, _STAGED_BYTES_BARE = 96 << 10, 2 << 10


def estimate(extent: IndexExpr) -> int:
    """An extent of a kernel, where the batch and the pixels can be symbolic."""
    return int(extent.evaluate({var: typical(var, _TYPICAL_BATCH) for var in extent.variables}))


def packed_tiles(target: Target, instruction: Dot, pixels: int, channels: int, steps: int) -> Tiles:
    """The tiles for a row of pixels. Their width decides how the weights are packed."""
    lanes = min(target.vector_bits // 32, max(power_of_two_above(channels), 4))
    return Tiles(target, instruction, pixels, channels, lanes, steps, packed=True)


class Kernel(NamedTuple):
    """The stages of a product that `qnn-pack-products` wrote."""

    product: Product
    staging: Staging
    data: Stage
    """What the sums read: the staged copy or, in place, the product's own input."""

    @property
    def is_depthwise(self) -> bool:
        return len(self.product.sums.axes) == 4

    def rolls(self, editor: Editor) -> bool:
        """Whether it is depthwise, and keeps whole rows of staged data in a rolling buffer."""
        if not self.is_depthwise or len(self.product.rows) != 2:
            return False
        height, slots = (editor.survey.extent(axis) for axis in self.data.axes[1:3])
        ring = self.staging.row_span * slots * 4 * editor.lanes(32)
        return height > 1 and rolls_rows(editor.target) and ring <= _STAGED_BYTES

    @property
    def inner(self) -> tuple[Stage, ...]:
        return (self.product.sums,) if self.staging.in_place else (self.product.sums, self.data)


def claim_kernel(editor: Editor, sums: Stage, staging: Staging) -> Kernel | None:
    """Inlines the epilogue. The kernel's stages are then no longer free.

    It gives `None` if they have been scheduled or rearranged since the kernel was written.
    """
    survey, readers = editor.survey, editor.survey.direct_readers[sums]
    if len(sums.axes) not in (4, 6) or len(readers) != 1 or sums in survey.outputs:
        return None
    ((result, reads),), data = readers.items(), survey.direct[sums][0].tensor.stage
    own = {result} if staging.in_place else {data, result}
    if not own <= survey.free:
        return None

    def axis_in(*indices: IndexExpr | None) -> list[int]:
        used = {var for index in indices if index is not None for var in index.variables}
        return [n for n, axis in enumerate(result.axes) if axis.var in used]

    rows, (channel,) = axis_in(*reads[0].subscripts[1:3]), axis_in(*reads[0].subscripts[3:])
    batches = [n for n in range(len(result.axes)) if n not in (*rows, channel)]
    survey.free -= {sums, *own}
    while (reader := epilogue(survey, result, survey.direct_readers[result])) is not None:
        editor.inline(result)
        survey.free.remove(result := reader)
    return Kernel(Product(sums, result, batches, rows, channel, (2, -1)), staging, data)


def schedule_kernel(editor: Editor, kernel: Kernel, feeder: Kernel | None) -> None:
    blocker = _Blocker(editor, kernel.product, kernel.staging)
    if not kernel.is_depthwise:
        sites = build_nest(editor, blocker.matrix(kernel.data))
        if not kernel.staging.in_place:
            blocker.stage(kernel.data, sites)
        return
    rolls = kernel.rolls(editor)
    sites = build_nest(editor, nest := blocker.depthwise(kernel.data, rolls, feeder))
    if rolls:
        roll_data(editor, kernel.data, sites.row, feeder and feeder.product.root, nest.width)
    else:
        editor.compute_at(kernel.data, *sites.panel)
    editor.vectorize(kernel.data, kernel.data.axes[-1])


class _Blocker:
    """Decides the nest of one kernel, and where its data is staged."""

    def __init__(self, editor: Editor, product: Product, staging: Staging) -> None:
        share = editor.shares.get(product.root)
        self.editor, self.staging = editor, staging
        self.product = product.inside(share.outside) if share else product
        self.target, sums = editor.target, product.sums
        self.images, self.height, self.width = (estimate(axis.extent) for axis in sums.axes[:3])
        if share is not None:
            extents = [share.extents[n] for n in product.rows]
            self.images, (*_, self.height, self.width) = 1, (1, 1, *extents)
        self.channels = estimate(product.root.axes[product.column].extent)
        self.steps = [estimate(axis.extent) for axis in sums.reduce_axes]
        self.is_depthwise = len(sums.axes) == 4

    def pick(self, decision: str, default: int, alternatives: Iterable[int]) -> int:
        return self.editor.choices.pick(f"{self.staging.key}.{decision}", default, alternatives)

    def matrix(self, data: Stage) -> Nest:
        target, staging, steps = self.target, self.staging, prod(self.steps)
        groups, _, lanes = (estimate(axis.extent) for axis in self.product.sums.axes[3:])
        instruction = next((d for d in target.isa.dots if d.name == staging.instruction), None)
        if instruction is None:
            raise TenfoldValueError(
                f"{self.product.sums.name!r} was packed for {staging.instruction!r}, which the "
                f"target '{target}' lacks; pack and schedule for the same target"
            )
        tiles = packed_tiles(target, instruction, self.width, self.channels // groups, steps)
        vectors = ceil_div(lanes, tiles.lanes)
        pixels = tiles.pick_rows(vectors, self.editor.choices, f"{staging.key}.pixels")
        pixel_bytes = groups * staging.inputs * bits(data.tensors[0].element_type) // 8
        # A panel of weights is fetched once for each block, so many weights want large blocks.
        is_heavy = self.channels * steps * 4 > target.l2_bytes // 4
        budget = _STAGED_BYTES if is_heavy else target.l1_bytes // 2
        work = groups * ceil_div(tiles.length, tiles.lanes) * (steps + _EPILOGUE)
        group = tiles.length if groups > 1 else None
        return self._nest(pixels, lanes, pixel_bytes, budget, work, group)

    def depthwise(self, data: Stage, rolls: bool, feeder: Kernel | None) -> Nest:
        """Takes a tile that leaves no tail. No operand is broadcast, so `Tiles` does not apply."""
        channels, unit = self.channels, self.editor.lanes(32)
        ring = self.staging.row_span * estimate(data.axes[2].extent) * 4 * rolls
        options = panel_widths(self.target, channels, ring)
        if feeder is not None:  # Its weights are packed for one width.
            options = [min(estimate(feeder.product.sums.axes[-1].extent), channels)]
        lanes = self.pick("lanes", options[0], options)
        most = max(self.target.vector_registers // 2 // ceil_div(lanes, unit), 1)
        period = self.staging.period
        tiles = range(period, max(min(most, 4), period) + 1, period)
        pixels = max((n for n in tiles if self.width % n == 0), default=tiles[-1])
        pixels = (
            self.width if self.width % pixels and self.width <= most else min(pixels, self.width)
        )
        pixels = self.pick("pixels", pixels, range(1, min(most, self.width) + 1))
        work = ceil_div(channels, unit) * (2 * prod(self.steps) + _EPILOGUE)
        if feeder is not None:
            terms = prod(estimate(axis.extent) for axis in feeder.product.sums.reduce_axes)
            stride = self.staging.row_stride * self.staging.column_stride
            work += ceil_div(channels, unit) * (terms + _EPILOGUE) * stride
        pixel_bytes = 0 if rolls else ceil_div(4 * lanes, self.staging.column_stride * period)
        return self._nest(pixels, lanes, pixel_bytes, self.target.l1_bytes * 3 // 4, work, None)

    def _nest(
        self, pixels: int, lanes: int, pixel_bytes: int, budget: int, work: int, group: int | None
    ) -> Nest:
        """The blocks and the threads for a tile. `work` is the instructions for one pixel."""
        product, cores, tiles = self.product, self.editor.cores, ceil_div(self.width, pixels)
        counts = self._block_counts(pixels, pixel_bytes, budget)
        work *= self.images * self.height * self.width
        threads, outer = slice(0), len(product.batches) + len(product.rows)
        is_alone = product.root not in self.editor.shares
        if cores > 1 and is_alone and self.pick("parallel", int(work >= _PARALLEL_WORK), (0, 1)):
            blocks, panels = self.images * prod(counts), ceil_div(self.channels, lanes)
            threads = slice(outer)
            # A short call has few blocks, however many the longest has.
            is_open = any(product.root.axes[n].extent.terms for n in product.rows)
            # Threads that take rows go on with the same rows in the next layer.
            is_tall = self.height >= ROWS_A_THREAD * cores
            if ((blocks == 1 and not is_tall) or is_open) and panels >= (
                cores if panels % cores == 0 else 4 * cores
            ):
                threads = slice(outer, None)
            elif blocks < 4 * cores:
                cut = int(self.height == 1)
                counts[cut] = ceil_div(counts[cut], cores) * cores
        sizes = [ceil_div(self.height, counts[0]), ceil_div(tiles, counts[1]) * pixels]
        blocks = dict(zip(product.rows, sizes[2 - len(product.rows) :], strict=True))
        most = _UNROLLED_STEPS * (1 + self.is_depthwise)
        unrolled = sum(prod(self.steps[n:]) <= most for n in range(len(self.steps)))
        return Nest(product, pixels, lanes, blocks, threads, unrolled, group=group)

    def _block_counts(self, pixels: int, pixel_bytes: int, budget: int) -> list[int]:
        """The fewest blocks, down and across, whose staged data fits the budget."""
        tiles = ceil_div(self.width, pixels)
        most = _STAGED_BYTES if self.target.has_os else _STAGED_BYTES_BARE

        def size(height: int, count: int) -> int:
            return self.staging.pixels_read(height, count * pixels) * pixel_bytes

        # Whole rows if they may be, because a cut between columns makes the border's tests vary.
        # A depthwise product does little with each row, so it must not stage many twice.
        rows = min(self.height, 8 if self.is_depthwise else 2)
        budget = min(max(budget, size(rows, tiles) if rows > 1 else 0), most)
        budget = self.pick("staged_bytes", budget, (most // 8, most // 4, most // 2, most))
        across = _largest(tiles, lambda count: size(1, count) <= budget)
        down = _largest(self.height, lambda height: size(height, across) <= budget)
        return [ceil_div(self.height, down), ceil_div(tiles, across)]

    def stage(self, data: Stage, sites: Sites) -> None:
        """Stages the data for each block."""
        editor, root = self.editor, self.product.root
        editor.compute_at(data, root, sites.block or editor.fuse(root, []))
        run = self.staging.inputs if self.staging.by_pixel else max(editor.lanes(8), 16)
        _, lanes = editor.split(data, data.axes[-1], run)
        editor.vectorize(data, lanes)


def _largest(most: int, allowed: Callable[[int], bool]) -> int:
    """The largest count up to `most` that is allowed, or else 1."""
    return max(bisect_left(range(1, most + 1), True, key=lambda n: not allowed(n)), 1)
