"""model-repeat-layers: lets the caller run the layers of a model one at a time, to time them."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, MemRefType, ModuleOp, StringAttr, i32
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects.conventions import NAME, named
from tenfold.passes.model.calls import add_argument, entries, layer_calls
from tenfold.passes.model.scratch import index_constant


@dataclass(frozen=True)
class RepeatLayersPass(ModulePass):
    """Adds a last argument, `repeats`, whose element n says how often the nth call is made.

    A layer's inputs are intact when it returns, so running it again changes nothing.
    """

    name = "model-repeat-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            calls = [call for call, _ in layer_calls(entry)]
            type_ = MemRefType(i32, [len(calls)])
            repeats = named(add_argument(entry, type_, {NAME: StringAttr("repeats")}), "repeats")
            zero, one = index_constant(0), index_constant(1)
            Rewriter.insert_op([zero, one], InsertPoint.at_start(entry.body.block))
            for number, call in enumerate(calls):
                position = index_constant(number)
                load = memref.LoadOp.get(repeats, [position])
                count = arith.IndexCastOp(load, IndexType())
                body = Block(arg_types=[IndexType()])
                loop = scf.ForOp(zero, count, one, [], body)
                Rewriter.insert_op([position, load, count, loop], InsertPoint.before(call))
                call.detach()
                body.add_ops([call, scf.YieldOp()])
