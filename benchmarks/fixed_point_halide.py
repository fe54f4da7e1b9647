"""Halide's requantize and int8 dense, each under several schedules. They are exact."""

from __future__ import annotations

from functools import partial
from typing import Any

import halide
import numpy as np

from benchmarks.halide_peers import Machine, _fix_shape, bind
from benchmarks.harness import Array, Setting, Side, aligned_copy
from benchmarks.suites.fixed_point import Case

hl: Any = halide  # It has no type stubs.


def _table(values: Array, dtype: Any = np.int32) -> Any:
    return hl.Buffer(aligned_copy(values.astype(dtype))).copy()


def _requantized(case: Case, value: Any, channel: Any) -> Any:
    if case.kind == "multiply":
        multiplier, shift = hl.i32(int(case.multipliers[0])), hl.u64(int(case.shifts[0]))
    else:
        multiplier, shift = _table(case.multipliers)[channel], _table(case.shifts)[channel]
    shift = hl.cast(hl.UInt(64), shift)
    product = hl.cast(hl.Int(64), value) * hl.cast(hl.Int(64), multiplier)
    result = hl.cast(hl.Int(32), (product + (hl.i64(1) << (shift - 1))) >> shift)
    return hl.saturating_cast(hl.Int(8), result + case.zero_point) if case.zero_point else result


def _side(case: Case, name: str, machine: Machine, source: Any, out: Any, shape: Any) -> Side:
    for buffer in (source, out.output_buffer()):
        _fix_shape(buffer, shape)
    for variable, extent in zip(out.args(), reversed(shape), strict=True):
        out.bound(variable, 0, extent)
    function = out.compile_to_callable([source], machine.target)
    return case.side(name, lambda x, y: bind(function, x.reshape(shape), y.reshape(shape)))


def requantize(case: Case, setting: Setting) -> list[Side]:
    machine = Machine(setting)

    def scheduled(registers: int) -> Side:
        source, out, x, c = hl.ImageParam(hl.Int(32), 2), hl.Func(), hl.Var(), hl.Var()
        out[x, c] = _requantized(case, source[x, c], c)
        out.vectorize(x, registers * machine.lanes)
        return _side(case, f"Halide, {registers} registers", machine, source, out, (128, 56 * 56))

    return list(map(scheduled, (1, 2, 4)))


def dense(case: Case, setting: Setting) -> list[Side]:
    """Pairs of 16-bit products, which become `pmaddwd`, on weights that are packed beforehand."""
    machine = Machine(setting)

    def scheduled(rows: int, registers: int) -> Side:
        width = registers * machine.lanes
        packed = case.weights.reshape(-1, width, 512, 2).transpose(0, 2, 1, 3)
        weights, source = _table(packed, np.int16), hl.ImageParam(hl.Int(8), 2)
        x, y, xi, yi, block = (hl.Var() for _ in range(5))
        wide, total, out, r = hl.Func(), hl.Func(), hl.Func(), hl.RDom([(0, 2), (0, 512)])
        wide[x, y] = hl.cast(hl.Int(16), source[x, y]) - case.zero_point
        to_int32 = partial(hl.cast, hl.Int(32))
        total[x, y] = 0
        total[x, y] += to_int32(wide[2 * r.y + r.x, y]) * to_int32(
            weights[r.x, x % width, r.y, x // width]
        )
        out[x, y] = _requantized(case, total[x, y], x)
        out.split(y, block, y, 64).tile(x, y, xi, yi, width, rows).reorder(xi, yi, y, x, block)
        out.vectorize(xi).unroll(yi)
        wide.compute_at(out, block).vectorize(x, 4 * machine.lanes)
        total.compute_at(out, y).vectorize(x).unroll(y)
        total.update().reorder(r.x, x, y, r.y).atomic().vectorize(r.x).vectorize(x).unroll(y)
        return _side(case, f"Halide, {rows}x{width}", machine, source, out, (256, 1024))

    tiles = [(4, 2), (8, 1)] + [(4, 4), (8, 2)] * (machine.registers > 16)
    return [scheduled(*tile) for tile in tiles]
