"""model-select-outputs: makes a model return some of its layers."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import (
    Value,
    checked_name,
    drop_steps,
    file_layout,
    marked_layers,
    output_attributes,
    return_op,
    returned,
)
from tenfold.dialects import nn, sched
from tenfold.dialects.conventions import NAME
from tenfold.dialects.model_attributes import NEXT_STATE, Quantization
from tenfold.language.operation import Splice, call
from tenfold.passes.model.checks import checked_model


@dataclass(frozen=True)
class SelectOutputsPass(ModulePass):
    """Makes the function return the outputs and layers in `names`, or else what it returns now.

    Each comes in the layout that the model's file gives it, and the result states its name and its
    quantisation. The next values of any state follow them. `model-prepare` then drops the rest.
    """

    name = "model-select-outputs"

    names: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = checked_model(op)
        ports = list(zip(returned(function), output_attributes(function), strict=True))
        if self.names:
            states = [port for port in ports if NEXT_STATE in port[1]]
            known = {port[1][NAME]: port for port in ports if NEXT_STATE not in port[1]}
            layers = marked_layers(function)
            for name in self.names:
                if StringAttr(name) not in known:
                    layer = layers[checked_name(name, layers)]
                    known[StringAttr(name)] = _as_in_file(layer), _port(name, layer)
            ports = [known[StringAttr(name)] for name in self.names] + states
            # An output is stored whole and row-major, whatever the file's schedule did with it.
            placing = sched.ComputeAtOp | sched.ComputeInlineOp | sched.RollingBufferOp
            whole = {value for value, _ in ports}
            drop_steps(function, lambda step: isinstance(step, placing) and step.stage in whole)
        return_op(function).operands = [value for value, _ in ports]
        types = [value.type for value, _ in ports]
        function.function_type = FunctionType.from_lists(function.body.block.arg_types, types)
        function.res_attrs = ArrayAttr(DictionaryAttr(attributes) for _, attributes in ports)


def _as_in_file(layer: Operation) -> Value:
    """The layer's output, in the layout that the model's file gives it."""
    if (layout := file_layout(layer)) is None:
        return layer.results[0]
    splice = Splice()
    stored = splice.tensor(layer.results[0])
    moved = call(nn.TransposeOp, [stored], f"{stored.name}.transposed", order=layout.order)
    ops = splice.ops(call(nn.ReshapeOp, [moved], f"{stored.name}.reshaped", shape=layout.shape))
    Rewriter.insert_op(ops, InsertPoint.after(layer))
    return ops[-1].results[0]


def _port(name: str, layer: Operation) -> dict[str, Attribute]:
    quantization = Quantization.of(layer.attributes)
    return {NAME: StringAttr(name), **(quantization.attributes() if quantization else {})}
