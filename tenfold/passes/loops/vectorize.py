"""loops-vectorize: turns the loops marked `vectorize` into vector ops."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from xdsl.dialects import affine, arith, cf, func, memref, scf
from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, IndexType, IntegerType
from xdsl.ir import Attribute, Operation

from tenfold.analysis.index import IndexExpr, Product, Var, as_index, maximum, product
from tenfold.dialects import native
from tenfold.dialects.conventions import LoopKind
from tenfold.dialects.te.compute import LANE_OPS
from tenfold.language.arithmetic import INDEX, is_vector
from tenfold.passes.loops.extents import possible_extents
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.rebuilder import Arm, Body, Iterations
from tenfold.passes.loops.structure import (
    ALLOCATIONS,
    Loop,
    as_loop,
    counter,
    element_bytes,
    enclosing_loops,
    is_defined_in,
    is_marked,
    is_row_major,
    walk,
)
from tenfold.passes.loops.symbolic_values import Buffer, Condition, Symbolic
from tenfold.passes.loops.unroll import Unroller
from tenfold.passes.loops.vector_memory import MemoryWriter, has_cheap_masks
from tenfold.target.cpu import Target

_WIDEST_STEP = 128
"""LLVM slows down sharply on longer vectors, so a longer loop is cut into strips."""

_STRIP_REGISTERS = 4

_STRUCTURAL = (
    *(affine.ApplyOp, affine.YieldOp, scf.IfOp, scf.YieldOp, cf.AssertOp, native.PrefetchOp),
    *(memref.DeallocOp, memref.GetGlobalOp, memref.DimOp),
)


@dataclass(frozen=True)
class VectorizePass(FunctionPass):
    """Runs the iterations of each loop marked `vectorize` in the lanes of vectors.

    What is the same in all lanes stays scalar. Branches that differ between lanes become masks,
    inner loops stay loops, and a buffer allocated in the loop gets a copy for each lane. A tail of
    run-time extent is one masked step where masks are cheap, and a scalar loop elsewhere. A loop
    marked `unroll` is unrolled here if its counter decides an extent, a guard or a division.

    A loop runs serially if it carries values, or holds something with no vector form: a call, a
    `scf.while`, vector ops, a parallel loop or another vector loop.
    """

    name = "loops-vectorize"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        _Vectorizer(function, target).run()


class _Plan(NamedTuple):
    register_lanes: int
    """How many of the loop's widest elements fill a register."""
    has_cheap_masks: bool


def _is_scalar(type_: Attribute) -> bool:
    return isinstance(type_, IntegerType | IndexType | AnyFloat)


def _can_run_in_lanes(op: Operation, loop: Loop) -> bool:
    if isinstance(op, memref.LoadOp | memref.StoreOp):
        buffer: Any = op.memref.type
        return is_row_major(buffer) and _is_scalar(buffer.element_type)
    if isinstance(op, (*ALLOCATIONS, memref.ReinterpretCastOp)):
        sizes = [value for value in op.operands if isinstance(value.type, IndexType)]
        is_uniform = not any(is_defined_in(size, loop) for size in sizes)
        return is_uniform and is_row_major(op.results[0].type)
    if op.name.startswith(LANE_OPS) or op.regions:
        if not all(map(_is_scalar, (*op.operand_types, *op.result_types))):
            return False
        if as_loop(op):
            return not is_marked(op, LoopKind.VECTORIZE, LoopKind.PARALLEL)
    return op.name.startswith(LANE_OPS) or isinstance(op, _STRUCTURAL)


def _plan(loop: Loop, target: Target) -> _Plan | None:
    body = walk(loop)[1:]
    if loop.results or not all(_can_run_in_lanes(op, loop) for op in body):
        return None
    stored = {op.value.type for op in body if isinstance(op, memref.StoreOp)}
    stored |= {op.res.type for op in body if isinstance(op, memref.LoadOp)}
    widest = max(map(element_bytes, stored), default=4)
    return _Plan(
        max(1, target.vector_bits // 8 // widest),
        all(has_cheap_masks(target, element) for element in stored),
    )


class _Vectorizer(MemoryWriter, Unroller):
    def __init__(self, function: func.FuncOp, target: Target) -> None:
        super().__init__(function, target)
        self._plan = cache(partial(_plan, target=target))
        self._shapes_lanes: dict[Loop, bool] = {}

    def concerns(self, op: Operation) -> bool:
        return is_marked(op, LoopKind.VECTORIZE)

    def unrolls(self, whole: Iterations) -> bool:
        loop = whole.loop
        if not super().unrolls(whole):
            return False
        if loop not in self._shapes_lanes:
            body = walk(loop)[1:]
            var = self.reader.variable(counter(loop))
            self._shapes_lanes[loop] = any(self._is_shaped_by(var, op) for op in body) and any(
                map(self.concerns, [*body, *enclosing_loops(loop)])
            )
        return self._shapes_lanes[loop]

    def _is_shaped_by(self, var: Var, op: Operation) -> bool:
        """Whether `op` may have a better vector form once `var` is a constant."""
        if not op.regions and not isinstance(op, arith.CmpiOp | memref.LoadOp | memref.StoreOp):
            return False
        indices = [self.reader.read(v) for v in op.operands if type(v.type) is IndexType]
        is_access = isinstance(op, memref.LoadOp | memref.StoreOp)
        return any(
            var in atom.variables and not (is_access and isinstance(atom, Var | Product))
            for index in indices
            for atom, _ in index.terms
        )

    # From a loop to steps.

    def rebuild_loop(self, whole: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        loop = whole.loop
        if self.varies(whole.start) or self.varies(whole.stop):
            return self._write_ragged_loop(whole, carried)
        if not self.concerns(loop):
            outer = self.thread_depth
            if is_marked(loop, LoopKind.PARALLEL):
                self.thread_depth = len(self.scopes)
            carried = super().rebuild_loop(whole, carried)
            self.thread_depth = outer
            return carried
        if (plan := self._plan(loop)) is None:
            return self.write_loop(whole, carried, LoopKind.SERIAL)
        start, extent = self.facts.simplify(whole.start), self.extent(whole)
        possible = possible_extents(extent, self.facts)
        limit = None if possible is None else max(possible, default=0)
        if limit is None or limit > _WIDEST_STEP:
            width = min(plan.register_lanes * _STRIP_REGISTERS, _WIDEST_STEP)
            if extent.value is None and not plan.has_cheap_masks:
                width = plan.register_lanes  # The scalar tail should be short.
            extent = self.facts.simplify(maximum(extent, 0))
            strips = replace(whole, start=as_index(0), stop=extent // width)
            self.write_loop(strips, [], LoopKind.SERIAL, self._strip(whole, start, width))
            start, extent, limit = start + strips.stop * width, extent % width, width - 1
        self._write_short_loop(replace(whole, start=start, stop=start + extent), limit, plan)
        return []

    def _strip(self, span: Iterations, start: IndexExpr, width: int) -> Body:
        def body(number: IndexExpr, _: list[Symbolic]) -> list[Symbolic]:
            self._write_step(span, start + number * width, width)
            return []

        return body

    def _write_short_loop(self, span: Iterations, limit: int, plan: _Plan) -> None:
        extent = self.facts.simplify(span.stop - span.start)
        if extent.value is not None and extent.value > 1:
            self._write_step(span, span.start, extent.value)
        elif extent.value is None and plan.has_cheap_masks and limit > 1:
            unit = min(plan.register_lanes, 1 << (limit - 1).bit_length())
            with self.guard([extent - 1]):
                self._write_step(span, span.start, -(-limit // unit) * unit, extent)
        else:
            self.write_loop(span, [], LoopKind.SERIAL)

    def _write_step(
        self, span: Iterations, first: IndexExpr, lanes: int, active: IndexExpr | None = None
    ) -> None:
        """Run `lanes` iterations at once, or just the first `active` of them, at least one."""
        with self.step(lanes) as lane, ExitStack() as masks:
            if active is not None:
                mask = self.widen(Condition((active - lane - 1,)))
                masks.enter_context(self.masked(mask, is_reached=True))
            self.iterate(span, first + lane, [])

    # Inside a step.

    def _write_ragged_loop(self, span: Iterations, carried: list[Symbolic]) -> list[Symbolic]:
        """A loop whose bounds differ between lanes runs until the last lane is done."""
        extent = self.facts.simplify(span.stop - span.start)
        if not self.varies(extent):
            base = span.counter_at(span.start)
            counted = replace(span, start=as_index(0), stop=extent, base=base)
            return self.write_loop(counted, carried, LoopKind.SERIAL)
        extents = self.widen(extent)
        if self.mask is not None:
            extents = self.select(self.mask.value, extents, self.splat(0, INDEX, self.lanes))
        longest = self.track(self.reduce("maxsi", extents))
        assert isinstance(longest, IndexExpr)

        def body(number: IndexExpr, values: list[Symbolic]) -> list[Symbolic]:
            is_active = Condition((extent - number - 1,)).given(self.facts)
            iteration = partial(self.iterate, span, span.start + number, values)
            return self.choose(is_active, iteration, values.copy)

        counted = replace(span, start=as_index(0), stop=longest)
        return self.write_loop(counted, carried, LoopKind.SERIAL, body)

    def choose(self, condition: Symbolic, then: Arm, otherwise: Arm) -> list[Symbolic]:
        if not self.varies(condition):
            return super().choose(condition, then, otherwise)
        mask = self.widen(condition)
        with self.masked(mask):
            chosen = [self.widen(item) for item in then()]
        with self.masked(self.invert(mask)):
            others = [self.widen(item) for item in otherwise()]
        return [self.track(self.select(mask, *pair)) for pair in zip(chosen, others, strict=True)]

    def require(self, op: cf.AssertOp, condition: Symbolic) -> None:
        if self.mask is None and not self.varies(condition):
            return super().require(op, condition)
        holds = self.widen(condition)
        if self.mask is not None:
            holds = self.or_(holds, self.invert(self.mask.value))
        self.create(cf.AssertOp, [self.reduce("and", holds)], (), op.properties, op.attributes)

    def copy(self, op: Operation) -> None:
        if not self.lanes:
            super().copy(op)
        elif isinstance(op, memref.LoadOp):
            value = self.load(op)
            value.name_hint = value.name_hint or op.res.name_hint
            self.mapped[op.res] = self.track(value)
        elif isinstance(op, memref.StoreOp):
            self.store(op)
        elif isinstance(op, ALLOCATIONS):
            self._allocate(op)
        elif isinstance(op, memref.ReinterpretCastOp) and self.buffer(op.source).lanes > 1:
            self.mapped[op.result] = replace(self.buffer(op.source), shape=self.stated_shape(op))
        elif isinstance(op, native.PrefetchOp):
            # A hint may be inexact, so the first lane stands for all.
            offset = self.expr(op.offset).substitute({self.lane: as_index(0)})
            if not self.varies(offset):
                self.create(native.PrefetchOp, [self.value(op.buffer), self.index(offset)])
        elif any(map(is_vector, operands := [self.value(operand) for operand in op.operands])):
            self.bind_results(op, self.copy_on_vectors(op, list(map(self.widen, operands))))
        else:
            super().copy(op)

    def _allocate(self, op: memref.AllocOp | memref.AllocaOp) -> None:
        shape, depth = self.stated_shape(op), len(self.scopes) - 1
        size = product(shape) * self.lanes
        static = DYNAMIC_INDEX if size.value is None else size.value
        sizes = [self.index(size)] if size.value is None else []
        new = self.add(type(op).get(op.memref.type.element_type, None, [static], sizes))
        new.attributes, new.location = dict(op.attributes), op.location
        new.memref.name_hint = op.memref.name_hint
        self.mapped[op.memref] = Buffer(new.memref, shape, depth, depth, self.lanes)
