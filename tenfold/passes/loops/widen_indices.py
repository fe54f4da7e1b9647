"""loops-widen-indices: on a 32-bit target, computes in 64 bits the indices that need it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from xdsl.dialects import affine, arith, func, memref, scf, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    i32,
    i64,
)
from xdsl.ir import Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineMap

from tenfold.analysis.index import Facts, IndexExpr, product
from tenfold.analysis.index.integer_ranges import IntegerRanges, Limits, limits_of_bits
from tenfold.analysis.index.reader import (
    IndexReader,
    evaluate_map,
    is_index_arithmetic,
    map_results,
)
from tenfold.dialects import vec
from tenfold.language.arithmetic import INDEX, InsertBefore, Value, element_of, shaped_like
from tenfold.passes.loops.extents import with_facts
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import remove_dead_ops
from tenfold.target.cpu import Target

_LOWEST, _HIGHEST = limits_of_bits(32)

_WRAPPING = (arith.AddiOp, arith.SubiOp, arith.MuliOp, vector.BroadcastOp, vector.ShuffleOp)
"""The low bits of their results depend only on the low bits of their operands."""
_CASTS = (arith.IndexCastOp, vec.IndexCastOp)
_SUMS = {AffineBinaryOpKind.Add: arith.AddiOp, AffineBinaryOpKind.Mul: arith.MuliOp}
_QUOTIENTS = {
    AffineBinaryOpKind.CeilDiv: arith.CeilDivSIOp,
    AffineBinaryOpKind.FloorDiv: arith.FloorDivSIOp,
}


@dataclass(frozen=True)
class WidenIndicesPass(FunctionPass):
    """Gives index arithmetic the same results on a 32-bit target as on a 64-bit one.

    An `index` there has 32 bits. Sums and products may wrap on the way to an address, but a
    division, an extreme, a comparison or a loop bound needs the whole value. Where that is not
    proved to fit, the step is written on `i64`. Other targets are left as they are.
    """

    name = "loops-widen-indices"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        if target.index_bits < 64:
            _Widener().run(function)


def _is_index(value: Value) -> bool:
    return element_of(value) == INDEX


class _Widener:
    """First finds what may not fit, in the function as it stands, and then rewrites its users."""

    def __init__(self) -> None:
        self._reader = IndexReader()
        self._limits: dict[Value, Limits] = {}
        self._ranges = IntegerRanges(self._limits.get)
        self._large: set[Value] = set()
        self._wide: dict[Value, Value] = {}
        self._b: InsertBefore

    def run(self, function: func.FuncOp) -> None:
        block = function.body.block
        ops: dict[Operation, bool] = {}  # Whether each needs 64 bits.
        for op, facts in with_facts(block, self._reader, self._array_sizes(function)):
            for argument in (a for r in op.regions for b in r.blocks for a in b.args):
                self._measure(argument, facts)
            ops[op] = self._needs_64_bits(op, facts)
            for result in op.results:
                self._measure(result, facts)
        if not any(ops.values()):
            return
        for op in ops:  # All wide forms are written before any use changes.
            if ops[op] or not self._large.isdisjoint(op.results):
                self._b = InsertBefore(op)
                self._widen(op)
        for op in ops:
            if ops[op] and op.results and op.results[0] in self._wide:
                result, new = op.results[0], self._wide[op.results[0]]
                narrow = InsertBefore(op).resize(new, INDEX) if _is_index(result) else new
                result.replace_all_uses_with(narrow)
        remove_dead_ops(block)

    def _array_sizes(self, function: func.FuncOp) -> Facts:
        """An array fits the address space, so the product of its dimensions fits an index."""
        shapes: dict[Value, dict[int, IndexExpr]] = {}
        for op in function.body.block.ops:
            if isinstance(op, memref.DimOp):
                axis = self._reader.read(op.index).constant
                shapes.setdefault(op.source, {})[axis] = self._reader.read(op.result)
        facts = Facts()
        for buffer, sizes in shapes.items():
            static = (size for size in buffer.type.get_shape() if size != DYNAMIC_INDEX)
            facts = facts.assuming(*sizes.values(), *(_HIGHEST - s for s in sizes.values()))
            facts = facts.assuming(_HIGHEST - product([*static, *sizes.values()]))
        return facts

    # What fits.

    def _measure(self, value: Value, facts: Facts) -> None:
        if not _is_index(value):
            return
        op = value.owner
        if not isinstance(op, Operation) or not _is_arithmetic(op):
            self._limits[value] = (_LOWEST, _HIGHEST)
        elif is_index_arithmetic(op) and (found := self._fitting(self._reader.read(value), facts)):
            self._limits[value] = found
        low, high = self._ranges.of(value)
        if low < _LOWEST or high > _HIGHEST:
            self._large.add(value)

    def _fitting(self, expr: IndexExpr, facts: Facts) -> Limits | None:
        """The limits of `expr`, if they lie within 32 bits."""
        low, high = facts.bounds(expr)
        if low < _LOWEST or high > _HIGHEST:
            for var in expr.variables:
                least, most = self._ranges.of(self._reader.values[var])
                facts = facts.assuming(var.expr - least, most - var.expr)
            low, high = facts.bounds(expr)
            if not (facts.proves(expr - _LOWEST) and facts.proves(_HIGHEST - expr)):
                return None
        return int(max(low, _LOWEST)), int(min(high, _HIGHEST))

    def _needs_64_bits(self, op: Operation, facts: Facts) -> bool:
        if isinstance(op, affine.ApplyOp):
            return self._map_is_large(op.map.data, op.operands, facts, False)
        if isinstance(op, affine.ForOp):
            return any(self._map_is_large(*bound, facts, True) for bound in _bounds(op))
        if isinstance(op, arith.ConstantOp) and _is_index(op.result):
            low, high = self._ranges.of(op.result)
            return low < _LOWEST or high > _HIGHEST
        uses_all_bits = isinstance(op, scf.ForOp | memref.AllocOp) or (
            _is_arithmetic(op) and not isinstance(op, _WRAPPING)
        )
        return uses_all_bits and not self._large.isdisjoint(op.operands)

    def _map_is_large(
        self, map_: AffineMap, operands: Sequence[Value], facts: Facts, is_bound: bool
    ) -> bool:
        """Whether a constant, a dividend or, for a bound, a result may not fit."""
        pending, whole = list(map_.results), list(map_.results if is_bound else ())
        for expr in pending:
            if isinstance(expr, AffineConstantExpr) and not _LOWEST <= expr.value <= _HIGHEST:
                return True
            if isinstance(expr, AffineBinaryOpExpr):
                pending += (expr.lhs, expr.rhs)
                whole += [expr.lhs] * (expr.kind not in _SUMS)
        parts = AffineMap(map_.num_dims, map_.num_symbols, tuple(whole))
        exprs = map_results(parts, [self._reader.read(operand) for operand in operands])
        return any(self._fitting(expr, facts) is None for expr in exprs)

    # The same on i64.

    def _widen(self, op: Operation) -> None:
        if isinstance(op, affine.ForOp):
            self._widen_bounds(op)
        elif isinstance(op, scf.ForOp | memref.AllocOp):
            for position, operand in enumerate(op.operands[:2] if op.regions else op.operands):
                op.operands[position] = self._clamped(self._whole(operand))
        elif isinstance(op, affine.ApplyOp):
            (self._wide[op.result],) = self._evaluate(op.map.data, op.operands)
        elif isinstance(op, arith.ConstantOp):
            value: Any = op.value
            if isinstance(value, IntegerAttr):
                self._wide[op.result] = self._b.number(value.value.data, i64)
            else:
                type_ = shaped_like(op.result, i64)
                lanes = DenseIntOrFPElementsAttr.from_list(type_, value.get_values())
                self._wide[op.result] = self._b.constant(lanes)
        elif isinstance(op, _CASTS):
            source, result = self._whole(op.operands[0]), op.results[0]
            if _is_index(result) or element_of(result) == i64:
                self._wide[result] = source
        else:
            types = [shaped_like(r, i64) if _is_index(r) else r.type for r in op.results]
            operands = [self._whole(operand) for operand in op.operands]
            new = type(op).create(operands=operands, result_types=types, properties=op.properties)
            self._wide[op.results[0]] = self._b.add(new).results[0]

    def _widen_bounds(self, loop: affine.ForOp) -> None:
        (lower, upper), inits = _bounds(loop), list(loop.inits)
        start = self._clamped(reduce(self._b.at_least, self._evaluate(*lower)))
        stop = self._clamped(reduce(self._b.at_most, self._evaluate(*upper)))
        loop.operands = [start, stop, *inits]
        loop.lowerBoundMap = loop.upperBoundMap = AffineMapAttr(AffineMap.identity(1))
        loop.properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, [1, 1, len(inits)])

    def _evaluate(self, map_: AffineMap, operands: Sequence[Value]) -> list[Value]:
        def combine(kind: AffineBinaryOpKind, lhs: Value, rhs: Value) -> Value:
            if kind is AffineBinaryOpKind.Mod:
                return self._b.floormod(lhs, rhs)
            return self._b.apply((_SUMS | _QUOTIENTS)[kind], lhs, rhs)

        wide = [self._whole(operand) for operand in operands]
        return evaluate_map(map_, wide, lambda number: self._b.number(number, i64), combine)

    def _whole(self, value: Value) -> Value:
        if not _is_index(value):
            return value
        return self._wide[value] if value in self._wide else self._b.resize(value, i64)

    def _clamped(self, wide: Value) -> Value:
        """The nearest 32-bit index. No loop counts past it, and no allocation can reach it."""
        return self._b.resize(self._b.clamp(wide, _LOWEST, _HIGHEST), INDEX)


def _is_arithmetic(op: Operation) -> bool:
    lanewise = op.name.startswith("arith.") or op.name in vec.UPSTREAM_NAMES
    others = (affine.ApplyOp, vector.BroadcastOp, vector.ShuffleOp, vector.ReductionOp)
    is_access = isinstance(op, vec.GatherOp | vec.ScatterOp)
    return len(op.results) == 1 and not is_access and (lanewise or isinstance(op, others))


def _bounds(loop: affine.ForOp) -> list[tuple[AffineMap, Sequence[Value]]]:
    return [
        (loop.lowerBoundMap.data, loop.lowerBoundOperands),
        (loop.upperBoundMap.data, loop.upperBoundOperands),
    ]
