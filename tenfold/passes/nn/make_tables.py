"""nn-make-tables: any function from bytes to bytes becomes a table of its 256 answers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import OpResult

from tenfold.analysis.chains import is_inner_layer
from tenfold.analysis.constants import Value, evaluate
from tenfold.analysis.interpreter import Floats
from tenfold.analysis.ranges import Range
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import LAYER, OPERATOR
from tenfold.dialects.nn.base import BYTES
from tenfold.operators.levels import clipped
from tenfold.passes.nn.editor import Editor, view_of
from tenfold.passes.nn.output_quantizer import is_onnx_quantize
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


class MakeTable(GraphPattern):
    ROOT = qnn.QuantizeOp

    def rewrite(self, op: qnn.QuantizeOp, edit: Editor) -> None:
        if not is_onnx_quantize(op) or op.result.dtype not in BYTES:
            return
        chain, name = self.graph.chain(op.inputs[0]), op.label.data
        if chain.dtype not in BYTES or not chain.is_uniform or op.output in self.graph.constants:
            return
        whole = Range.of(chain.dtype)
        codes = np.arange(whole.low, whole.high + 1)
        table = evaluate(op, [chain.at(codes, Floats.ONNXRUNTIME)], Floats.ONNXRUNTIME)
        table = np.broadcast_to(table, 256)
        ends = Range(int(table[0]), int(table[-1]))
        if chain.dtype == op.result.dtype and (table == codes.clip(*ends)).all():
            value = edit.moved_source(chain)
            if ends != whole:
                value = edit.elementwise(lambda q: clipped(q, *ends), [value], name)
            elif is_inner_layer(op) and _is_layer_already(value) and not _ends_a_transpose(op):
                edit.take_layer()
            edit.replace(value)
        elif not chain.dequantize:
            inputs = [edit.moved_source(chain), edit.constant(table, f"{name}.table")]
            edit.replace(edit.call(nn.LookupOp, inputs, name))


def _ends_a_transpose(layer: qnn.QuantizeOp) -> bool:
    """Whether the layer is the file's Transpose, even if that op has since moved past it."""
    return layer.attributes.get(OPERATOR) == StringAttr("Transpose")


def _is_layer_already(value: Value) -> bool:
    """Whether `value` is an input or a layer, as it is or in another shape or order."""
    while view := view_of(value):
        if LAYER in view.attributes:
            return True
        value = view.inputs[0]
    return not isinstance(value, OpResult) or LAYER in value.op.attributes


@dataclass(frozen=True)
class MakeTablesPass(GraphPass):
    """Replaces the float steps from bytes to a `qnn.quantize` with the rounding "ONNX" by an
    `nn.lookup`, a clip, or nothing. The table has the bits of onnxruntime's sigmoid and tanh.

    A mere change of scale stays as it is, since arithmetic is quicker than a table. The layer
    of a `qnn.quantize` that only undoes a `qnn.dequantize` is dropped.
    """

    name = "nn-make-tables"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(MakeTable(graph))
