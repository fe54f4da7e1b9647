"""x86-64."""

from __future__ import annotations

import re
from math import inf

from tenfold.target.isa.dots import MULTIPLY_ADD, Cost, Dot
from tenfold.target.isa.instruction_set import ByteShuffle, Extremes, Has, InstructionSet


def _vnni(name: str, *lanes: int) -> dict[int, str]:
    return {count: f"x86.avx512.{name}.{32 * count}" for count in lanes}


_BYTE_PAIR_PRODUCTS = (
    (8, "x86.ssse3.pmadd.ub.sw.128", "ssse3"),
    (16, "x86.avx2.pmadd.ub.sw", "avx2"),
    (32, "x86.avx512.pmaddubs.w.512", "avx512bw"),
)

DOTS = (
    Dot("vpdpbusd", "uint8", "int8", 4, "avx512vnni avx512vl", _vnni("vpdpbusd", 4, 8, 16)),
    Dot("vpdpbusd", "uint8", "int8", 4, "avxvnni", _vnni("vpdpbusd", 4, 8)),
    Dot("vpdpwssd", "int16", "int16", 2, "avx512vnni avx512vl", _vnni("vpdpwssd", 4, 8, 16)),
    Dot("vpdpwssd", "int16", "int16", 2, "avxvnni", _vnni("vpdpwssd", 4, 8)),
    Dot(
        "pmaddubsw",
        "uint8",
        "int8",
        depth=4,
        needs="ssse3",
        intrinsics={pairs // 2: name for pairs, name, _ in _BYTE_PAIR_PRODUCTS},
        operands=("data", "weights"),
        cost=Cost(issue=1, latency=2),
        spare_registers=3,
        narrow_pairs=True,
    ),
    Dot(
        "pmaddwd",
        "int16",
        "int16",
        depth=2,
        intrinsics={4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"},
        operands=("data", "weights"),
        cost=Cost(issue=0.6, latency=2),  # Only the addition waits for the accumulator.
        spare_registers=2,
    ),
    MULTIPLY_ADD,
)

INTRINSICS = {  # The first pattern that matches counts.
    r"arithmetic\.fence": "sse2",
    r"x86\.sse2?\..*": "sse2",
    r"x86\.ssse3\..*": "ssse3",
    r"x86\.sse41\..*": "sse4.1",
    r"x86\.avx\..*": "avx",
    r"x86\.avx2\.vpdpb.*": "avxvnniint8",
    r"x86\.avx2\.vpdpw.*": "avxvnniint16",
    r"x86\.avx2\..*": "avx2",
    r"x86\.bmi\.p(dep|ext)\.(32|64)": "bmi2",
    r"x86\.vgf2p8\w+\.128": "gfni",
    r"x86\.vgf2p8\w+\.256": "gfni avx",
    r"x86\.vgf2p8\w+\.512": "gfni avx512bw",
    r"x86\.avx512\.vpdp(busd|wssd)s?\.(128|256)": "avxvnni or avx512vnni avx512vl",
    r"x86\.avx512\.vpdp(busd|wssd)s?\.512": "avx512vnni",
    r"x86\.avx512\.(permvar|vpermi2var)\.qi\.\d+": "avx512vbmi avx512vl",
    r"x86\.avx512\.pmultishift\.qb\.\d+": "avx512vbmi avx512vl",
    r"x86\.avx512\.pternlog\.[dq]\.512": "avx512f",
    r"x86\.avx512\.pternlog\.[dq]\.(128|256)": "avx512vl",
    r"x86\.avx512\.(pshuf\.b|pack[su]s(wb|dw)|pmaddw\.d|pmaddubs\.w|pmul\.hr\.sw|pmulhu?\.w"
    r"|psad\.bw|pavg\.[bw]|(permvar|vpermi2var)\.(hi|si|di|sf|df|d|q|ps|pd))\.512": "avx512bw",
}

_PACKS = {
    (dtype, lanes): form.format(name)
    for dtype, name in (("int16", "packssdw"), ("int8", "packsswb"), ("uint8", "packuswb"))
    for lanes, form in ((4, "x86.sse2.{}.128"), (8, "x86.avx2.{}"), (16, "x86.avx512.{}.512"))
}
_BYTE_SHUFFLES = {
    "avx512vbmi avx512vl": ByteShuffle("x86.avx512.vpermi2var.qi.512", 64, 128, 64, 1),
    "avx512bw": ByteShuffle("x86.avx512.pshuf.b.512", 64, 16, 16, 1),
    "avx2": ByteShuffle("x86.avx2.pshuf.b", 32, 16, 16, 1),
}
_TERNARY_LOGIC = {bits: f"x86.avx512.pternlog.d.{bits}" for bits in (128, 256, 512)}


def describe(has: Has) -> InstructionSet:
    bits = 512 if has("avx512f") else 256 if has("avx") else 128
    mask_bytes = 1 if has("avx512bw") else 4 if has("avx") else inf
    return InstructionSet(
        index_bits=64,
        vector_bits=bits,
        vector_registers=32 if has("avx512f") else 16,
        l3_bytes=8 << 20,
        dots=tuple(dot for dot in DOTS if has(dot.needs)),
        integer_lanes=16 if has("avx512bw") else 8 if has("avx2") else 4,
        multiplies_even_lanes=has("sse4.1"),
        packs=_PACKS,
        byte_shuffle=next((row for needs, row in _BYTE_SHUFFLES.items() if has(needs)), None),
        has_fma=has("fma"),
        has_roundeven=has("sse4.1"),
        extremes=Extremes.SECOND_OPERAND,
        integer_maximum_bits=(32, 64) if has("avx512f") else (32,) if has("sse4.1") else (),
        float16_helpers={"half": "float16_x86.ll"},
        mask_bytes=mask_bytes,
        tail_load_bytes=mask_bytes if has("avx512vl") else max(mask_bytes, 4),
        # AVX's masked stores are very slow on AMD processors.
        tail_store_bytes=mask_bytes if has("avx512vl") else inf,
        has_slow_mask_branches=has("avx512f"),
        favours_bit_slicing=True,
        has_word_popcount=has("avx512vpopcntdq"),
        ternary_logic=_TERNARY_LOGIC if has("avx512vl") else {},
        byte_pair_products={n: name for n, name, needs in _BYTE_PAIR_PRODUCTS if has(needs)},
        # Otherwise LLVM splits 512-bit vectors on Intel's processors.
        function_attributes=f' "min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"',
        spin_hint="@llvm.x86.sse2.pause()",
        frame_bytes=_frame_bytes,
        red_zone_bytes=128,
        generic_cpus=("generic", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"),
    )


def _frame_bytes(body: str) -> int:
    pushed = 8 * (1 + len(re.findall(r"\bpushq\s", body)))
    lowered = re.findall(r"\b(?:subq\s+\$|(?:addq|andq)\s+\$-)(\d+), %rsp", body)
    return pushed + sum(map(int, lowered))
