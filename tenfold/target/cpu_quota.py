"""The CPU time that Linux's control groups allow this process, as `docker run --cpus` sets it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_UNIFIED = ""
"""The list of controllers that stands for cgroup v2 in /proc/self/cgroup."""


def quota_cpus(root: Path = Path("/")) -> int | None:
    """The tightest quota of the process's group and those around it, rounded up to whole CPUs.

    It is `None` where there is no quota. `root` is where /proc and /sys are.
    """
    return min(filter(None, map(_quota, _group_folders(root))), default=None)


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # Each version of cgroups lacks the other's files, and other systems lack all.
        return ""


def _quota(folder: Path) -> int | None:
    """Version 2 writes "max" for no limit, and version 1 writes -1."""
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    match " ".join(_text(folder / name) for name in names).split():
        case [quota, period, *_] if quota.isdecimal() and period.isdecimal() and int(period):
            return -(-int(quota) // int(period))
        case _:
            return None


def _mounts(root: Path) -> Iterator[tuple[str, str, str]]:
    """The controller of each mount that can hold a quota, the group at its top, and its path."""
    yield _UNIFIED, "/", "/sys/fs/cgroup"  # Where the kernel's documents put it.
    for line in _text(root / "proc/self/mountinfo").splitlines():
        fields = [re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), f) for f in line.split(" ")]
        match fields:
            case [_, _, _, top, path, *_, "-", "cgroup2", _, _]:
                yield _UNIFIED, top, path
            case [_, _, _, top, path, *_, "-", "cgroup", _, options] if "cpu" in options.split(","):
                yield "cpu", top, path
            case _:
                pass


def _group_folders(root: Path) -> Iterator[Path]:
    lines = re.findall(r"(?m)^\d+:([^:]*):(.*)$", _text(root / "proc/self/cgroup"))
    groups = {name: PurePosixPath(group) for names, group in lines for name in names.split(",")}
    for controller, top, path in _mounts(root):
        group = groups.get(controller, PurePosixPath(top))
        # A container sees only the groups from its own downward.
        if group.is_relative_to(top) and ".." not in (inner := group.relative_to(top)).parts:
            yield from (root / path.lstrip("/") / each for each in (inner, *inner.parents))
