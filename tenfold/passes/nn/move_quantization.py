"""nn-move-quantization: the ops that only choose among elements work on the integers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tenfold.analysis.chains import Chain, producer
from tenfold.analysis.constants import Value, scale_and_zero_point
from tenfold.analysis.ranges import Range
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import AS_LEVELS, IN_LISTS
from tenfold.dialects.nn.base import is_float
from tenfold.dialects.operator import OperatorOp
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.output_quantizer import Quantizer
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


class HoistQuantize(GraphPattern):
    """`quantize(concat(a, b))` becomes `concat(quantize(a), quantize(b))`."""

    ROOT = nn.ConcatOp

    def rewrite(self, op: nn.ConcatOp, edit: Editor) -> None:
        if (quantizer := Quantizer.after(op.output, self.graph.constants)) is None:
            return

        def joined(edit: Editor, name: str) -> Value:
            parts = {
                part: edit.copy(quantizer.ops[0], [edit.after_steps(part, quantizer.clips)])
                for part in dict.fromkeys(op.inputs)
            }
            return edit.call(nn.ConcatOp, [parts[part] for part in op.inputs], name, **op.options)

        quantizer.replace(edit, joined)


class SinkDequantize(GraphPattern):
    """`op(f(integers))` becomes `f(op(integers))` for a slice, a max pool, a pad, a concat,
    or a transpose that is a layer of levels."""

    ROOT = nn.NnOp

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        selects = _selects(op)
        if not (selects or isinstance(op, nn.PoolOp | nn.PadOp | nn.ConcatOp)):
            return
        if not is_float(op.result.dtype):
            return
        parts = op.inputs if isinstance(op, nn.ConcatOp) else op.inputs[:1]
        chains = [self.graph.chain(part) for part in parts]
        first = chains[0]
        if not first.dtype.startswith(("int", "uint")) or not self._commutes(op, chains):
            return
        earlier = self.graph.chain(first.source)
        if selects and earlier.dtype == "bool" and earlier.is_uniform:
            chains = [first := Chain(earlier.source, [*earlier.links, *first.links])]
        inputs = [edit.moved_source(chain) for chain in chains]
        if isinstance(op, nn.PadOp):
            zero_point = first.parameters[1].astype(first.dtype)
            inputs.append(edit.constant(zero_point, f"{op.label.data}.fill"))
        integers = edit.copy(op, inputs)
        if op.attributes.pop(AS_LEVELS, None) is not None:
            edit.move_layer(integers)
        edit.replace(edit.after_steps(integers, first.steps))

    def _commutes(self, op: OperatorOp, chains: list[Chain]) -> bool:
        first, constants = chains[0], self.graph.constants
        if _selects(op):
            return first.is_uniform and op.output not in constants
        if isinstance(op, nn.PoolOp):
            return op.is_max_of_data and self._keeps_order(op, first)
        grids = {_grid(chain) for chain in chains}
        if len(grids) > 1 or (grid := grids.pop()) is None:
            return False
        if isinstance(op, nn.PadOp):
            (low, high), fill = Range.of(first.dtype), op.inputs[1]
            return fill in constants and constants[fill] == 0 and low <= grid[2] <= high
        return True

    def _keeps_order(self, pool: nn.PoolOp, chain: Chain) -> bool:
        """Whether a larger integer is never a smaller value, by one function in each window."""
        axes = [axis - len(pool.result.shape) for axis in pool.options["axes"]]
        sizes = (x.shape[axis] for x in chain.parameters for axis in axes if -axis <= x.ndim)
        if any(size > 1 for size in sizes) or not chain.is_monotonic:
            return False
        return bool(np.less_equal(*map(chain.at, self.graph.ranges[chain.source])).all())


class RepeatDequantize(GraphPattern):
    """Each reader of dequantised bytes gets a `qnn.dequantize` of its own, so that layers pass
    each other the bytes and not the floats."""

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        for value in dict.fromkeys(op.inputs):
            shared = producer(value, qnn.DequantizeOp)
            if shared is None or shared.attributes.keys() - {IN_LISTS}:
                continue
            if value not in self.graph.constants and any(u.operation is not op for u in value.uses):
                own = edit.copy(shared, shared.inputs)
                op.operands = [own if each is value else each for each in op.operands]
                edit.rewriter.notify_op_modified(op)


class DropLevelsLayer(GraphPattern):
    """An op that is marked `tenfold.as_levels`, and must work on floats, is no layer."""

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if AS_LEVELS in op.attributes:
            edit.take_layer()


def _selects(op: OperatorOp) -> bool:
    """Whether the op only selects elements, and is more than a view. It can work on bits too."""
    is_view = isinstance(op, nn.ReshapeOp | nn.BroadcastOp | nn.TransposeOp)
    is_layer = isinstance(op, nn.TransposeOp) and AS_LEVELS in op.attributes
    return op.only_selects(op.options) and (is_layer or not is_view)


def _grid(chain: Chain) -> tuple[str, float, int] | None:
    """The dtype, scale and zero point of bytes that are only dequantised."""
    if chain.dequantize is None:
        return None
    scale, zero_point = scale_and_zero_point(chain.dequantize)
    return chain.dtype, scale.item(), zero_point.item()


@dataclass(frozen=True)
class MoveQuantizationPass(GraphPass):
    """Moves dequantisation behind slices, max pools, pads with zero and concatenations, and
    onnxruntime's quantisation ahead of concatenations.

    A layer that is marked `tenfold.as_levels` passes to the op on the integers, or is no layer.
    Where `tenfold.match` is "onnxruntime" or "qonnx", no two ops share a `qnn.dequantize`.
    """

    name = "nn-move-quantization"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(HoistQuantize(graph), backward=True)
        graph.sweep(SinkDequantize(graph), DropLevelsLayer(graph))
        if graph.is_onnx:
            graph.sweep(RepeatDequantize(graph))
