"""nn-find-thresholds: integer thresholds stand for the float steps from sums to levels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tenfold.analysis.chains import Chain, Step
from tenfold.analysis.constants import compact
from tenfold.analysis.fixed_point import INT32_MAX, first_where
from tenfold.analysis.interpreter import Array
from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern

_LARGEST_TABLE = 2**21


class FindThresholds(GraphPattern):
    """Matches a quantiser of sums: an `nn.threshold` on floats, or a step that gives a byte or a
    bit and is more than a bare conversion."""

    ROOT = (nn.ElementwiseOp, nn.ThresholdOp)

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        graph, options = self.graph, op.options
        if op.result.dtype not in ("bool", *BYTES):
            return
        if isinstance(op, nn.ThresholdOp):
            if Shaped.of(op.inputs[0]).dtype != "float32" or options["signs"] is not None:
                return
            chain, given = graph.chain(op.inputs[0]), options["thresholds"]
        elif (step := Step.of(op, graph.constants)) and len(step.scalar_ops) > 1:
            chain, given = Chain.ending_in(op, graph.constants, through_moves=True), None
        else:
            return
        if chain.dtype != "int32" or chain.source is op.inputs[0] or not chain.is_monotonic:
            return
        (low, high), bound = graph.ranges[op.output], graph.ranges[chain.source].magnitude()
        tables = [*chain.parameters, *([] if given is None else given[:1])]
        cells = np.broadcast_shapes(*(each.shape for each in tables))
        shape = (high - low, *cells)
        if not 0 < math.prod(shape) <= _LARGEST_TABLE or bound >= INT32_MAX:
            return
        limits = np.arange(low + 1, high + 1) if given is None else given
        limits = limits.reshape(len(limits), *[1] * (len(shape) - limits.ndim), *limits.shape[1:])

        def reaches(sums: Array | int) -> Array:
            """For each step and cell. Bisection asks the function itself where it steps, so ties
            and constant channels come out as it has them, with no algebra that could disagree."""
            return np.broadcast_to(chain.at(sums) >= limits, shape)

        signs = np.where(reaches(bound).sum(axis=0) < reaches(-bound).sum(axis=0), -1, 1)
        # With the signs taken out, every step of every cell rises, and all are bisected at once.
        found = first_where(lambda sums: reaches(signs * sums), shape, -bound, bound)
        flips = compact(signs.astype(np.int32)) if (signs < 0).any() else None
        options = {"thresholds": found.astype(np.int32), "signs": flips, "lowest": low}
        sums = edit.moved_source(chain)
        edit.replace(edit.call(nn.ThresholdOp, [sums], op.label.data, op.result.dtype, **options))


@dataclass(frozen=True)
class FindThresholdsPass(GraphPass):
    """Replaces a monotonic chain of float steps, from int32 sums to a quantiser, by `nn.threshold`.

    It finds by bisection, in binary64, the sums at which each channel's level changes. It works
    only where `tenfold.match` is "qonnx".
    """

    name = "nn-find-thresholds"

    def rewrite(self, graph: Graph) -> None:
        if graph.match == "qonnx":
            graph.sweep(FindThresholds(graph))
