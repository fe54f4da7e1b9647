"""Each module here is a suite: it has a list `BENCHMARKS`, whose names it prefixes with its own.

Importing a suite must be cheap. The work belongs in `Benchmark.prepare`.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from benchmarks.harness import Benchmark
from tenfold.errors import TenfoldValueError


def all_benchmarks() -> dict[str, Benchmark]:
    benchmarks = [
        replace(benchmark, name=f"{suite.name}/{benchmark.name}")
        for suite in pkgutil.iter_modules(__path__)
        for benchmark in import_module(f"{__name__}.{suite.name}").BENCHMARKS
    ]
    return {benchmark.name: benchmark for benchmark in benchmarks}


def select(words: Sequence[str]) -> list[Benchmark]:
    """The benchmarks that any of `words` asks for. No words ask for all but the slow ones."""
    benchmarks = all_benchmarks().values()
    for word in words:
        if not any(_asks_for(word, benchmark) for benchmark in benchmarks):
            raise TenfoldValueError(f"no benchmark has '{word}' in its name; see --list")
    return [b for b in benchmarks if any(_asks_for(word, b) for word in words or [""])]


def _asks_for(word: str, benchmark: Benchmark) -> bool:
    suite = benchmark.name.partition("/")[0]
    return word in benchmark.name and (word.startswith(suite) or not benchmark.slow)
