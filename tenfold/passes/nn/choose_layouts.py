"""nn-choose-layouts: convolutions and pools work with the channels last."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tenfold.dialects import nn, qnn
from tenfold.dialects.axes import AxisMap
from tenfold.dialects.model_attributes import MATCH
from tenfold.dialects.operator import OperatorOp
from tenfold.passes.nn.moving import Mover, inverse, producer
from tenfold.passes.nn.sink_transposes import LayoutPattern, sink_transposes


@dataclass(frozen=True)
class ChooseLayoutsPass(ModulePass):
    """Puts each convolution between two transposes, so that it works with the channels last, and
    does what `nn-sink-transposes` does. A pool follows if its data is stored that way: alone, it
    gains less than the transposes cost. The function's arguments and results keep their layout.

    A `qnn.conv2d` changes only in a module that has `tenfold.match`, which an importer wrote.
    Elsewhere a user chose its layout, and schedules and tuning logs rely on that.
    """

    name = "nn-choose-layouts"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sink_transposes(op, PutChannelsLast(is_imported=MATCH in op.attributes))


@dataclass
class PutChannelsLast(LayoutPattern):
    is_imported: bool = False

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        axis_map = op.get_trait(AxisMap)
        order = axis_map and axis_map.preferred_order(op)
        if not order or order == tuple(sorted(order)):
            return
        if not isinstance(op, nn.ConvOp | qnn.Conv2dOp):
            transpose = producer(op.inputs[0], nn.TransposeOp, even_layers=True)
            if transpose and inverse(transpose.options["order"]) == order:
                mover.run_in(order)
        elif isinstance(op, nn.ConvOp) or self.is_imported:
            _, weights, *bias = op.inputs
            old = op.options["kernel_layout"]
            spatial = "".join(sorted(set(old) - set("OI")))
            # An int8 kernel packs rows of weights. A float one reads vectors of output channels.
            new = f"{spatial}IO" if isinstance(op, nn.ConvOp) else f"O{spatial}I"
            weights = mover.transposed(weights, tuple(map(old.index, new)))
            mover.run_in(order, last_inputs=[weights, *bias], kernel_layout=new)
