"""What the checks on indices from data cost: each gather against itself, built without them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tenfold
from benchmarks.harness import Benchmark, Setting, Side, aligned, aligned_copy, time_at_most
from tenfold import te

Tensor = Any
_ROWS, _COUNT, _WIDTH, _SEGMENTS = 4096, 1 << 14, 64, 512


def _elements(table: Tensor, ids: Tensor, _: Tensor) -> Tensor:
    return te.compute(ids.shape, lambda i: table[ids[i]])


def _rows(table: Tensor, ids: Tensor, _: Tensor) -> Tensor:
    return te.compute((_COUNT, _WIDTH), lambda i, j: table[ids[i], j])


def _segments(table: Tensor, ids: Tensor, ends: Tensor) -> Tensor:
    def total(i: Any) -> Any:
        k = te.reduce_axis((ends[i], ends[i + 1]))
        return te.sum(table[ids[k]], axis=k)

    return te.compute((_SEGMENTS,), total)


def _prepare(
    compute: Callable[..., Tensor], shape: tuple[int, ...], automatic: bool, setting: Setting
) -> list[Side]:
    random, target = np.random.default_rng(0), setting.target
    table = random.integers(100, size=shape).astype("float32")
    ids = random.integers(_ROWS, size=_COUNT).astype("int32")
    ends = np.sort(random.integers(_COUNT, size=_SEGMENTS + 1)).astype("int32")
    expected = table[ids]
    if compute is _segments:
        expected = np.diff(np.cumsum([0, *expected])[ends])
    arrays = [aligned_copy(each) for each in (table, ids, ends)]
    result = aligned(expected.shape, "float32")

    def check() -> None:
        np.testing.assert_array_equal(result, expected)
        result.fill(np.nan)

    def side(name: str, **options: Any) -> Side:
        inputs = [te.placeholder(each.shape, each.dtype.name) for each in arrays]
        out = compute(*inputs)
        s = tenfold.auto_schedule(out.op, target) if automatic else te.create_schedule(out.op)
        function = tenfold.build(s, [*inputs, out], target, **options)
        return Side(name, partial(function, *arrays, result), check)

    return [side("tenfold"), side("check_bounds=False", check_bounds=False)]


BENCHMARKS = [
    Benchmark(
        f"{compute.__name__[1:]}-{'auto' if automatic else 'plain'}",
        time_at_most(1.15),
        partial(_prepare, compute, shape, automatic),
        threaded=False,
    )
    for compute, shape in [(_elements, (_ROWS,)), (_rows, (_ROWS, _WIDTH)), (_segments, (_ROWS,))]
    for automatic in (True, False)
]
