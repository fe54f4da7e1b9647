"""nn-choose-winograd: says which float convolutions take Winograd's algorithm."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tenfold.analysis.chains import is_rewritable
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import dense_array
from tenfold.dialects.nn.products import suits_winograd
from tenfold.dialects.operator import Shaped
from tenfold.passes.nn.rewriting import Graph, GraphPass

_FEWEST_INPUTS, _FEWEST_OUTPUTS = 8, 16
"""With fewer channels, the transforms cost what the products save."""
_MANY_WEIGHTS = 256 * 256
"""For each tap. Such layers have small images, and fetching their weights takes the most time."""
_FEWEST_PIXELS = 16
_SHORTEST_SIDE = 3
"""A thinner result, such as the one row of a sound, would leave its tiles mostly empty."""
_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True)
class ChooseWinogradPass(GraphPass):
    """Gives `winograd` to each 3x3 float32 convolution with constant weights, a stride of 1, and
    at least 8 input and 16 output channels, unless its result has a fixed side under 3.

    The tiles are 4 by 4, which makes the weights four times as large. From 256 by 256 channels
    they are 2 by 2, and a fixed image of under 16 pixels takes none. That rounds differently,
    though alike on every target. QONNX's sums must be exact, so its convolutions stay as they are.
    """

    name = "nn-choose-winograd"

    def rewrite(self, graph: Graph) -> None:
        for op in graph.block.ops if graph.match != "qonnx" else ():
            if isinstance(op, nn.ConvOp) and is_rewritable(op, True) and (tile := _tile(op)):
                op.set_option("winograd", tile)


def _tile(op: nn.ConvOp) -> int | None:
    inputs, weights = list(map(Shaped.of, op.inputs)), op.inputs[1].owner
    if not isinstance(weights, te.ConstantOp) or not suits_winograd(inputs, op.options, op.result):
        return None
    depth, (_, *image, outputs) = inputs[0].shape[-1], op.result.shape
    if depth < _FEWEST_INPUTS or outputs < _FEWEST_OUTPUTS:
        return None
    if any(isinstance(n, int) and n < _SHORTEST_SIDE for n in image):
        return None
    if not np.abs(dense_array(weights.value)).max() < _LARGEST_WEIGHT:
        return None
    if depth * outputs < _MANY_WEIGHTS:
        return 4
    is_tiny = all(isinstance(n, int) for n in image) and math.prod(image) < _FEWEST_PIXELS
    return None if is_tiny else 2
