"""Our hand schedules. Each takes a workload's tensors, output last, and the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from benchmarks.workloads import Tensor
from tenfold import te
from tenfold.target.cpu import Target

Schedule = Any


def _lanes(cpu: Target, bits: int = 32) -> int:
    return cpu.vector_bits // bits


def _vectorize(stage: Any, axis: Any, lanes: int) -> None:
    """Makes a short loop straight-line vector code."""
    outer, inner = stage.split(axis, factor=lanes)
    stage.unroll(outer)
    stage.vectorize(inner)


def _reduce_in_lanes(s: Schedule, row_result: Tensor, lanes: int) -> None:
    """Reduces each row to `lanes` partial results, side by side, and then reduces those."""
    _, lane = s[row_result].split(s[row_result].op.reduce_axis[0], factor=lanes)
    partial = s.rfactor(row_result, lane, factor_axis=1)
    row, lane = s[partial].op.axis
    s[partial].reorder(row, *s[partial].op.reduce_axis, lane)
    s[partial].vectorize(lane)
    s[partial].compute_at(s[row_result], s[row_result].op.axis[0])


def default(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    return te.create_schedule(tensors[-1].op)


def elementwise(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    out = tensors[-1]
    s = te.create_schedule(out.op)
    _, inner = s[out].split(out.op.axis[0], factor=2 * _lanes(cpu))
    s[out].vectorize(inner)
    return s


def row_sum(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    out = tensors[-1]
    s = te.create_schedule(out.op)
    _reduce_in_lanes(s, out, 2 * _lanes(cpu))
    rows, _ = s[out].split(s[out].op.axis[0], factor=64)
    s[out].parallel(rows)
    return s


def gemm(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    """Packs a panel of B's columns, and sweeps it with a tile of six rows held in registers."""
    _, b, out = tensors
    lanes = _lanes(cpu)
    s = te.create_schedule(out.op)
    tile = s.cache_write(out, "local")
    panel = s.cache_read(b, "local", [tile])

    io, jo, ii, ji = s[out].tile(*s[out].op.axis, 6, cpu.vector_registers // 8 * lanes)
    s[out].reorder(jo, io, ii, ji)
    s[out].parallel(jo)
    s[out].unroll(ii)
    _vectorize(s[out], ji, lanes)

    s[panel].compute_at(s[out], jo)
    _vectorize(s[panel], s[panel].op.axis[1], lanes)

    s[tile].compute_at(s[out], io)
    i, j = s[tile].op.axis
    ko, ki = s[tile].split(s[tile].op.reduce_axis[0], factor=2)
    s[tile].reorder(ko, ki, i, j)
    s[tile].unroll(ki)
    s[tile].unroll(i)
    _vectorize(s[tile], j, lanes)
    return s


def blur(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    """Six output rows at a time, from eight horizontal sums held in registers."""
    out = tensors[-1]
    image, (across,) = tensors[0], out.op.input_tensors
    s = te.create_schedule(out.op)
    yo, xo, yi, xi = s[out].tile(*out.op.axis, 6, 2 * _lanes(cpu, 16))
    strip, _ = s[out].split(yo, factor=12)
    s[out].parallel(strip)
    s[out].unroll(yi)
    s[out].vectorize(xi)
    s[out].prefetch(image, xo, 4)
    s[across].compute_at(s[out], xo)
    s[across].unroll(across.op.axis[0])
    s[across].vectorize(across.op.axis[1])
    return s


def conv(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    """Pads a strip of rows, and sweeps it with a tile of pixels by channels in registers."""
    out = tensors[-1]
    padded = out.op.input_tensors[0]
    lanes = _lanes(cpu)
    s = te.create_schedule(out.op)
    tile = s.cache_write(out, "local")

    y, x, c = s[out].op.axis
    strip, y = s[out].split(y, factor=14)
    xo, co, xi, ci = s[out].tile(x, c, 8 if cpu.vector_registers >= 32 else 4, 2 * lanes)
    s[out].reorder(strip, co, y, xo, xi, ci)
    s[out].parallel(strip)
    s[out].unroll(xi)
    _vectorize(s[out], ci, lanes)

    s[padded].compute_at(s[out], strip)
    _vectorize(s[padded], padded.op.axis[2], lanes)

    s[tile].compute_at(s[out], xo)
    y, x, c = s[tile].op.axis
    ry, rx, rc = s[tile].op.reduce_axis
    rco, rci = s[tile].split(rc, factor=2)
    s[tile].reorder(y, ry, rx, rco, rci, x, c)
    s[tile].unroll(rci)
    s[tile].unroll(x)
    _vectorize(s[tile], c, lanes)
    return s


def softmax(tensors: Sequence[Tensor], cpu: Target) -> Schedule:
    """A row at a time, so that it stays in the first-level cache."""
    out = tensors[-1]
    powers, total = out.op.input_tensors
    top = powers.op.input_tensors[1]
    lanes = _lanes(cpu)
    s = te.create_schedule(out.op)
    rows, row = s[out].split(out.op.axis[0], factor=32)
    s[out].parallel(rows)
    for reduction in (top, total):
        _reduce_in_lanes(s, reduction, 2 * lanes)
    for tensor in (top, powers, total):
        s[tensor].compute_at(s[out], row)
    for tensor in (powers, out):
        _, inner = s[tensor].split(tensor.op.axis[1], factor=2 * lanes)
        s[tensor].vectorize(inner)
    return s
