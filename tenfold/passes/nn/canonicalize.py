"""nn-canonicalize: folds constants, and puts reshapes and transposes after element-wise ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.chains import Step, is_inner_layer, is_returned, producer
from tenfold.analysis.constants import EVALUATED, compact, growth, scale_and_zero_point
from tenfold.analysis.interpreter import Array
from tenfold.dialects import nn, qnn, te
from tenfold.dialects.model_attributes import LAYER
from tenfold.dialects.nn.base import is_float
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.passes.nn.rewriting import Editor, Graph, GraphPass, GraphPattern, view_of

_MOST_GROWTH = 4096
"""Elements. A result that gains more, such as a broadcast, is cheaper to compute than to store."""
_LARGEST_SPREAD = 2**24


@dataclass
class FoldConstant(GraphPattern):
    """An op on `te.constant`s becomes one, unless it is a layer or an output."""

    ROOT = EVALUATED

    dequantize: bool = False

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if not all(isinstance(each.owner, te.ConstantOp) for each in op.inputs):
            return
        if LAYER in op.attributes or is_returned(op) or op.output not in self.graph.constants:
            return
        decodes = is_float(op.result.dtype) and not is_float(Shaped.of(op.inputs[0]).dtype)
        if growth(op) <= _MOST_GROWTH and (self.dequantize or not decodes):
            edit.replace(edit.constant(self.graph.constants[op.output], op.label.data))


class SinkViews(GraphPattern):
    """Moves a reshape or a transpose behind an element-wise op of it and of constants, which then
    stands right after the op that it finishes. Views merge as they meet, so few ever travel."""

    ROOT = (
        *(nn.ReshapeOp, nn.TransposeOp),
        *(nn.ElementwiseOp, nn.ThresholdOp, qnn.QuantizeOp, qnn.DequantizeOp),
    )

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if isinstance(op, nn.ReshapeOp | nn.TransposeOp):
            _merge(op, edit)
        elif any(map(view_of, op.inputs)) and op.output not in self.graph.constants:
            step = Step.of(op, self.graph.constants) if op.regions else None
            view = view_of(step.data if step else op.inputs[0])
            if view and not view.attributes and (step or not op.regions):
                _sink(view, op, step, edit)


def _merge(op: OperatorOp, edit: Editor) -> None:
    """A reshape of a reshape is one op or none, and so is a transpose of a transpose."""
    inner, name = producer(op.inputs[0], type(op)), op.label.data
    if inner is None or inner.attributes or is_inner_layer(op):
        return
    if isinstance(op, nn.ReshapeOp):
        edit.replace(edit.reshape(inner.inputs[0], op.result.shape, name))
    else:
        order = [inner.options["order"][axis] for axis in op.options["order"]]
        edit.replace(edit.transpose(inner.inputs[0], order, name))


def _sink(view: OperatorOp, op: OperatorOp, step: Step | None, edit: Editor) -> None:
    """Swaps the two, unless a parameter of `op` would have to grow."""
    options, changes = op.options, dict[str, Any]()
    if isinstance(op, nn.ThresholdOp):
        signs = [] if options["signs"] is None else [options["signs"]]
        given = [*options["thresholds"], *signs]
    else:
        given = step.parameters if step else scale_and_zero_point(op)
    arrays = [array for each in given if (array := _before(view, each)) is not None]
    if len(arrays) < len(given) or (isinstance(op, qnn.QnnOp) and any(x.ndim for x in given)):
        return
    inputs = list(view.inputs)
    if step:
        tables = [edit.constant(array, f"{op.label.data}.table") for array in arrays]
        inputs = step.with_data(inputs[0], tables)
    elif isinstance(op, nn.ThresholdOp):
        changes["signs"] = None if options["signs"] is None else arrays.pop()
        changes["thresholds"] = np.stack(np.broadcast_arrays(*arrays))
    elif not op.regions:
        changes["axis"] = -1
    edit.replace(edit.copy(view, [edit.copy(op, inputs, **changes)]))


def _before(view: OperatorOp, array: Array) -> Array | None:
    """An array that broadcasts to the view's result, made to broadcast to its input."""
    if array.size == 1:
        return array.reshape(())
    shape = view.result.shape
    spread = np.broadcast_to(array, shape)
    if isinstance(view, nn.TransposeOp):
        return compact(spread.transpose(np.argsort(view.options["order"])))
    if math.prod(shape) > _LARGEST_SPREAD:
        return None
    moved = compact(spread.reshape(Shaped.of(view.inputs[0]).shape))
    return moved if moved.size <= array.size else None


@dataclass(frozen=True)
class CanonicalizePass(GraphPass):
    """Folds the constants that NumPy can compute with the same bits, merges reshapes and
    transposes, and moves those behind element-wise ops.

    Constant integers that are converted to floats stay integers, since they may be weights, unless
    `dequantize` is set.
    """

    name = "nn-canonicalize"

    dequantize: bool = False

    def patterns(self, graph: Graph) -> Sequence[GraphPattern]:
        return [FoldConstant(graph, self.dequantize), SinkViews(graph)]
