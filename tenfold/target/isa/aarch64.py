"""64-bit Arm."""

from __future__ import annotations

import re

from tenfold.target.isa import neon
from tenfold.target.isa.dots import MULTIPLY_ADD, Dot
from tenfold.target.isa.instruction_set import (
    REALIGNMENT,
    ByteShuffle,
    Extremes,
    Has,
    InstructionSet,
    Rescale,
)

DOTS = (
    Dot("sdot", "int8", "int8", 4, "dotprod", {4: "aarch64.neon.sdot.v4i32.v16i8"}),
    Dot("smlal", "int16", "int16", 1),
    MULTIPLY_ADD,
)

INTRINSICS = {
    rf"aarch64\.neon\.[su]dot\.{neon.DOT}": "dotprod",
    rf"aarch64\.neon\.usdot\.{neon.DOT}": "i8mm",
    r"aarch64\.neon\.(s|u|us)mmla\.v4i32\.v16i8": "i8mm",
    rf"aarch64\.neon\.sqr?dmulh\.{neon.HALVES_OR_WORDS}": "neon",
    rf"aarch64\.neon\.([su]q?r?shl|[su]r?hadd|[su]abd|addp)\.{neon.INTEGERS}": "neon",
    r"aarch64\.neon\.(sqxtn|sqxtun|uqxtn)\.(v8i8|v4i16|v2i32)": "neon",
    rf"aarch64\.neon\.[su]addlp\.{neon.PAIRS}": "neon",
    r"aarch64\.neon\.tbl[1-4]\.v(8|16)i8": "neon",
}

_RESCALE = Rescale(*(f"aarch64.neon.{name}.v4i32" for name in ("sqdmulh", "sqrdmulh", "srshl")))
_BARRIERS = {"acquire": "aarch64.dmb", "release": "aarch64.dmb", "seq_cst": "aarch64.dsb"}


def describe(has: Has) -> InstructionSet:
    return InstructionSet(
        index_bits=64,
        vector_bits=128,
        vector_registers=32,
        dots=tuple(dot for dot in DOTS if has(dot.needs)),
        rescale=_RESCALE,
        narrows_saturating=True,
        byte_shuffle=ByteShuffle("aarch64.neon.tbl4.v16i8", 16, 64, 16, 4),
        has_fma=True,
        has_roundeven=True,
        extremes=Extremes.IEEE,
        device_barriers=_BARRIERS,
        has_bit_select=True,
        spin_hint="@llvm.aarch64.isb(i32 15)",
        frame_bytes=_frame_bytes,
    )


def _frame_bytes(body: str) -> int:
    realigned = re.findall(r"\band\s+sp, (x\d+),", body)
    into = "|".join(["sp", *realigned])
    steps = re.findall(rf"\bsub\s+(?:{into}), (?:{into}), #(\d+)(, lsl #12)?", body)
    lowered = sum(int(amount) << (12 if shifted else 0) for amount, shifted in steps)
    pushed = sum(map(int, re.findall(r"\[sp, #-(\d+)\]!", body)))
    return lowered + pushed + REALIGNMENT * bool(realigned)
