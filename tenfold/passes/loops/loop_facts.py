"""What is known about indices at each op of loop-level code."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects import cf, memref, scf
from xdsl.ir import Block, Operation

from tenfold.analysis.index import Facts, IndexExpr
from tenfold.analysis.index.conditions import cases
from tenfold.analysis.index.reader import IndexReader
from tenfold.language.arithmetic import Value
from tenfold.passes.loops.extents import loop_bounds
from tenfold.passes.loops.structure import as_loop, counter


def with_facts(
    block: Block, reader: IndexReader, facts: Facts
) -> Iterator[tuple[Operation, Facts]]:
    """Each op in and under `block`, in order, with what its loops, branches and checks imply."""
    for op in list(block.ops):
        inner = [facts] * len(op.regions)
        if loop := as_loop(op):
            start, stop, _ = loop_bounds(loop, reader.read)
            inner = [facts.within(reader.variable(counter(loop)), start, stop)]
        elif isinstance(op, scf.IfOp):
            inner = [facts.assuming(*_implied(reader, op.cond, side)) for side in (True, False)]
        yield op, facts
        if isinstance(op, cf.AssertOp):
            facts = facts.assuming(*_implied(reader, op.arg, True))
        elif isinstance(op, memref.DimOp):
            facts = facts.assuming(reader.read(op.result))
        for region, known in zip(op.regions, inner, strict=True):
            for each in region.blocks:
                yield from with_facts(each, reader, known)


def _implied(reader: IndexReader, condition: Value, outcome: bool) -> tuple[IndexExpr, ...]:
    found = cases(reader, [(condition, outcome)])
    return found[0].holds if len(found) == 1 else ()
