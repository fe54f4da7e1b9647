"""Quantised operators with their default schedules, against copying, Halide and LiteRT."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import tenfold
from benchmarks.harness import (
    Array,
    Benchmark,
    Goal,
    Setting,
    Side,
    aligned,
    aligned_copy,
    speed_at_least,
    time_at_most,
)
from tenfold import qnn, te

_SHAPE = (1, 128, 56, 56)
_ZERO_POINT = 3


class Case:
    """Data, the pair for each channel, and the right answer. Dense layers also have weights."""

    def __init__(self, kind: str) -> None:
        rng, self.kind = np.random.default_rng(0), kind
        self.weights = rng.integers(-127, 128, (1024, 1024), np.int8)
        if kind == "dense":
            self.data = aligned_copy(rng.integers(-128, 128, (256, 1024), np.int8))
            self.scales = rng.uniform(1e-4, 5e-4, 1024).astype(np.float32)
            sums = (self.data - float(_ZERO_POINT)) @ self.weights.T.astype(float)
        else:
            limit, scales = (2000, (0.01, 0.2)) if kind == "int8" else (2**29, (0.05, 2))
            self.data = sums = aligned_copy(rng.integers(-limit, limit, _SHAPE, np.int32))
            drawn = np.full(128, 0.15) if kind == "multiply" else rng.uniform(*scales, 128)
            self.scales = drawn.astype(np.float32)
        pairs = np.array([qnn.to_fixed_point(float(scale)) for scale in self.scales])
        self.multipliers, self.shifts = pairs[:, 0], 31 - pairs[:, 1]
        m, s = (v.reshape(-1, *[1] * (sums.ndim - 2)) for v in (self.multipliers, self.shifts))
        exact = (sums.astype(np.int64) * m + (1 << s - 1)) >> s
        self.zero_point = _ZERO_POINT if kind in ("int8", "dense") else 0
        narrow = (exact + self.zero_point).clip(-128, 127).astype(np.int8)
        self.expected = narrow if self.zero_point else exact.astype(np.int32)

    def side(self, name: str, bind: Callable[[Array, Array], Callable[[], object]]) -> Side:
        out = aligned(self.expected.shape, self.expected.dtype)
        check = partial(np.testing.assert_array_equal, out, self.expected)
        return Side(name, bind(self.data, out), check)

    def ours(self, setting: Setting) -> Side:
        data = te.placeholder(self.data.shape, self.data.dtype.name)
        if self.kind == "multiply":
            result = qnn.fixed_point_multiply(data, *qnn.to_fixed_point(self.scales[0]))
        else:
            sums = qnn.dense(data, self.weights, _ZERO_POINT) if self.kind == "dense" else data
            dtype = self.expected.dtype.name
            result = qnn.requantize(sums, self.scales, 0, 1, self.zero_point, 1, out_dtype=dtype)
        function = tenfold.build(te.create_schedule(result.op), [data, result], setting.target)
        return self.side("tenfold", lambda x, y: partial(function, x, y))


def _copy(case: Case, setting: Setting) -> list[Side]:
    return [Side("np.copyto", partial(np.copyto, aligned(_SHAPE, np.int32), case.data))]


def _peer(module: str, name: str) -> Any:
    """Imported only if its benchmark runs."""
    return lambda *arguments: getattr(import_module(f"benchmarks.{module}"), name)(*arguments)


def _row(
    name: str, kind: str, peers: Callable[[Case, Setting], list[Side]], goal: Goal
) -> Benchmark:
    def prepare(setting: Setting) -> list[Side]:
        case = Case(kind)
        return [case.ours(setting), *peers(case, setting)]

    return Benchmark(name, goal, prepare, threaded=False)


_HALIDE = _peer("fixed_point_halide", "requantize")
BENCHMARKS = [
    _row("requantize_int32_copy", "int32", _copy, time_at_most(1.25)),
    _row("requantize_int32", "int32", _HALIDE, speed_at_least(1.4)),
    _row("requantize_int8", "int8", _HALIDE, speed_at_least(1.8)),
    _row("multiply", "multiply", _HALIDE, speed_at_least(1.6)),
    _row("dense_halide", "dense", _peer("fixed_point_halide", "dense"), speed_at_least(0.95)),
    _row("dense_litert", "dense", _peer("fixed_point_litert", "dense"), speed_at_least(1.3)),
]
