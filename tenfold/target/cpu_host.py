"""What the operating system and LLVM report about this machine."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from tenfold.target.cpu_quota import quota_cpus

_quota_cpus = cache(quota_cpus)


def describe() -> tuple[str, str, dict[str, bool]]:
    """The triple, the CPU's name, and the features that are known to be present or absent."""
    import llvmlite.binding as llvm  # Slow to import, and needed for nothing else in this layer.

    try:
        flags = dict(llvm.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot tell on some systems; the CPU's name then decides.
        flags = {}
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), flags


def usable_cpus() -> int:
    """How many CPUs this process can keep busy, given its affinity and its quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(filter(None, (allowed, _quota_cpus())), default=1)


@cache
def cache_sizes() -> dict[int, int]:
    """The bytes in each level of data cache, as far as the system tells."""
    sizes: dict[int, int] = {}
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            if (folder / "type").read_text().strip() != "Instruction":
                kibibytes = int((folder / "size").read_text().strip().removesuffix("K"))
                sizes[int((folder / "level").read_text())] = kibibytes << 10
        except (OSError, ValueError):
            continue
    return sizes
