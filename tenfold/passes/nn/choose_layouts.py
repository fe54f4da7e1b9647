"""nn-choose-layouts: convolutions and pools work with the channels last."""

from __future__ import annotations

from dataclasses import dataclass

from tenfold.analysis.chains import producer
from tenfold.dialects import nn, qnn
from tenfold.dialects.axes import AxisMap
from tenfold.dialects.operator import OperatorOp
from tenfold.passes.nn.editor import Editor, inverse, is_sorted
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern
from tenfold.passes.nn.sink_transposes import run_in, sink_transposes


@dataclass(frozen=True)
class ChooseLayoutsPass(GraphPass):
    """Puts each convolution between two transposes, so that it works with the channels last, and
    does what `nn-sink-transposes` does. A pool follows if its data is stored that way: alone, it
    gains less than the transposes cost. The function's arguments and results keep their layout.
    A float convolution with few output channels and many terms gets its rows last instead.

    A `qnn.conv2d` changes only in a module that has `tenfold.match`, which an importer wrote.
    Elsewhere a user chose its layout, and schedules and tuning logs rely on that. Nor does a
    lone one change: its two transposes would take longer to compile than the convolution.
    """

    name = "nn-choose-layouts"

    def rewrite(self, graph: Graph) -> None:
        several = sum(isinstance(op, qnn.Conv2dOp) for op in graph.block.ops) > 1
        sink_transposes(graph, PutChannelsLast(graph, quantized=bool(graph.match) and several))


@dataclass
class PutChannelsLast(GraphPattern):
    SYMBOLIC = True

    quantized: bool
    """Whether a `qnn.conv2d` changes too."""

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        axis_map = op.get_trait(AxisMap)
        order = axis_map and axis_map.preferred_order(op)
        if not order or is_sorted(order):
            return
        if isinstance(op, nn.ConvTransposeOp):
            run_in(order, op, edit)
        elif not isinstance(op, nn.ConvOp | qnn.Conv2dOp):
            transpose = producer(op.inputs[0], nn.TransposeOp, symbolic=True, layers=True)
            if transpose and inverse(transpose.options["order"]) == order:
                run_in(order, op, edit)
        elif isinstance(op, nn.ConvOp) or self.quantized:
            _, weights, *bias = op.inputs
            old = op.options["kernel_layout"]
            spatial = "".join(sorted(set(old) - set("OI")))
            # An int8 kernel packs rows of weights. A float one reads vectors of output channels.
            new = f"{spatial}IO" if isinstance(op, nn.ConvOp) else f"O{spatial}I"
            weights = edit.transpose(weights, tuple(map(old.index, new)))
            run_in(order, op, edit, weights, *bias, kernel_layout=new)
