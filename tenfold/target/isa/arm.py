"""32-bit Arm: Cortex-A with or without NEON, and Cortex-M."""

from __future__ import annotations

import re
from dataclasses import replace
from math import inf

from tenfold.target.isa import neon
from tenfold.target.isa.dots import MULTIPLY_ADD, SCALAR_PAIRS, Dot
from tenfold.target.isa.instruction_set import (
    REALIGNMENT,
    FloatVectors,
    Has,
    InstructionSet,
    Rescale,
)

VECTOR_DOTS = (
    Dot("vsdot", "int8", "int8", 4, "dotprod", {4: "arm.neon.sdot.v4i32.v16i8"}, spare_registers=3),
    Dot("vmlal", "int16", "int16", 1, "neon", spare_registers=3),
    Dot("vector_pairs", "int16", "int16", 2, "mve", spare_registers=3),
    MULTIPLY_ADD,
)
SCALAR_DOTS = (
    replace(
        SCALAR_PAIRS,
        name="smlad",
        needs="dsp",
        intrinsics={1: "arm.smlad"},
        operands=("data", "weights", "total"),
    ),
    SCALAR_PAIRS,
    MULTIPLY_ADD,
)

INTRINSICS = {
    rf"arm\.neon\.[su]dot\.{neon.DOT}": "dotprod",
    rf"arm\.neon\.vqr?dmulh\.{neon.HALVES_OR_WORDS}": "neon",
    rf"arm\.neon\.v(q?rshift|r?hadd|abd)[su]\.{neon.INTEGERS}": "neon",
    rf"arm\.neon\.vpa(ddl|dal)[su]\.{neon.PAIRS}": "neon",
    r"arm\.(sml[as]l?dx?|smu[as]dx?|sm(la|ul)[bwt][bt]|[su]xta?b16)": "dsp",
    r"arm\.q(add|sub)(8|16)?": "dsp",
}

_RESCALE = Rescale(*(f"arm.neon.{name}.v4i32" for name in ("vqdmulh", "vqrdmulh", "vrshifts")))
_BARRIERS = {"acquire": "arm.dmb", "release": "arm.dmb", "seq_cst": "arm.dsb"}


def describe(has: Has) -> InstructionSet:
    has_vectors = has("neon or mve")
    return InstructionSet(
        index_bits=32,
        vector_bits=128 if has_vectors else 32,
        vector_registers=8 if has("mclass") else 16,
        dots=tuple(dot for dot in (VECTOR_DOTS if has_vectors else SCALAR_DOTS) if has(dot.needs)),
        rescale=_RESCALE if has("neon") else None,
        narrows_saturating=has("neon"),
        float_vectors=FloatVectors.FLUSH_DENORMALS if has("neon or mve.fp") else FloatVectors.NONE,
        has_fma=has("vfp4d16sp"),
        widest_fma_bits=64 if has("fp64") else 32,
        float16_helpers={"double": "float16_arm.ll"},
        has_faulty_float16=has("fullfp16"),
        mask_bytes=1 if has("mve") else inf,
        device_barriers=_BARRIERS,
        has_bit_select=has("neon"),
        frame_bytes=_frame_bytes,
    )


def _frame_bytes(body: str) -> int:
    saved = sum(
        (8 if vector else 4) * (registers.count(",") + 1)
        for vector, registers in re.findall(r"\.(v?)save\s+\{(.*)\}", body)
    )
    realigns = re.search(r"\b(?:mov|bfc|bic)\s+sp,", body) is not None
    return saved + sum(map(int, re.findall(r"\.pad\s+#(\d+)", body))) + REALIGNMENT * realigns
