"""How much flash and stack an object needs, read from what LLVM generated."""

from __future__ import annotations

import re
import struct
from functools import cache

from tenfold.backend.abi import PARALLEL_FOR

_ALLOCATED, _NO_BITS = 0x2, 8
_FUNCTION = re.compile(r"^\s*\.type\s+([\w.$]+),[@%]function$(.*?)^\.Lfunc_end", re.M | re.S)
_REALIGNMENT = 64
"""What a frame may lose by aligning its buffers."""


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


def stack_bytes(assembly: str, arch: str) -> int:
    """A bound on the deepest chain of the object's own frames, without the C library's."""
    bodies = dict(_FUNCTION.findall(assembly))
    frame = {"arm": _arm_frame, "aarch64": _aarch64_frame, "x86_64": _x86_frame}[arch]
    # Comments and a function's own label name functions without calling them.
    bodies = {name: re.sub(r"(?m)\s(//|[@#] ).*$", "", body) for name, body in bodies.items()}
    mentions = {
        name: (set(re.findall(r"[A-Za-z_][\w.$]*", body)) & bodies.keys()) - {name}
        for name, body in bodies.items()
    }

    @cache
    def depth(name: str) -> int:
        return frame(bodies[name]) + max(map(depth, mentions[name]), default=0)

    # A task is called through a pointer, below the frames that share a loop out.
    sharing = depth(PARALLEL_FOR) if PARALLEL_FOR in bodies else 0
    red_zone = 128 if arch == "x86_64" else 0
    return max(map(depth, bodies)) + sharing + red_zone


def _total(pattern: str, body: str) -> int:
    return sum(map(int, re.findall(pattern, body)))


def _arm_frame(body: str) -> int:
    saved = sum(
        (8 if vector else 4) * (registers.count(",") + 1)
        for vector, registers in re.findall(r"\.(v?)save\s+\{(.*)\}", body)
    )
    realigns = re.search(r"\b(?:mov|bfc|bic)\s+sp,", body) is not None
    return saved + _total(r"\.pad\s+#(\d+)", body) + _REALIGNMENT * realigns


def _aarch64_frame(body: str) -> int:
    realigned = re.findall(r"\band\s+sp, (x\d+),", body)
    into = "|".join(["sp", *realigned])
    steps = re.findall(rf"\bsub\s+(?:{into}), (?:{into}), #(\d+)(, lsl #12)?", body)
    lowered = sum(int(amount) << (12 if shifted else 0) for amount, shifted in steps)
    return lowered + _total(r"\[sp, #-(\d+)\]!", body) + _REALIGNMENT * bool(realigned)


def _x86_frame(body: str) -> int:
    pushed = 8 * (1 + len(re.findall(r"\bpushq\s", body)))
    return pushed + _total(r"\b(?:subq\s+\$|(?:addq|andq)\s+\$-)(\d+), %rsp", body)
