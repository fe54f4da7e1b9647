"""Which intrinsics `native.call` may name. LLVM aborts on one that the target lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tenfold.backend.llvm.emitter import UnsupportedError
from tenfold.backend.llvm.values import Type
from tenfold.target.cpu import Target

_PORTABLE = re.compile(
    r"(abs|[su](min|max)|[su](add|sub|shl)\.sat|ctpop|ctlz|cttz|bitreverse|bswap|fsh[lr]|fabs|sqrt"
    r"|fma|fmuladd|floor|ceil|trunc|rint|nearbyint|round|roundeven|copysign|(min|max)(num|imum)"
    r"|exp|exp2|log|log2|log10|pow|sin|cos|memcpy|memmove|memset|vector\.partial\.reduce\.add"
    r"|vector\.reduce\.(add|mul|and|or|xor|[su](min|max)))(\.(v\d+)?[ifp]\d+)*"
)

# Arm's intrinsics are overloaded, and exist for some types only, so their names must spell those.
_DOT = r"(v2i32\.v8i8|v4i32\.v16i8)"
_16_OR_32 = r"(v[48]i16|v[24]i32)"
_INTEGERS = r"(v(8|16)i8|v[48]i16|v[24]i32)"
_PAIRS = r"(v4i16\.v8i8|v8i16\.v16i8|v2i32\.v4i16|v4i32\.v8i16|v2i64\.v4i32)"

# The first pattern that matches gives the architecture and the features that are needed.
_SPECIFIC = (
    (r"x86\.sse2?\..*", "x86_64", "sse2"),
    (r"x86\.ssse3\..*", "x86_64", "ssse3"),
    (r"x86\.sse41\..*", "x86_64", "sse4.1"),
    (r"x86\.avx\..*", "x86_64", "avx"),
    (r"x86\.avx2\.vpdpb.*", "x86_64", "avxvnniint8"),
    (r"x86\.avx2\.vpdpw.*", "x86_64", "avxvnniint16"),
    (r"x86\.avx2\..*", "x86_64", "avx2"),
    (r"x86\.bmi\.p(dep|ext)\.(32|64)", "x86_64", "bmi2"),
    (r"x86\.vgf2p8\w+\.128", "x86_64", "gfni"),
    (r"x86\.vgf2p8\w+\.256", "x86_64", "gfni avx"),
    (r"x86\.vgf2p8\w+\.512", "x86_64", "gfni avx512bw"),
    (r"x86\.avx512\.vpdp(busd|wssd)s?\.(128|256)", "x86_64", "avxvnni or avx512vnni avx512vl"),
    (r"x86\.avx512\.vpdp(busd|wssd)s?\.512", "x86_64", "avx512vnni"),
    (r"x86\.avx512\.(permvar|vpermi2var)\.qi\.\d+", "x86_64", "avx512vbmi avx512vl"),
    (r"x86\.avx512\.pmultishift\.qb\.\d+", "x86_64", "avx512vbmi avx512vl"),
    (r"x86\.avx512\.pternlog\.[dq]\.512", "x86_64", "avx512f"),
    (r"x86\.avx512\.pternlog\.[dq]\.(128|256)", "x86_64", "avx512vl"),
    (
        r"x86\.avx512\.(pshuf\.b|pack[su]s(wb|dw)|pmaddw\.d|pmaddubs\.w|pmul\.hr\.sw|pmulhu?\.w"
        r"|psad\.bw|pavg\.[bw]|(permvar|vpermi2var)\.(hi|si|di|sf|df|d|q|ps|pd))\.512",
        "x86_64",
        "avx512bw",
    ),
    (rf"aarch64\.neon\.[su]dot\.{_DOT}", "aarch64", "dotprod"),
    (rf"aarch64\.neon\.usdot\.{_DOT}", "aarch64", "i8mm"),
    (r"aarch64\.neon\.(s|u|us)mmla\.v4i32\.v16i8", "aarch64", "i8mm"),
    (rf"aarch64\.neon\.sqr?dmulh\.{_16_OR_32}", "aarch64", "neon"),
    (rf"aarch64\.neon\.([su]q?r?shl|[su]r?hadd|[su]abd|addp)\.{_INTEGERS}", "aarch64", "neon"),
    (r"aarch64\.neon\.(sqxtn|sqxtun|uqxtn)\.(v8i8|v4i16|v2i32)", "aarch64", "neon"),
    (rf"aarch64\.neon\.[su]addlp\.{_PAIRS}", "aarch64", "neon"),
    (r"aarch64\.neon\.tbl[1-4]\.v(8|16)i8", "aarch64", "neon"),
    (rf"arm\.neon\.[su]dot\.{_DOT}", "arm", "dotprod"),
    (rf"arm\.neon\.vqr?dmulh\.{_16_OR_32}", "arm", "neon"),
    (rf"arm\.neon\.v(q?rshift|r?hadd|abd)[su]\.{_INTEGERS}", "arm", "neon"),
    (rf"arm\.neon\.vpa(ddl|dal)[su]\.{_PAIRS}", "arm", "neon"),
    (r"arm\.(sml[as]l?dx?|smu[as]dx?|sm(la|ul)[bwt][bt]|[su]xta?b16)", "arm", "dsp"),
    (r"arm\.q(add|sub)(8|16)?", "arm", "dsp"),
)


def check_intrinsic(name: str, types: Sequence[Type], target: Target) -> None:
    """Refuses an intrinsic unless it is known to exist on the target. `types` has the result's
    type first."""
    short = name.removeprefix("llvm.")
    if _PORTABLE.fullmatch(short):
        # LLVM aborts on these, or calls functions that the C library does not have.
        if target.arch == "arm" and short.startswith(("minimum", "maximum")):
            raise UnsupportedError(f"{name!r} is missing on 32-bit Arm; use te.min or te.max")
        if target.has("fullfp16") and target.arch == "arm" and types[0].element == "half":
            raise UnsupportedError(f"{name!r} is missing for float16 on 32-bit Arm; use float32")
        return
    row = next((row for row in _SPECIFIC if re.fullmatch(row[0], short)), None)
    if row is None or not re.fullmatch(r"[a-z0-9_.]+", short):
        raise UnsupportedError(f"the intrinsic {name!r} is not one that tenfold knows to be safe")
    _, arch, needs = row
    spelled = re.findall(r"\bv\d+i\d+\b", short)
    if spelled and (spelled[0] != types[0].suffix or spelled[-1] not in (t.suffix for t in types)):
        raise UnsupportedError(f"the types in the name {name!r} are not those of the call")
    alternatives = (features.split() for features in needs.split(" or "))
    if arch != target.arch or not any(all(map(target.has, each)) for each in alternatives):
        raise UnsupportedError(f"{name!r} needs {arch} with {needs}; the target is '{target}'")
