"""loops-split-extremes: moves the handling of NaN and signed zeros out of a loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import affine, arith, func, memref, scf, vector
from xdsl.dialects.builtin import IntegerType, f32, f64, i1
from xdsl.ir import Attribute, Operation, Region
from xdsl.rewriter import Rewriter

from tenfold.dialects.conventions import LoopKind, loop_kind
from tenfold.language.arithmetic import InsertBefore, Value, element_of, shaped_like
from tenfold.passes.loops.extents import NestReader
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import (
    Loop,
    accessed,
    as_loop,
    buffer_users,
    is_defined_in,
    root_buffer,
    walk,
)
from tenfold.target.cpu import Target

_EXTREMES = (arith.MaximumfOp, arith.MinimumfOp)

_FEWEST_TRIPS = 8
"""In a shorter loop, such as a pooling window's, the work after it costs more than it saves."""


@dataclass(frozen=True)
class SplitExtremesPass(FunctionPass):
    """On x86, speeds up a loop that folds floats into one place with `maximumf` or `minimumf`.

    x86's own instruction drops a NaN term and does not order the zeros, and making up for that in
    every step is a long chain. So the loop uses it as it is, and carries the greatest of the
    terms' bits as a signed and as an unsigned integer. At its end, those two show whether any term
    was NaN, and whether all or any were negative.
    """

    name = "loops-split-extremes"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        widths = target.isa.integer_maximum_bits
        elements = [element for element in (f32, f64) if element.bitwidth in widths]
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
    return type(op) in _EXTREMES and element_of(op.results[0]) in elements


def _folds(loop: Loop, elements: Sequence[Attribute]) -> list[_Fold]:
    """The folds of a loop into buffers that it uses for nothing else."""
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


def _split(loop: Loop, folds: Sequence[_Fold]) -> None:
    if not folds:
        return
    b, block = InsertBefore(loop), loop.body.block
    starts = [b.number(0, i1)]  # Whether the loop ran. If not, the places may not exist.
    steps = [b.number(1, i1)]
    block.insert_arg(i1, len(block.args))
    for fold in folds:
        best = fold.load.results[0]
        bits = IntegerType(element_of(best).bitwidth)
        own = [b.number(start, shaped_like(best, bits)) for start in (-1 << bits.bitwidth - 1, 0)]
        starts += own
        steps += _step(fold, *(block.insert_arg(start.type, len(block.args)) for start in own))
    assert block.last_op is not None
    block.last_op.operands = steps
    ran, *carried = b.add(_carrying(loop, starts)).results
    with b.block() as after:
        for fold, signed, unsigned in zip(folds, carried[::2], carried[1::2], strict=True):
            _finish(b, fold, signed, unsigned)
        b.add(scf.YieldOp())
    b.add(scf.IfOp(ran, [], Region(after)))
    Rewriter.erase_op(loop)


def _step(fold: _Fold, signed: Value, unsigned: Value) -> list[Value]:
    """Replaces the extreme by the plain one, and gives the next values to carry."""
    b, (best, term) = InsertBefore(fold.extreme), fold.extreme.operands
    bits = b.view(term, element_of(signed))
    carried = [b.at_least(signed, bits), b.apply(arith.MaxUIOp, unsigned, bits)]
    plain = b.at_least if isinstance(fold.extreme, arith.MaximumfOp) else b.at_most
    Rewriter.replace_op(fold.extreme, [], [plain(term, best)])
    return carried


def _finish(b: InsertBefore, fold: _Fold, signed: Value, unsigned: Value) -> None:
    """Corrects the stored result's sign, and makes it NaN if any term was.

    A maximum is negative only if every term is, as `signed` then is. A minimum is negative if any
    term is, as `unsigned` then is. A NaN of either sign is the greatest for one of the two.
    """
    floats, integers = element_of(fold.load.results[0]), element_of(signed)
    bits, sign = b.view(b.add(fold.load.clone()).results[0], integers), -1 << integers.bitwidth - 1
    if isinstance(fold.extreme, arith.MaximumfOp):
        bits = b.and_(bits, b.or_(signed, ~sign))
    else:
        bits = b.or_(bits, b.and_(unsigned, sign))
    nans = b.resize(b.compare("uno", b.view(signed, floats), b.view(unsigned, floats)), integers)
    b.add(fold.store.clone({fold.store.operands[0]: b.view(b.or_(bits, nans), floats)}))


def _carrying(loop: Loop, starts: Sequence[Value]) -> Loop:
    """A new loop that takes the body of `loop`, and carries values that begin as `starts`."""
    body, types = loop.detach_region(loop.body), [start.type for start in starts]
    if isinstance(loop, scf.ForOp):
        new = scf.ForOp(loop.lb, loop.ub, loop.step, starts, body)
    else:
        operands = loop.lowerBoundOperands, loop.upperBoundOperands, starts
        maps = loop.lowerBoundMap, loop.upperBoundMap
        new = affine.ForOp.from_region(*operands, types, *maps, body, loop.step)
    new.attributes, new.location = loop.attributes, loop.location
    return new
