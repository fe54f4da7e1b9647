"""loops-transpose-gathers: reads a block by rows and transposes it in registers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith, func, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Block
from xdsl.rewriter import Rewriter

from tenfold.analysis.index.reader import IndexReader, constant_truth
from tenfold.dialects import vec
from tenfold.language.arithmetic import InsertBefore, Value, element_of, lanes_of, vector_type
from tenfold.passes.loops.function_pass import FunctionPass
from tenfold.passes.loops.structure import (
    READS,
    WRITES,
    accessed,
    is_pure,
    remove_dead_ops,
    root_buffer,
    walk,
)
from tenfold.target.cpu import Target

_SIDES = (32, 16, 8, 4)


@dataclass(frozen=True)
class TransposeGathersPass(FunctionPass):
    """Replaces gathers of neighbouring columns by plain loads of the rows, and shuffles.

    An unrolled loop around a vector loop that reads a transposed operand gives such gathers. A
    square of side n then takes n loads and n log2(n) shuffles in place of n * n scalar loads.
    """

    name = "loops-transpose-gathers"

    def apply_to(self, function: func.FuncOp, target: Target) -> None:
        blocks = {op.parent: None for op in walk(function) if type(op) is vec.GatherOp}
        squares = [s for block in blocks if block for s in _squares(block, IndexReader())]
        for gathers, first in squares:
            _transpose(gathers, first)
        if squares:
            remove_dead_ops(function.body.block)


def _elements(value: Value) -> Sequence[Any] | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, DenseIntOrFPElementsAttr):
        return tuple(op.value.get_values())
    return None


def _squares(
    block: Block, reader: IndexReader
) -> Iterator[tuple[list[vec.GatherOp], vec.GatherOp]]:
    """Yields each run of gathers at consecutive offsets, and the one that is first in the block."""
    groups: dict[Value, dict[Hashable, dict[int, vec.GatherOp]]] = defaultdict(dict)
    order = {op: position for position, op in enumerate(block.ops)}
    for op in order:
        if isinstance(op, vec.GatherOp):
            rows, mask = _elements(op.indices), op.mask.owner
            if rows and isinstance(mask, vector.BroadcastOp) and constant_truth(mask.source):
                offset = reader.read(op.offset)
                columns = groups[root_buffer(op.base)].setdefault((op.base, rows, offset.terms), {})
                columns.setdefault(offset.constant, op)
        elif op.regions or not (is_pure(type(op)) or type(op) in READS):
            # Loads may not move up past a write to their buffer. The terminator ends all groups.
            for buffer in [root_buffer(accessed(op)[0])] if type(op) in WRITES else list(groups):
                for columns in groups.pop(buffer, {}).values():
                    for run in _runs(columns):
                        yield run, min(run, key=order.__getitem__)


def _runs(columns: dict[int, vec.GatherOp]) -> Iterator[list[vec.GatherOp]]:
    for start in sorted(columns):
        for side in _SIDES:
            offsets = range(start, start + side)
            if all(at in columns for at in offsets) and 2 * lanes_of(columns[start].result) > side:
                yield [columns.pop(at) for at in offsets]
                break


def _transpose(gathers: Sequence[vec.GatherOp], first: vec.GatherOp) -> None:
    b, side = InsertBefore(first), len(gathers)
    type_, start = vector_type(element_of(first.result), side), gathers.index(first)
    offsets = (b.plus(first.offset, row - start) for row in _elements(first.indices) or ())
    rows = [b.emit(vector.LoadOp, [first.base, offset], type_) for offset in offsets]
    lanes, step = len(rows), side // 2
    rows += rows[-1:] * (-lanes % side)
    while step:  # Swap the two off-diagonal blocks of every square of side 2 * step.
        for upper in (row for row in range(len(rows)) if not row & step):
            x, y = rows[upper], rows[upper + step]
            picks = [n + side - step if n & step else n for n in range(side)]
            rows[upper] = b.shuffle(x, picks, y)
            rows[upper + step] = b.shuffle(x, (n + step for n in picks), y)
        step //= 2
    results: list[Value] = []
    for column in range(side):
        whole, *pieces = rows[column::side]
        for piece in pieces:
            have = lanes_of(whole)
            widened = b.shuffle(piece, (n % side for n in range(have)))
            whole = b.shuffle(whole, range(have + side), widened)
        results.append(whole if lanes == lanes_of(whole) else b.shuffle(whole, range(lanes)))
    for gather, result in zip(gathers, results, strict=True):
        Rewriter.replace_op(gather, [], [result])
