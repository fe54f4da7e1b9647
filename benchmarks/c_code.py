"""The benchmarks' own C: compiling it, and holding a peer to the target's instruction set."""

from __future__ import annotations

import ctypes
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from tenfold.target.cpu import parse_target


def compiled(name: str, *options: str) -> ctypes.CDLL:
    """A C file of this folder, through gcc."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name(name), Path(folder, "library.so")
        subprocess.run(["gcc", *options, "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


@contextmanager
def held_to(target: str) -> Generator[bool]:
    """A library that first asks the CPU for its features in here finds no more than AVX2.

    That is, if the target has no more. Gives whether the library and the target are on a par.
    """
    ours, host = parse_target(target), parse_target("llvm")
    if not any(host.has(name) and not ours.has(name) for name in ("avx512f", "avxvnni")):
        yield True
        return
    mask = compiled("hide_avx512.c", "-O2")
    try:
        yield bool(mask.hide())
    finally:
        mask.reveal()
