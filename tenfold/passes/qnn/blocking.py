"""Chooses how a product's factors are stored, its register tile, and the block that is staged."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tenfold.analysis.dot_intrinsic import PACKINGS
from tenfold.analysis.index import IndexExpr
from tenfold.dialects import qnn
from tenfold.dialects.qnn import Packing
from tenfold.language.arithmetic import power_of_two_above
from tenfold.passes.qnn.convolution import Convolution, Weights
from tenfold.passes.sched.auto import Choices
from tenfold.passes.sched.auto.editor import ceil_div
from tenfold.target.cpu import Target

_TYPICAL_SIZE = 256
_FEW_PIXELS = 16
"""With no more than this, reading the weights costs more than widening them in the loop."""
_PARALLEL_WORK = 30_000
"""The vector instructions from which threads pay for a fork."""
_EPILOGUE = 10
"""About the instructions that requantize one register."""
_STAGED_BYTES = 96 << 10
_STAGED_BYTES_BARE = 2 << 10


def estimate(extent: IndexExpr) -> int:
    return int(extent.evaluate(dict.fromkeys(extent.variables, _TYPICAL_SIZE)))


class Factors(NamedTuple):
    """How the data and the weights are stored for the multiplications."""

    packing: Packing | None
    data_dtype: str
    weight_dtype: str

    @property
    def depth(self) -> int:
        return self.packing.depth if self.packing else 1


def _fits(values: Weights, dtype: str) -> bool:
    return np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max


def choose_factors(conv: Convolution, weights: Weights | None, target: Target) -> Factors | None:
    """`None` if the factors do not fit 16 bits. `weights` are `conv.known_weights()`."""
    if conv.op.result.dtype != "int32" or conv.data_dtype not in ("int8", "uint8"):
        return None
    extremes = weights
    if extremes is None:
        limits = np.iinfo(qnn.Shaped.of(conv.op.inputs[1]).dtype)
        extremes = np.array([[limits.min], [limits.max]]) - conv.kernel_zero_points
    if not (_fits(np.array(conv.zero_point), conv.data_dtype) and _fits(extremes, "int16")):
        return None
    in_bytes = weights is not None and _fits(weights, "int8")
    dot = next(d for d in target.isa.dots if d.weights == "int16" or in_bytes)
    pixels = estimate(conv.batch * conv.rows.outputs * conv.columns.outputs)
    narrow = in_bytes and (pixels <= _FEW_PIXELS or target.vector_bits < 128)
    packing = PACKINGS.get((dot.data, dot.weights, dot.depth))
    return Factors(packing, dot.data, "int8" if narrow else dot.weights)


@dataclass(frozen=True)
class Blocking:
    """A tile is `pixels` of one row by `lanes` channels. A block of outputs shares staged data."""

    pixels: int
    lanes: int
    block_rows: int
    block_columns: int
    threads: str
    """What is shared among threads: "blocks", "channels" or nothing."""


class Blocker:
    def __init__(self, conv: Convolution, target: Target, choices: Choices, key: str) -> None:
        self.conv, self.target = conv, target
        self.pick: Callable[..., int] = lambda name, *options: choices.pick(
            f"{key}.{name}", *options
        )
        self.height, self.width = estimate(conv.rows.outputs), estimate(conv.columns.outputs)
        self.unit = max(target.vector_bits // 32, 1)
        """The accumulators in one register."""

    def for_matrix(self, factors: Factors, steps: int) -> Blocking:
        """`steps` is the number of words that each sum takes in."""
        conv, target = self.conv, self.target
        unit = min(self.unit, max(power_of_two_above(conv.outputs), 4))
        registers = ceil_div(conv.outputs, unit)
        dot = target.isa.dots[0]
        apart = "total" not in dot.operands and self.unit > 1
        room = (dot.general_registers or target.vector_registers) - dot.spare_registers

        def most_pixels(wide: int) -> int:
            return min(max(room // wide - 1, 1), self.width, 12)

        def cost(wide: int, pixels: int) -> float:
            def tile(tall: int) -> float:
                step = (
                    max(tall * wide * (1 + 0.2 * apart), 4 if apart else 8)
                    + 0.2 * tall
                    + 0.6 * wide
                )
                return steps * (step + 0.5) + tall * (wide * _EPILOGUE / 2 + 2) + 10 if tall else 0

            whole, rest = divmod(self.width, pixels)
            copies = (1 + bool(rest)) * (1 + bool(registers % wide))
            return ceil_div(registers, wide) * (whole * tile(pixels) + tile(rest)) * 1.02**copies

        def best_pixels(wide: int) -> int:
            return min(range(1, most_pixels(wide) + 1), key=lambda pixels: cost(wide, pixels))

        widest = min(registers, 8 if self.width == 1 and self.unit > 1 else 4, room // 2)
        widths = range(1, widest + 1)
        wide = self.pick("registers", min(widths, key=lambda n: cost(n, best_pixels(n))), widths)
        pixels = self.pick("pixels", best_pixels(wide), range(1, most_pixels(wide) + 1))
        pixel_bytes = conv.groups * conv.inputs * np.dtype(factors.data_dtype).itemsize
        # A panel of weights is fetched once for each block, so many weights want large blocks.
        weight_bytes = conv.channels * steps * 4
        budget = _STAGED_BYTES if weight_bytes > target.l2_bytes // 4 else target.l1_bytes // 2
        work = conv.groups * registers * (steps + _EPILOGUE)
        return self._blocks(pixels, wide * unit, pixel_bytes, budget, work)

    def for_depthwise(self, steps: int) -> Blocking:
        channels = self.conv.channels
        options = [min(self.unit * wide, channels) for wide in (4, 2, 1, 3)]
        lanes = next((n for n in options if channels % n == 0), options[1])
        lanes = self.pick("lanes", lanes, options)
        most = max(self.target.vector_registers // 2 // ceil_div(lanes, self.unit), 1)
        pixels = max(n for n in range(1, min(most, 4) + 1) if self.width % n == 0)
        pixels = self.pick("pixels", pixels, range(1, min(most, self.width) + 1))
        work = ceil_div(channels, self.unit) * (2 * steps + _EPILOGUE)
        pixel_bytes = ceil_div(4 * lanes, self.conv.columns.stride)
        return self._blocks(pixels, lanes, pixel_bytes, self.target.l1_bytes * 3 // 4, work, True)

    def _blocks(
        self, pixels: int, lanes: int, pixel_bytes: int, budget: int, work: int, halo: bool = False
    ) -> Blocking:
        """`work` is for one pixel. With `halo`, staging shared rows twice is costly."""
        conv, target = self.conv, self.target
        rows, columns, tiles = conv.rows, conv.columns, ceil_div(self.width, pixels)
        most = _STAGED_BYTES if target.has_os else _STAGED_BYTES_BARE

        def size(height: int, count: int) -> int:
            return rows.reach(height) * columns.reach(count * pixels) * pixel_bytes

        # Whole rows if they may be, because a cut between columns makes the border's tests vary.
        least = size(min(self.height, 8 if halo else 2), tiles) if self.height > 1 else 0
        budget = min(max(budget, least), most)
        budget = self.pick("staged_bytes", budget, (most // 8, most // 4, most // 2, most))
        across = _largest(tiles, lambda count: size(1, count) <= budget)
        down = _largest(self.height, lambda height: size(height, across) <= budget)

        images, cores = estimate(conv.batch), target.cores if target.has_os else 1
        work *= images * self.height * self.width
        wanted = cores > 1 and self.pick("parallel", int(work >= _PARALLEL_WORK), (0, 1))
        panels = ceil_div(conv.channels, lanes)
        counts = [ceil_div(self.height, down), ceil_div(tiles, across)]
        threads = "blocks" if wanted else ""
        if wanted and (blocks := images * counts[0] * counts[1]) < 4 * cores:
            if blocks == 1 and panels >= (cores if panels % cores == 0 else 4 * cores):
                threads = "channels"
            else:
                cut = int(self.height == 1)
                counts[cut] = ceil_div(counts[cut], cores) * cores
        down, across = ceil_div(self.height, counts[0]), ceil_div(tiles, counts[1])
        return Blocking(pixels, lanes, down, across * pixels, threads)


def _largest(most: int, allowed: Callable[[int], bool]) -> int:
    """The largest count up to `most` that is allowed, or else 1."""
    return max(bisect_left(range(1, most + 1), True, key=lambda n: not allowed(n)), 1)
