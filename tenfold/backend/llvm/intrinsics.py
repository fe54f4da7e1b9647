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
    (r"aarch64\.neon\.[su]dot\b.*", "aarch64", "dotprod"),
    (r"aarch64\.neon\.(usdot|(s|u|us)mmla)\b.*", "aarch64", "i8mm"),
    (r"aarch64\.neon\.sqrdml[as]h\b.*", "aarch64", "rdm"),
    (r"aarch64\.neon\.(tb[lx]\d|addp|pmul|[su](?!m3|m4|dot|sdot|mmla|qrdml)\w+)\b.*", "aarch64", "neon"),
    (r"arm\.neon\.[su]dot\b.*", "arm", "dotprod"),
    (r"arm\.neon\.v(qr?dmul|qr?shift|rshift|qmovn|padd|padal|mull|tb[lx]|r?hadd|abd).*", "arm", "neon"),
    (r"arm\.(sm[lu][as]l?dx?|sm(la|ul)[bwt][bt]|[su]xta?b16|q(add|sub)(8|16)?|[su]sat(16)?)", "arm", "dsp"),
)  # fmt: skip


def check_intrinsic(name: str, types: Sequence[Type], target: Target) -> None:
    """Refuses an intrinsic unless it is known to exist on the target."""
    short = name.removeprefix("llvm.")
    if _PORTABLE.fullmatch(short):
        return
    row = next((row for row in _SPECIFIC if re.fullmatch(row[0], short)), None)
    if row is None or not re.fullmatch(r"[a-z0-9_.]+", short):
        raise UnsupportedError(f"the intrinsic {name!r} is not one that tenfold knows to be safe")
    _, arch, needs = row
    alternatives = (features.split() for features in needs.split(" or "))
    if arch != target.arch or not any(all(map(target.has, each)) for each in alternatives):
        raise UnsupportedError(f"{name!r} needs {arch} with {needs}; the target is '{target}'")
    if arch != "x86_64" and any(t.lanes and t.lanes * t.bits not in (64, 128) for t in types):
        raise UnsupportedError(f"{name!r} takes vectors of 64 or 128 bits")
