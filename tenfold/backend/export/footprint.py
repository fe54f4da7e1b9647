"""How much flash and stack an object needs, read from what LLVM generated."""

from __future__ import annotations

import re
import struct
from functools import cache

from tenfold.backend.abi import PARALLEL_FOR
from tenfold.target.isa import InstructionSet

_ALLOCATED, _NO_BITS = 0x2, 8
_FUNCTION = re.compile(r"^\s*\.type\s+([\w.$]+),[@%]function$(.*?)^\.Lfunc_end", re.M | re.S)


def flash_bytes(elf: bytes) -> int:
    """The code and constants of an object, each section rounded up to its alignment."""
    header, section = (
        ("<32xI10xHH", "<4xII8xI8xI") if elf[4] == 1 else ("<40xQ10xHH", "<4xIQ16xQ8xQ")
    )
    table, stride, count = struct.unpack_from(header, elf)
    total = 0
    for number in range(count):
        kind, flags, size, alignment = struct.unpack_from(section, elf, table + number * stride)
        if flags & _ALLOCATED and kind != _NO_BITS:
            total += size + -size % max(alignment, 1)
    return total


def stack_bytes(assembly: str, isa: InstructionSet) -> int:
    """A bound on the deepest chain of the object's own frames, without the C library's."""
    bodies = dict(_FUNCTION.findall(assembly))
    # Comments and a function's own label name functions without calling them.
    bodies = {name: re.sub(r"(?m)\s(//|[@#] ).*$", "", body) for name, body in bodies.items()}
    mentions = {
        name: (set(re.findall(r"[A-Za-z_][\w.$]*", body)) & bodies.keys()) - {name}
        for name, body in bodies.items()
    }

    @cache
    def depth(name: str) -> int:
        return isa.frame_bytes(bodies[name]) + max(map(depth, mentions[name]), default=0)

    # A task is called through a pointer, below the frames that share a loop out.
    sharing = depth(PARALLEL_FOR) if PARALLEL_FOR in bodies else 0
    return max(map(depth, bodies)) + sharing + isa.red_zone_bytes
