"""loops-split-extremes: takes the care for NaN and for signed zeros off a loop's critical path."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import affine, arith, memref, scf, vector
from xdsl.dialects.builtin import IntegerAttr, IntegerType, ModuleOp, VectorType, f32, f64, i1
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects import vec
from tenfold.dialects.conventions import LoopKind, loop_kind, target_string
from tenfold.passes.loops.extents import NestReader
from tenfold.passes.loops.structure import (
    Loop,
    Value,
    accessed,
    as_loop,
    buffer_users,
    functions,
    is_defined_in,
    root_buffer,
    walk,
)
from tenfold.target.cpu import parse_target

_EXTREMES = (arith.MaximumfOp, arith.MinimumfOp)

_FEWEST_TRIPS = 8
"""In a shorter loop, such as a pooling window's, the work after it costs more than it saves."""


@dataclass(frozen=True)
class SplitExtremesPass(ModulePass):
    """On x86, speeds up a loop that folds floats into one place with `maximumf` or `minimumf`.

    x86's own instruction drops a NaN term and does not order the zeros, and making up for that in
    every step is a long chain. So the loop uses it as it is, and carries the greatest of the
    terms' bits as a signed and as an unsigned integer. At its end, those two show whether any term
    was NaN, and whether all or any were negative.
    """

    name = "loops-split-extremes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        widths = parse_target(target_string(op)).isa.integer_maximum_bits
        elements = [element for element in (f32, f64) if element.bitwidth in widths]
        for function in functions(op):
            parents = (each.parent_op() for each in walk(function) if _is_extreme(each, elements))
            for loop in dict.fromkeys(filter(None, map(as_loop, parents))):
                is_long = (NestReader().trips(loop) or _FEWEST_TRIPS) >= _FEWEST_TRIPS
                if is_long and not loop.results and loop_kind(loop) is LoopKind.SERIAL:
                    _split(loop, _folds(loop, elements))


class _Fold(NamedTuple):
    """`store(extreme(load, term))`, at a place that the loop does not move."""

    load: Operation
    extreme: Operation
    store: Operation


def _is_extreme(op: Operation, elements: Sequence[Attribute]) -> bool:
    return type(op) in _EXTREMES and _element(op.results[0]) in elements


def _folds(loop: Loop, elements: Sequence[Attribute]) -> list[_Fold]:
    """Those into buffers that the loop uses for nothing else."""
    by_buffer: dict[Value, list[_Fold]] = {}
    for fold in _candidates(loop, elements):
        by_buffer.setdefault(root_buffer(accessed(fold.store)[0]), []).append(fold)
    found: list[_Fold] = []
    for buffer, folds in by_buffer.items():
        users = {user for user in buffer_users(buffer) if loop.is_ancestor(user)}
        in_turn = [op for fold in folds for op in (fold.load, fold.store)]
        is_alone = len(users) == len(in_turn) and len({type(f.extreme) for f in folds}) == 1
        if is_alone and [op for op in loop.body.block.ops if op in users] == in_turn:
            found += folds
    return found


def _candidates(loop: Loop, elements: Sequence[Attribute]) -> Iterator[_Fold]:
    for op in loop.body.block.ops:
        if not _is_extreme(op, elements):
            continue
        load, store = op.operands[0].owner, op.results[0].get_user_of_unique_use()
        if (
            isinstance(load, memref.LoadOp | vector.LoadOp)
            and isinstance(store, memref.StoreOp | vector.StoreOp)
            and op.operands[0].has_one_use()
            and accessed(load) == accessed(store)
            and not any(is_defined_in(value, loop) for value in load.operands)
        ):
            yield _Fold(load, op, store)


def _element(value: Value) -> Any:
    return value.type.element_type if isinstance(value.type, VectorType) else value.type


class _Code:
    """Collects ops on scalars or on vectors, whichever `model` is."""

    def __init__(self, model: Value, ops: list[Operation]) -> None:
        self._ops, self._floats, self.width = ops, model.type, _element(model).bitwidth
        self._shape = model.type.get_shape() if isinstance(model.type, VectorType) else None

    def _shaped(self, element: Any) -> Any:
        return element if self._shape is None else VectorType(element, self._shape)

    def add(self, op: Operation) -> Value:
        self._ops.append(op)
        return op.results[0]

    def number(self, value: int) -> Value:
        element = IntegerType(self.width)
        scalar = self.add(arith.ConstantOp(IntegerAttr(value, element)))
        return (
            self.add(vector.BroadcastOp(scalar, self._shaped(element))) if self._shape else scalar
        )

    def bits(self, value: Value) -> Value:
        return self.add(arith.BitcastOp(value, self._shaped(IntegerType(self.width))))

    def floats(self, bits: Value) -> Value:
        return self.add(arith.BitcastOp(bits, self._floats))

    def compare(self, predicate: str, a: Value, b: Value) -> Value:
        return self.add((vec.CmpfOp if self._shape else arith.CmpfOp)(a, b, predicate))

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.add((vec.SelectOp if self._shape else arith.SelectOp)(condition, a, b))

    def mask(self, condition: Value) -> Value:
        kind = vec.ExtSIOp if self._shape else arith.ExtSIOp
        return self.add(kind(condition, self._shaped(IntegerType(self.width))))


def _split(loop: Loop, folds: Sequence[_Fold]) -> None:
    if not folds:
        return
    block = loop.body.block
    flags = [arith.ConstantOp(IntegerAttr(value, i1)) for value in (0, 1)]
    before: list[Operation] = [*flags]
    starts: list[Value] = [flags[0].result]  # Whether it ran. If not, its place may not exist.
    steps: list[Value] = [flags[1].result]
    block.insert_arg(i1, len(block.args))
    for fold in folds:
        code = _Code(fold.load.results[0], before)
        own = [code.number(-1 << code.width - 1), code.number(0)]
        starts += own
        steps += _step(fold, *(block.insert_arg(start.type, len(block.args)) for start in own))
    assert block.last_op is not None
    block.last_op.operands = steps
    carrying = _carrying(loop, starts)
    ran, *carried = carrying.results
    after: list[Operation] = []
    for fold, signed, unsigned in zip(folds, carried[::2], carried[1::2], strict=True):
        after += _finish(fold, signed, unsigned)
    finish = scf.IfOp(ran, [], Region(Block([*after, scf.YieldOp()])))
    Rewriter.insert_op([*before, carrying, finish], InsertPoint.before(loop))
    Rewriter.erase_op(loop)


def _step(fold: _Fold, signed: Value, unsigned: Value) -> list[Value]:
    """Replaces the extreme by the plain one, and gives the next values to carry."""
    best, term = fold.extreme.operands
    ops: list[Operation] = []
    code, greatest = _Code(best, ops), isinstance(fold.extreme, arith.MaximumfOp)
    bits = code.bits(term)
    carried = [code.add(arith.MaxSIOp(signed, bits)), code.add(arith.MaxUIOp(unsigned, bits))]
    code.select(code.compare("ogt" if greatest else "olt", term, best), term, best)
    Rewriter.replace_op(fold.extreme, ops)
    return carried


def _finish(fold: _Fold, signed: Value, unsigned: Value) -> list[Operation]:
    """A maximum is negative only if every term is, as `signed` then is. A minimum is negative if
    any term is, as `unsigned` then is. A NaN of either sign is the greatest for one of the two."""
    ops: list[Operation] = []
    code = _Code(fold.load.results[0], ops)
    bits, sign = code.bits(code.add(fold.load.clone())), -1 << code.width - 1
    if isinstance(fold.extreme, arith.MaximumfOp):
        bits = code.add(arith.AndIOp(bits, code.add(arith.OrIOp(signed, code.number(~sign)))))
    else:
        bits = code.add(arith.OrIOp(bits, code.add(arith.AndIOp(unsigned, code.number(sign)))))
    nans = code.mask(code.compare("uno", code.floats(signed), code.floats(unsigned)))
    result = code.floats(code.add(arith.OrIOp(bits, nans)))
    return [*ops, fold.store.clone({fold.store.operands[0]: result})]


def _carrying(loop: Loop, starts: Sequence[Value]) -> Loop:
    """The loop, with values to carry. It takes the body."""
    body, types = loop.detach_region(loop.body), [start.type for start in starts]
    if isinstance(loop, scf.ForOp):
        new = scf.ForOp(loop.lb, loop.ub, loop.step, starts, body)
    else:
        new = affine.ForOp.build(
            operands=[loop.lowerBoundOperands, loop.upperBoundOperands, starts],
            result_types=[types],
            properties={k: v for k, v in loop.properties.items() if k != "operandSegmentSizes"},
            regions=[body],
        )
    new.attributes, new.location = loop.attributes, loop.location
    return new
