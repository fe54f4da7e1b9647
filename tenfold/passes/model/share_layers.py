"""model-share-layers: layers of one form share one function."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, cf, func, memref
from xdsl.dialects.builtin import AnyFloat, IntegerType, ModuleOp, UnitAttr, i1
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects.conventions import NAME, argument_attributes
from tenfold.dialects.model_attributes import CONSTANT, LAYER
from tenfold.language.arithmetic import Value, constant_key
from tenfold.passes.loops.structure import walk
from tenfold.passes.model.calls import NO_ALIAS, add_argument, entries, layer_calls

_DIVISIONS = (arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp, arith.FloorDivSIOp)
_MOST_SCALARS = 24
"""Layers that differ in more numbers would spend their registers on them."""


@dataclass(frozen=True)
class ShareLayersPass(ModulePass):
    """Keeps one of each set of layers whose loops differ only in their constants.

    The weights and the numbers that differ become further arguments, so each form is vectorised
    and compiled once. Every call of a layer gets that layer's `tenfold.layer`.
    """

    name = "model-share-layers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            forms = defaultdict[Hashable, list[_Layer]](list)
            for call, function in layer_calls(entry):
                call.attributes.setdefault(LAYER, function.attributes[LAYER])
                forms[(layer := _Layer(call, function)).form].append(layer)
            for layers in forms.values():
                if len(layers) == len({layer.function for layer in layers}) > 1:
                    _share(layers)


def _is_parameter(op: Operation) -> bool:
    """Whether it is a constant that the loop passes make nothing of."""
    if not isinstance(op, arith.ConstantOp):
        return isinstance(op, memref.GetGlobalOp)
    is_number = isinstance(op.result.type, IntegerType | AnyFloat) and op.result.type != i1
    users = (use.operation for use in op.result.uses)
    return is_number and not any(
        isinstance(user, (*_DIVISIONS, arith.IndexCastOp)) for user in users
    )


class _Layer:
    def __init__(self, call: func.CallOp, function: func.FuncOp) -> None:
        self.call, self.function, self.parameters = call, function, list[Operation]()
        numbers: dict[Value | Block | None, int] = {}

        def number(each: Value | Block | None) -> int:
            return numbers.setdefault(each, len(numbers))

        def settings(table: dict[str, Hashable]) -> Hashable:
            return tuple(item for item in table.items() if item[0] != NAME)

        lines: list[Hashable] = [(number(each), each.type) for each in function.args]
        lines += (settings({**argument_attributes(function, each.index)}) for each in function.args)
        for op in walk(function)[1:]:
            if is_parameter := _is_parameter(op):
                self.parameters.append(op)
            blocks = [block for region in op.regions for block in (region.first_block,)]
            values = (*op.operands, *op.results, *(v for b in blocks if b for v in b.args))
            lines += [type(op), op.result_types, tuple(map(number, (op.parent, *blocks, *values)))]
            if isinstance(op, arith.ConstantOp):
                lines.append(is_parameter or constant_key(op.value))
            elif not is_parameter:
                lines.append(settings({**op.properties, **op.attributes}))
            if isinstance(op, cf.AssertOp):
                lines.append(op.location)
        self.form: Hashable = tuple(lines)


def _share(layers: Sequence[_Layer]) -> None:
    def identity(op: Operation) -> Hashable:
        return constant_key(op.value) if isinstance(op, arith.ConstantOp) else op.properties["name"]

    columns = defaultdict[Hashable, list[Sequence[Operation]]](list)
    for column in zip(*(layer.parameters for layer in layers), strict=True):
        if len(set(values := tuple(map(identity, column)))) > 1:
            columns[values].append(column)
    if sum(isinstance(same[0][0], arith.ConstantOp) for same in columns.values()) > _MOST_SCALARS:
        return
    kept = layers[0].function
    for same in columns.values():
        for layer, op in zip(layers, same[0], strict=True):
            Rewriter.insert_op(copy := op.clone(), InsertPoint.before(layer.call))
            layer.call.operands = [*layer.call.operands, copy.results[0]]
        first = same[0][0]
        names: list[str] = [NO_ALIAS, CONSTANT] * isinstance(first, memref.GetGlobalOp)
        argument = add_argument(kept, first.results[0].type, dict.fromkeys(names, UnitAttr()))
        argument.name_hint = first.results[0].name_hint
        for own, *_ in same:
            Rewriter.replace_op(own, [], [argument])
    for layer in layers[1:]:
        layer.call.callee = layers[0].call.callee
        Rewriter.erase_op(layer.function)
