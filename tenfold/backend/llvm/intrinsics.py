"""Which intrinsics `native.call` may name. LLVM aborts on one that the target lacks."""

from __future__ import annotations

import re
from functools import lru_cache

from tenfold.backend.llvm.emitter import UnsupportedError
from tenfold.backend.llvm.values import Type
from tenfold.target.cpu import Target
from tenfold.target.isa import Extremes

_PORTABLE = re.compile(
    r"(abs|[su](min|max)|[su](add|sub|shl)\.sat|ctpop|ctlz|cttz|bitreverse|bswap|fsh[lr]|fabs|sqrt"
    r"|fma|fmuladd|floor|ceil|trunc|rint|nearbyint|round|roundeven|copysign|(min|max)(num|imum)"
    r"|exp|exp2|log|log2|log10|pow|sin|cos|memcpy|memmove|memset|vector\.partial\.reduce\.add"
    r"|vector\.reduce\.(add|mul|and|or|xor|[su](min|max)))(\.(v\d+)?[ifp]\d+)*"
)


@lru_cache(maxsize=256)
def check_intrinsic(name: str, types: tuple[Type, ...], target: Target) -> None:
    """Refuses an intrinsic that the target may lack. `types` starts with that of the result."""
    short = name.removeprefix("llvm.")
    if _PORTABLE.fullmatch(short):
        # LLVM aborts on these, or calls functions that the C library does not have.
        if target.isa.extremes is Extremes.UNUSABLE and short.startswith(("minimum", "maximum")):
            raise UnsupportedError(f"{name!r} is missing on {target.cpu}; use te.min or te.max")
        if target.isa.has_faulty_float16 and types[0].element == "half":
            raise UnsupportedError(f"{name!r} is missing for float16 on {target.cpu}; use float32")
        return
    if obstacle := target.intrinsic_obstacle(short):
        raise UnsupportedError(f"the intrinsic {name!r} {obstacle}")
    spelled = re.findall(r"\bv\d+i\d+\b", short)
    if spelled and (spelled[0] != types[0].suffix or spelled[-1] not in (t.suffix for t in types)):
        raise UnsupportedError(f"the types in the name {name!r} are not those of the call")
