"""Finds the place in the compile cache for what a command line asks for."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenfold.driver.cache import Cache, cache_key
from tenfold.errors import TenfoldError
from tenfold.files import read_bytes
from tenfold.target.cpu import parse_target

if TYPE_CHECKING:
    from tenfold.driver.network import CompiledNetwork, Network


class CacheEntry:
    """It holds nothing, and keeps nothing, where the cache is off or does not apply."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._key = None if args.no_cache else _key(args)
        self._cache = None if self._key is None else Cache.of_user()

    def load(self) -> Any:
        return self._cache.load(self._key) if self._cache and self._key else None

    def store(self, compiled: Any) -> None:
        # A file that changed during the compile may not be the one that the key stands for.
        if self._cache and self._key and self._key == _key(self._args):
            self._cache.store(self._key, compiled)


def compile_network(network: Network, target: str) -> CompiledNetwork:
    """For a CPU. A network comes from many files, so its key is its IR, and only code is kept."""
    from tenfold.driver.network import CpuNetwork, cpu_target

    cpu = cpu_target(target)
    if (cache := Cache.of_user()) is None:
        return network.compile(cpu)
    key = cache_key(cpu, "network", str(network).encode())
    if (function := cache.load(key)) is None:
        cache.store(key, function := network.cpu_function(cpu))
    return CpuNetwork(network, function)


def _key(args: argparse.Namespace) -> str | None:
    """Whatever is wrong with the arguments is left for the compile to report."""
    paths = [path for path in (args.model, args.tuning) if path is not None]
    if args.overlay is not None or not all(map(os.path.isfile, paths)):
        return None
    try:
        contents, suffix = list(map(read_bytes, paths)), Path(args.model).suffix.lower()
        if suffix == ".onnx" and b"location" in contents[0]:
            return None  # Its weights may be in other files.
        target = parse_target("llvm" if args.target is None else args.target)
        return cache_key(target, suffix, args.match, args.batch, *contents)
    except (TenfoldError, OSError):
        return None
