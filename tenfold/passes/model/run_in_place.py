"""model-run-in-place: a layer writes its result over an input that dies there."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, ModuleOp, i64
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tenfold.analysis.layers import Value, returned
from tenfold.analysis.schedule import Script
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import signless
from tenfold.dialects.model_attributes import IN_PLACE
from tenfold.dialects.parts import PART
from tenfold.dialects.sizes import extents_of
from tenfold.passes.model.calls import NO_ALIAS, entries, layer_calls
from tenfold.passes.model.views import viewed
from tenfold.passes.sched.auto.products.epilogue import is_pointwise
from tenfold.passes.sched.lowering.placement import Placement


@dataclass(frozen=True)
class RunInPlacePass(ModulePass):
    """Marks a call with `tenfold.in_place`, the number of the operand that its result replaces.

    No later layer may need that operand, and the scheduled layer must read each of its elements
    only to compute the same element of the result. That holds for an element-wise layer, and for
    the addition that finishes a residual block. The two arguments may then overlap.
    """

    name = "model-run-in-place"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            order = {each: position for position, each in enumerate(entry.walk())}
            for call, layer in layer_calls(entry):
                dying = [n for n, each in enumerate(call.operands) if _can_take(call, each, order)]
                if dying and (taken := _read_in_step(layer, dying)) is not None:
                    call.attributes[IN_PLACE] = IntegerAttr(taken, i64)
                    layer.arg_attrs = _overlapping(layer.arg_attrs, taken)
                    layer.res_attrs = _overlapping(layer.res_attrs, 0)


def _users(tensor: Value) -> list[Operation]:
    """Those of the tensor and of its views."""
    users = [use.operation for use in tensor.uses]
    views = (user.output for user in users if isinstance(user, nn.ReshapeOp))
    return [
        *(user for user in users if not isinstance(user, nn.ReshapeOp)),
        *(u for v in views for u in _users(v)),
    ]


def _can_take(call: func.CallOp, operand: Value, order: dict[Operation, int]) -> bool:
    if len(call.res) != 1 or extents_of(operand.type) != extents_of(call.res[0].type):
        return False
    own, result = (signless(te.tensor_type(each).element_type) for each in (operand, call.res[0]))
    source = viewed(operand).owner
    is_temporary = isinstance(source, func.CallOp | nn.ConcatOp) and source.parent is call.parent
    users = _users(viewed(operand))
    is_last = users.count(call) == 1 and all(order[user] <= order[call] for user in users)
    # A result of the graph, or a part of a concatenation, has its place already.
    is_placed = any(
        isinstance(u, func.ReturnOp | te.YieldOp | nn.ConcatOp) for u in _users(call.res[0])
    )
    return own == result and is_temporary and is_last and not is_placed


def _read_in_step(layer: func.FuncOp, candidates: list[int]) -> int | None:
    """The first of those arguments that only the result's own formula reads, at its own index."""
    (result,) = returned(layer)
    op = result.owner
    if not isinstance(op, te.ComputeOp) or len(op.results) > 1 or PART in op.attributes:
        return None
    program = Script(layer.body.block).program
    output = program.tensors[result]
    stage, placement = output.stage, Placement(program, [output])
    is_plain = stage.formula is not None and not stage.formula.reduces and not stage.predicate
    if not is_plain or placement.readers[stage]:
        return None
    for position in candidates:
        readers = placement.readers[program.tensors[layer.args[position]].stage]
        if list(readers) == [stage] and all(is_pointwise(a, stage.axes) for a in readers[stage]):
            return position
    return None


def _overlapping(
    tables: ArrayAttr[DictionaryAttr] | None, position: int
) -> ArrayAttr[DictionaryAttr]:
    return ArrayAttr(
        DictionaryAttr({k: v for k, v in table.data.items() if (n, k) != (position, NO_ALIAS)})
        for n, table in enumerate(tables or ())
    )
