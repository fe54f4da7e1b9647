"""The record of an instruction that sums products, and the rows that architectures share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple


class Cost(NamedTuple):
    """The cycles that a tile of accumulators takes. Only their ratios matter.

    A step of the reduction waits for the slowest of the first four, and then pays for its loads and
    its loop. The defaults are those of a kernel with packed weights that requantizes its sums.
    """

    issue: float
    """For each instruction."""
    latency: float
    """From one instruction to the next on the same accumulator."""
    load_issue: float = 0
    """For each load."""
    bandwidth: float = inf
    """The bytes of vector operands that the second cache gives in a cycle."""
    broadcast: float = 0.1
    vector_load: float = 0.3
    loop: float = 0.25
    epilogue: tuple[float, float, float] = (5, 1, 2.5)
    """To finish a tile, each of its rows, and each of its registers."""
    tail: float = 1.02
    """A factor for each copy of the loop that a ragged edge adds."""
    odd_width: float = 1
    """A factor for a width that is no power of two, which leaves rows unaligned."""


@dataclass(frozen=True)
class Dot:
    """An instruction that adds `depth` products to each lane of an accumulator, exactly.

    The integer ones have lanes of 32 bits, and never saturate.
    """

    name: str
    data: str
    weights: str
    """The dtypes of the two factors."""
    depth: int
    needs: str = ""
    """CPU features, as in `"avx512vnni avx512vl or avxvnni"`."""
    intrinsics: Mapping[int, str] = field(default_factory=dict[int, str])
    """LLVM's name for each number of lanes. With none, LLVM selects it from plain arithmetic."""
    operands: tuple[str, ...] = ("total", "data", "weights")
    """In the intrinsic's order. If it takes no total, an addition follows it."""
    cost: Cost = field(default=Cost(issue=0.5, latency=4))
    spare_registers: int = 1
    """What a step needs beside its accumulators and its vectors of weights."""
    general_registers: int | None = None
    """For a scalar instruction, the registers that it may use in place of vector ones."""
    most_vectors: int = 4
    """The widest tile of several rows that is worth a try, in registers."""
    narrow_pairs: bool = False
    """Whether it gives each two products in 16 bits, which a `pmaddwd` by ones then adds. It serves
    only weights for which those cannot saturate."""


MULTIPLY_ADD = Dot(
    "multiply_add",
    "float32",
    "float32",
    depth=1,
    cost=Cost(
        issue=0.5,
        latency=4.5,  # A tile with just enough accumulators stalls at every late load.
        load_issue=0.5,
        bandwidth=24,
        broadcast=1 / 16,
        vector_load=1 / 16,
        loop=0,
        epilogue=(0, 0, 0),
        tail=1,
        odd_width=1.03,
    ),
    most_vectors=8,
)
"""Two arithmetic units and two loads a cycle. It stands for any term that is not packed."""

SCALAR_PAIRS = Dot("scalar_pairs", "int16", "int16", depth=2, general_registers=8)
"""Shifts and multiplications, for a CPU with nothing better. Two factors still share a load."""
