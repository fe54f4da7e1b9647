"""The record of what a CPU can do. Each default suits one that lacks the instruction."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from tenfold.target.isa.dots import Dot

Has = Callable[[str], bool]
"""Whether the CPU has some features, written as in `"avx512vnni avx512vl or avxvnni"`."""

REALIGNMENT = 64
"""What a stack frame may lose by aligning its buffers."""


class Extremes(Enum):
    """What the instructions for the maximum and minimum of floats give for a NaN or two zeros."""

    IEEE = auto()
    SECOND_OPERAND = auto()
    UNUSABLE = auto()
    """They flush denormals, or LLVM aborts or calls helpers."""


class FloatVectors(Enum):
    NONE = auto()
    EXACT = auto()
    FLUSH_DENORMALS = auto()


class Rescale(NamedTuple):
    """The intrinsics that multiply four 32-bit lanes in fixed point."""

    doubled_high_half: str
    rounded_doubled_high_half: str
    rounding_shift: str


class ByteShuffle(NamedTuple):
    """An intrinsic that replaces each of so many bytes by an entry of a table in registers."""

    intrinsic: str
    lanes: int
    entries: int
    span: int
    """The entries in each register of the table. One that has more lanes repeats them."""
    index_position: int
    """Where the indices stand among those registers."""


@dataclass(frozen=True, kw_only=True)
class InstructionSet:
    """`Target.isa`. Intrinsics have LLVM's names, without `llvm.`."""

    index_bits: int
    vector_bits: int
    vector_registers: int
    l3_bytes: int | None = None
    """A typical size, if a third cache is typical."""

    # Fixed point.
    dots: tuple[Dot, ...]
    """The ways to sum products, best first."""
    integer_lanes: int = 4
    """The 32-bit lanes of the widest register that has instructions for bytes."""
    rescale: Rescale | None = None
    multiplies_even_lanes: bool = False
    """Whether the signed 64-bit product takes every other 32-bit lane."""
    narrows_saturating: bool = False
    """Whether LLVM makes one instruction of a clamp and a truncation."""
    packs: Mapping[tuple[str, int], str] = field(default_factory=dict[tuple[str, int], str])
    """Saturate two registers into one, interleaved by 128 bits. By dtype and 32-bit lanes."""
    byte_shuffle: ByteShuffle | None = None

    # Floats.
    float_vectors: FloatVectors = FloatVectors.EXACT
    has_fma: bool = False
    widest_fma_bits: int = 64
    has_roundeven: bool = False
    extremes: Extremes = Extremes.UNUSABLE
    integer_maximum_bits: tuple[int, ...] = ()
    """The widths that have a maximum of integer vectors, to make up for `SECOND_OPERAND`."""
    float16_helpers: Mapping[str, str] = field(default_factory=dict[str, str])
    """The runtime's file of conversions, by the LLVM type that needs it in code with `half`."""
    has_faulty_float16: bool = False
    """Whether LLVM aborts, or calls missing helpers, when it selects float16 instructions."""

    # Memory. A mask is cheap on elements of at least so many bytes.
    mask_bytes: float = inf
    """Where a masked access is one instruction, and not a branch for each lane."""
    tail_load_bytes: float = inf
    tail_store_bytes: float = inf
    """Where one masked access of an odd number of lanes beats several plain ones."""
    has_slow_mask_branches: bool = False
    """Whether a branch on a mask holds up the gathers around it."""
    device_barriers: Mapping[str, str] = field(default_factory=dict[str, str])
    """By ordering, where LLVM's `fence` covers only the processors, and not a device."""

    # Bits, for binarised networks.
    favours_bit_slicing: bool = False
    has_word_popcount: bool = False
    has_bit_select: bool = False
    ternary_logic: Mapping[int, str] = field(default_factory=dict[int, str])
    """Any function of three bits, by the width of the vectors."""
    byte_pair_products: Mapping[int, str] = field(default_factory=dict[int, str])
    """Unsigned bytes times signed ones, with pairs summed and saturated. By 16-bit lanes."""

    # Code generation.
    function_attributes: str = ""
    spin_hint: str = "@llvm.donothing()"
    """The call that a thread makes while it waits."""
    frame_bytes: Callable[[str], int]
    """A bound on the stack frame of a function, from its assembly."""
    red_zone_bytes: int = 0
    generic_cpus: tuple[str, ...] = ("generic",)
    """The CPU names that stand for an instruction set, and not for one design."""

    def fuses(self, bits: int) -> bool:
        """Whether a product and a sum of such floats are rounded once, if both have `contract`.

        Few CPUs could fuse float16, and the others would each imitate it in their own way.
        """
        return self.has_fma and 32 <= bits <= self.widest_fma_bits

    def dot(self, data: str, weights: str, depth: int, narrow_pairs: bool = False) -> Dot | None:
        """The best instruction for these dtypes and this depth, if there is one."""
        rows = (dot for dot in self.dots if narrow_pairs or not dot.narrow_pairs)
        wanted = data, weights, depth
        return next((d for d in rows if (d.data, d.weights, d.depth) == wanted), None)
