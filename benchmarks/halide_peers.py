"""Halide, scheduled by hand.

The best schedule depends on the processor, so each workload offers several and the harness
races against the fastest. Like ours, they know their shapes at compile time. Halide lists
dimensions innermost first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import halide as hl

from benchmarks.harness import Array, Setting, Side
from benchmarks.workloads import Problem
from tenfold.target.cpu import parse_target

Func = Any


class Machine:
    """What a schedule needs to know about a `Setting`."""

    def __init__(self, setting: Setting) -> None:
        ours = parse_target(setting.target)
        self.target = hl.get_host_target()
        if ours.has("avx2") and not ours.has("avx512f"):
            system = str(self.target).split("-")[2]
            self.target = hl.Target(f"x86-64-{system}-sse41-avx-avx2-fma-f16c")
        self.lanes: int = self.target.natural_vector_size(hl.Float(32))
        self.registers = ours.vector_registers
        self.threads = setting.threads

    def parallel(self, stage: Any, loop: Any) -> None:
        if self.threads > 1:
            stage.parallel(loop)


def compile_for(problem: Problem, machine: Machine, define: Callable[..., Func]) -> Any:
    """Compiles `define(machine, *inputs)` for the problem's shapes."""
    element = {"float32": hl.Float(32), "uint16": hl.UInt(16)}[problem.dtype]
    inputs = [hl.ImageParam(element, array.ndim) for array in problem.inputs]
    for parameter, array in zip(inputs, problem.inputs, strict=True):
        _fix_shape(parameter, array.shape)
    output = define(machine, *inputs)
    _fix_shape(output.output_buffer(), problem.expected.shape)
    for variable, extent in zip(output.args(), reversed(problem.expected.shape), strict=True):
        output.bound(variable, 0, extent)
    return output.compile_to_callable(inputs, machine.target)


def bind(function: Any, *arrays: Array) -> Callable[[], object]:
    return partial(function, *map(hl.Buffer, arrays))


def _fix_shape(buffer: Any, shape: Sequence[int]) -> None:
    stride = 1
    for dimension, extent in enumerate(reversed(shape)):
        buffer.dim(dimension).set_bounds(0, extent).set_stride(stride)
        stride *= extent
    buffer.set_host_alignment(64)


def _sides(problem: Problem, machine: Machine, options: dict[str, Any]) -> list[Side]:
    return [
        problem.side(f"Halide ({name})", partial(bind, compile_for(problem, machine, define)))
        for name, define in options.items()
    ]


def define_row_sum(machine: Machine, a: Func, vectors: int = 4) -> Func:
    i, rows, lane = hl.Var("i"), hl.Var("rows"), hl.Var("lane")
    width = vectors * machine.lanes
    step, across = hl.RDom([(0, a.width() // width)]), hl.RDom([(0, width)])
    partial_sums, total, out = hl.Func("partial_sums"), hl.Func("total"), hl.Func("out")
    partial_sums[lane, i] = 0.0
    partial_sums[lane, i] += a[step.x * width + lane, i]
    total[i] = 0.0
    total[i] += partial_sums[across.x, i]
    out[i] = total[i]

    out.split(i, rows, i, 128)
    machine.parallel(out, rows)
    total.compute_at(out, i).update().atomic().vectorize(across.x)
    partial_sums.compute_at(out, i).vectorize(lane)
    partial_sums.update().reorder(lane, step.x).vectorize(lane)
    return out


def row_sum(problem: Problem, setting: Setting) -> list[Side]:
    options = {f"{n} vectors": partial(define_row_sum, vectors=n) for n in (2, 4, 8)}
    return _sides(problem, Machine(setting), options)


def define_gemm(machine: Machine, a: Func, b: Func) -> Func:
    """The schedule of `schedules.gemm`, for comparing compile times."""
    i, j, ii, ji, k = (hl.Var(name) for name in ("i", "j", "ii", "ji", "k"))
    r = hl.RDom([(0, a.width())])
    panel, tile, out = hl.Func("panel"), hl.Func("tile"), hl.Func("out")
    panel[j, k] = b[j, k]
    tile[j, i] = 0.0
    tile[j, i] += a[r.x, i] * panel[j, r.x]
    out[j, i] = tile[j, i]

    lanes = machine.lanes
    out.tile(j, i, ji, ii, machine.registers // 8 * lanes, 6).reorder(ji, ii, i, j)
    out.vectorize(ji, lanes).unroll(ji).unroll(ii).parallel(j)
    panel.compute_at(out, j).vectorize(j, lanes).unroll(j)
    tile.compute_at(out, i).vectorize(j, lanes).unroll(j).unroll(i)
    tile.update().reorder(j, i, r.x).vectorize(j, lanes).unroll(j).unroll(i).unroll(r.x, 2)
    return out


def _define_blur(machine: Machine, a: Func, plan: str, rows: int) -> Func:
    x, y, xi, yi, strip = (hl.Var(name) for name in ("x", "y", "xi", "yi", "strip"))
    across, out = hl.Func("across"), hl.Func("out")
    across[x, y] = (a[x, y] + a[x + 1, y] + a[x + 2, y]) / 3
    out[x, y] = (across[x, y] + across[x, y + 1] + across[x, y + 2]) / 3

    lanes = 2 * machine.lanes
    out.split(y, strip, y, 64)
    machine.parallel(out, strip)
    out.tile(x, y, xi, yi, lanes, rows).vectorize(xi).unroll(yi)
    if plan == "sliding":  # Sums of the rows above wait in a line buffer.
        across.store_at(out, strip).compute_at(out, x).vectorize(x, lanes)
    elif plan == "lines":  # The same, a whole line at a time.
        across.store_at(out, strip).compute_at(out, y).vectorize(x, lanes)
    else:  # They are computed again, in registers.
        across.compute_at(out, x).vectorize(x).unroll(y)
    return out


def blur(problem: Problem, setting: Setting) -> list[Side]:
    plans = [("sliding", 1), ("sliding", 2), ("lines", 1), *(("tiles", n) for n in (1, 2, 4, 8))]
    options = {f"{plan}, {n}": partial(_define_blur, plan=plan, rows=n) for plan, n in plans}
    return _sides(problem, Machine(setting), options)


def _define_conv(machine: Machine, image: Func, weights: Func, pixels: int, vectors: int) -> Func:
    c, x, y, ci, xi, strip = (hl.Var(name) for name in ("c", "x", "y", "ci", "xi", "strip"))
    r = hl.RDom([(0, image.dim(0).extent()), (0, 3), (0, 3)])
    padded, tile, out = hl.Func("padded"), hl.Func("tile"), hl.Func("out")
    width, height = image.dim(1).extent(), image.dim(2).extent()
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    pixel = image[c, hl.clamp(x, 0, width - 1), hl.clamp(y, 0, height - 1)]
    padded[c, x, y] = hl.select(inside, pixel, 0.0)
    tile[c, x, y] = 0.0
    tile[c, x, y] += padded[r.x, x + r.y - 1, y + r.z - 1] * weights[c, r.x, r.y, r.z]
    out[c, x, y] = tile[c, x, y]

    lanes = machine.lanes
    out.split(y, strip, y, 14).tile(c, x, ci, xi, vectors * lanes, pixels)
    out.reorder(ci, xi, x, y, c, strip).vectorize(ci, lanes).unroll(ci).unroll(xi)
    machine.parallel(out, strip)
    padded.compute_at(out, strip).vectorize(c, lanes).unroll(c)
    tile.compute_at(out, x).vectorize(c, lanes).unroll(c).unroll(x)
    tile.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, lanes).unroll(c).unroll(x)
    tile.update().unroll(r.x, 2)
    return out


def conv(problem: Problem, setting: Setting) -> list[Side]:
    machine = Machine(setting)
    tiles = [(4, 4), (7, 4), (7, 2), (8, 2), (14, 2)]
    if machine.registers < 32:
        tiles = [(4, 2), (6, 2), (7, 2), (2, 4), (14, 1)]
    options = {f"{n}x{v} tile": partial(_define_conv, pixels=n, vectors=v) for n, v in tiles}
    return _sides(problem, machine, options)
