"""What the processors of each architecture can do, as data that passes and the emitter look up.

`instruction_set.py` and `dots.py` have the records, and each other file fills them in for one
architecture. Such a file has `describe(has)`, which gives the record of a CPU, and `INTRINSICS`,
which lists the intrinsics that a program may call and the features that each needs.
"""

from tenfold.target.isa import aarch64, arm, x86
from tenfold.target.isa.dots import Dot
from tenfold.target.isa.instruction_set import (
    ByteShuffle,
    Extremes,
    FloatVectors,
    InstructionSet,
    Rescale,
)

__all__ = [
    "ARCHITECTURES",
    "ByteShuffle",
    "Dot",
    "Extremes",
    "FloatVectors",
    "InstructionSet",
    "Rescale",
]

ARCHITECTURES = {"x86_64": x86, "aarch64": aarch64, "arm": arm}
