"""Refuses a use before its definition. xDSL's verifier accepts one, even in a cycle."""

from __future__ import annotations

from xdsl.ir import Block, Operation

from tenfold.analysis.recursion import Task, run
from tenfold.dialects.conventions import Value, source_location
from tenfold.errors import TenfoldValueError


def check_dominance(top: Block) -> None:
    """Refuse a use of a value that is not defined above it, in its block or one around that."""
    visible: set[Value] = set()

    def visit(block: Block) -> Task[None]:
        visible.update(block.args)
        for op in block.ops:
            _check_operands(op, visible)
            for region in op.regions:
                for inner in region.blocks:
                    yield visit(inner)
            visible.update(op.results)
        visible.difference_update(block.args, *(op.results for op in block.ops))

    run(visit(top))


def _check_operands(op: Operation, visible: set[Value]) -> None:
    for operand in op.operands:
        if operand not in visible:
            name = f"%{operand.name_hint}" if operand.name_hint else "a value"
            raise TenfoldValueError(
                f"{op.name} uses {name} before it is defined, or outside its region; "
                "move the definition above it",
                source_location(op),
            )
