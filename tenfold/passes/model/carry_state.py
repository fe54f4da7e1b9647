"""model-carry-state: keeps a streaming model's state in one buffer, which its caller owns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr, i8
from xdsl.ir import Block, BlockArgument, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.index import Var
from tenfold.analysis.layers import return_op
from tenfold.analysis.schedule.program import argument_name
from tenfold.analysis.state import first_value
from tenfold.dialects.arena import STATE_ALIGNMENT, reset_name
from tenfold.dialects.conventions import NAME, OUTPUT, argument_attributes, dense_attribute, named
from tenfold.dialects.model_attributes import NEXT_STATE, RESETS, STATE
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.model.calls import add_argument, declare_arguments, entries
from tenfold.passes.model.scratch import bytes_type, index_constant

_BUFFER = {NAME: StringAttr("state"), OUTPUT: UnitAttr()}


class _Part(NamedTuple):
    """One tensor of the state."""

    old: BlockArgument
    new: BlockArgument
    offset: int
    first: NDArray[np.int8]
    """The bytes of its first value."""


@dataclass(frozen=True)
class CarryStatePass(ModulePass):
    """Replaces the arguments for state, and for its next value, by one last argument of bytes.

    The next values are temporaries, which are copied there once all layers have run. So a layer
    never sees a half-new state, and a call that fails leaves the state as it was. The new public
    function `NAME_reset` fills such a buffer with the first values.
    """

    name = "model-carry-state"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            if parts := _parts(entry):
                size = max(parts[-1].offset + parts[-1].first.size, 1)
                _carry(entry, parts, size)
                _add_reset(entry, parts, size)


def _parts(entry: func.FuncOp) -> list[_Part]:
    tables = {argument: argument_attributes(entry, argument.index) for argument in entry.args}
    updates = {table[NEXT_STATE]: each for each, table in tables.items() if NEXT_STATE in table}
    parts: list[_Part] = []
    end = 0
    for old in (each for each, table in tables.items() if STATE in table):
        first = np.ascontiguousarray(first_value(tables[old])).reshape(-1).view(np.int8)
        offset = end + -end % STATE_ALIGNMENT
        parts.append(_Part(old, updates[StringAttr(argument_name(old))], offset, first))
        end = offset + first.size
    return parts


def _carry(entry: func.FuncOp, parts: Sequence[_Part], size: int) -> None:
    block, end = entry.body.block, InsertPoint.before(return_op(entry))
    gone = {argument for part in parts for argument in (part.old, part.new)}
    state = named(add_argument(entry, bytes_type(size), _BUFFER), "state")
    tables = [argument_attributes(entry, each.index) for each in entry.args if each not in gone]
    for old, new, offset, _ in parts:
        start, type_ = index_constant(offset), cast(Any, old.type)
        view = memref.ViewOp(state, start, [], type_)
        following = memref.AllocOp([], [], type_)
        Rewriter.insert_op([start, view, following], InsertPoint.at_start(block))
        old.replace_all_uses_with(named(view.results[0], argument_name(old)))
        new.replace_all_uses_with(named(following.memref, argument_name(new)))
        Rewriter.insert_op([memref.CopyOp(following, view), memref.DeallocOp.get(following)], end)
    for argument in gone:
        block.erase_arg(argument)
    declare_arguments(entry, tables)


def _add_reset(entry: func.FuncOp, parts: Sequence[_Part], size: int) -> None:
    name, block = reset_name(entry.sym_name.data), Block(arg_types=[bytes_type(size)])
    state, writer = named(block.args[0], "state"), LoopWriter(block)
    for number, (_, _, offset, first) in enumerate(parts):
        stored = None
        if (first != first[:1]).any():
            symbol, type_ = StringAttr(f"{name}_{number}"), bytes_type(first.size)
            data = memref.GlobalOp.get(symbol, type_, dense_attribute(first), constant=UnitAttr())
            Rewriter.insert_op(data, InsertPoint.before(entry))
            block.add_op(stored := memref.GetGlobalOp(symbol.data, type_))
        with writer.loop(Var("byte"), 0, first.size) as at:
            if stored is None:
                byte = writer.number(int(first[:1].sum()), i8)
            else:
                byte = writer.add(memref.LoadOp.get(stored, [writer.index(at)]))
            writer.add(memref.StoreOp.get(byte, state, [writer.index(at + offset)]))
    block.add_op(func.ReturnOp())
    reset = func.FuncOp(name, ((), ()), Region(block))
    declare_arguments(reset, [_BUFFER])
    reset.attributes[RESETS] = UnitAttr()
    Rewriter.insert_op(reset, InsertPoint.after(entry))
