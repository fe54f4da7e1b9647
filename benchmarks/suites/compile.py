"""A cold load and compile of a model, against Halide's compile of a matrix product.

The suite is empty without TENFOLD_REFERENCE_DATA, and runs only when it is named.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import tenfold
from benchmarks import workloads
from benchmarks.contests import compiling
from benchmarks.harness import Benchmark, Setting, Side, time_at_most
from benchmarks.model_files import MLPERF_TINY, MOBILENET_V2, ModelFile, model_files
from benchmarks.suites.overhead import halide_compiling
from benchmarks.suites.zoo import checked_side
from benchmarks.zoo_files import ZooModel, zoo_models


def _race(
    load: Callable[[], Any], side_for: Callable[[str, Any], Side], setting: Setting
) -> list[Side]:
    ours = compiling(
        "load and compile", lambda: load().compile(setting.target, cache=False), side_for
    )
    return [ours, halide_compiling(workloads.GEMM, "gemm", setting)]


def _model(file: ModelFile, setting: Setting) -> list[Side]:
    return _race(partial(tenfold.load, file.path), file.side, setting)


def _zoo(file: ZooModel, setting: Setting) -> list[Side]:
    load = partial(tenfold.load, file.path(), **file.options())
    return _race(load, lambda _, compiled: checked_side(file, load(), compiled), setting)


_PREPARE = {
    **{
        n: partial(_model, f) for n, f in model_files().items() if n in (*MLPERF_TINY, MOBILENET_V2)
    },
    **{name: partial(_zoo, file) for name, file in zoo_models().items() if name == "minilm"},
}

BENCHMARKS = [
    Benchmark(name, time_at_most(50), prepare, threaded=False, slow=True)
    for name, prepare in _PREPARE.items()
]
