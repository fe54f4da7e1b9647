"""nn-fold-padding: a convolution or a max pool takes over the padding in front of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.chains import producer
from tenfold.dialects import nn, qnn
from tenfold.dialects.nn.products import SPATIAL_LETTERS
from tenfold.dialects.operator import Shaped
from tenfold.passes.nn.editor import Editor, shape_of
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


@dataclass
class FoldPadding(GraphPattern):
    """`conv(pad(x))` gets more padding of its own, if the border is what it pads with."""

    ROOT = (nn.ConvOp, qnn.Conv2dOp, nn.PoolOp)
    SYMBOLIC = True

    across_layers: bool = True

    def rewrite(self, op: Any, edit: Editor) -> None:
        pad = producer(op.inputs[0], nn.PadOp, symbolic=True, layers=self.across_layers)
        if pad is None or (fill := pad.inputs[1]) not in self.graph.constants:
            return
        axes, (before, after) = _sliding_axes(op), (pad.options[end] for end in ("before", "after"))
        more = [cells[axis] for cells in (before, after) for axis in axes]
        beside = [
            n for cells in (before, after) for axis, n in enumerate(cells) if axis not in axes
        ]
        if not all(isinstance(n, int) and n >= 0 for n in more) or any(n != 0 for n in beside):
            return
        if self.graph.constants[fill] == _border(op):
            padding = tuple(map(sum, zip(op.options["padding"], more, strict=True)))
            inputs = [pad.inputs[0], *op.inputs[1:]]
            edit.replace(edit.copy(op, inputs, shape_of(op.output), padding=padding))


def _sliding_axes(op: Any) -> list[int]:
    if isinstance(op, nn.PoolOp):
        return list(op.options["axes"])
    layout = op.options["data_layout"]
    return [layout.index(letter) for letter in SPATIAL_LETTERS if letter in layout]


def _border(op: Any) -> Any:
    """What the op's own padding stands for."""
    if isinstance(op, nn.PoolOp):
        dtype = np.dtype(Shaped.of(op.inputs[0]).dtype)
        least = np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf
        return least if op.options["kind"] == nn.Pooling.MAX else None
    return op.options["input_zero_point"] if isinstance(op, qnn.Conv2dOp) else 0


@dataclass(frozen=True)
class FoldPaddingPass(GraphPass):
    """Adds the cells of an `nn.pad` to the padding of each convolution or max pool that reads it,
    if they hold what that op pads with: zero, the zero point, or the least value.

    The pad may be a layer of its own, so this runs once it is known which layers are returned.
    """

    name = "nn-fold-padding"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(FoldPadding(graph))
