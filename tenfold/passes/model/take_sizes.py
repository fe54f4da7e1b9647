"""model-take-sizes: a model takes the sizes of its open axes as arguments, as C calls it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects.conventions import INDEX, SIZE, argument_attributes, named
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.model.calls import declare_arguments, entries
from tenfold.passes.model.open_buffers import buffer_of, stated_shape, view_as
from tenfold.passes.sched.lowering.open_axes import axis_attributes, define_axis
from tenfold.symbolic.sizes import axes_of, largest


@dataclass(frozen=True)
class TakeSizesPass(ModulePass):
    """Adds an index after the outputs for each open axis, in the order that the inputs show them.

    The inputs and outputs get the types of their largest shapes. A call uses only as much of each
    as its sizes come to.
    """

    name = "model-take-sizes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            _take_sizes(entry)


def _take_sizes(entry: func.FuncOp) -> None:
    block, code = entry.body.block, LoopWriter(start := Block())
    tables = [argument_attributes(entry, each.index) for each in block.args]
    ports = {a: stated_shape(a, tables[a.index]) for a in block.args if SIZE in tables[a.index]}
    axes = dict.fromkeys(axis for shape in ports.values() for n in shape for axis in axes_of([n]))
    for position, axis in enumerate(axes, len(ports)):
        define_axis(code, axis, named(block.insert_arg(INDEX, position), axis.name))
        tables.insert(position, axis_attributes(axis))
    for old, shape in ports.items():
        if axes_of(shape):
            type_ = buffer_of(cast(Any, old.type).element_type, list(map(largest, shape)))
            new = block.insert_arg(type_, old.index)
            new.name_hint = old.name_hint
            old.replace_all_uses_with(view_as(code, new, shape, start))
            block.erase_arg(old)
            del tables[new.index][SIZE]
    Rewriter.inline_block(start, InsertPoint.at_start(block))
    declare_arguments(entry, tables)
