"""model-repeat-layers: lets the caller run the layers of a model one at a time, to time them."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import IndexType, MemRefType, ModuleOp, StringAttr, i32
from xdsl.ir import Attribute, Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects.conventions import NAME, named
from tenfold.dialects.model_attributes import LAYER
from tenfold.passes.model.calls import add_argument, entries, layer_calls
from tenfold.passes.model.scratch import index_constant


@dataclass(frozen=True)
class RepeatLayersPass(ModulePass):
    """Adds a last argument, `repeats`, whose element n says how often the nth call is made.

    A loop or a branch counts as one call. Each is put in a loop that has its `tenfold.layer`.
    Running a layer again changes nothing, unless it runs in place. That changes only its data.
    """

    name = "model-repeat-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            calls = _layers(entry)
            type_ = MemRefType(i32, [len(calls)])
            repeats = named(add_argument(entry, type_, {NAME: StringAttr("repeats")}), "repeats")
            zero, one = index_constant(0), index_constant(1)
            Rewriter.insert_op([zero, one], InsertPoint.at_start(entry.body.block))
            for number, (name, ops) in enumerate(calls):
                position = index_constant(number)
                load = memref.LoadOp.get(repeats, [position])
                count = arith.IndexCastOp(load, IndexType())
                body = Block(arg_types=[IndexType()])
                loop = scf.ForOp(zero, count, one, [], body)
                Rewriter.insert_op([position, load, count, loop], InsertPoint.before(ops[-1]))
                body.add_ops([*map(entry.body.block.detach_op, ops), scf.YieldOp()])
                loop.attributes[LAYER] = name


def _layers(entry: func.FuncOp) -> list[tuple[Attribute, list[Operation]]]:
    """The name and the ops of each call, loop and branch. Copies start a loop's carried tensors."""
    callees = dict[Operation, Operation](layer_calls(entry))
    found: list[tuple[Attribute, list[Operation]]] = []
    copies: list[Operation] = []
    for op in entry.body.ops:
        if isinstance(op, memref.CopyOp):
            copies.append(op)
        elif name := op.attributes.get(LAYER) or callees.get(op, op).attributes.get(LAYER):
            found.append((name, [*copies, op]))
            copies = []
    return found
