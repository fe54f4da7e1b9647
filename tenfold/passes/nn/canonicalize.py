"""nn-canonicalize: folds constants, and puts reshapes and transposes after element-wise ops."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.chains import Step, is_returned, producer
from tenfold.analysis.constants import EVALUATED, compact, growth, scale_and_zero_point
from tenfold.analysis.interpreter import Array
from tenfold.dialects import nn, qnn, te
from tenfold.dialects.model_attributes import LAYER, LEVELS
from tenfold.dialects.nn.base import is_float
from tenfold.dialects.nn.movement import reshape_groups
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.passes.nn.editor import VIEWS, Editor, is_sorted, shape_of, view_of
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern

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


class MergeViews(GraphPattern):
    """Two reshapes in a row are one or none, and so are two transposes."""

    ROOT = VIEWS
    SYMBOLIC = True

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        (data,), name, order = op.inputs, op.label.data, op.options.get("order")
        earlier = producer(data, type(op), symbolic=True)
        is_idle = data.type == op.output.type and is_sorted(order or ())
        if earlier and LEVELS in earlier.attributes:
            return
        if earlier or (is_idle and not op.attributes and not is_returned(op)):
            if order is None:
                edit.replace(edit.reshape(data, shape_of(op.output), name))
            else:
                edit.replace(edit.transpose(data, order, name))


class SinkView(GraphPattern):
    """`op(view(x))` becomes `view(op(x))`, for an element-wise op whose other inputs are constants.

    Its parameters are rearranged to match, unless one of them would have to grow.
    """

    ROOT = (nn.ElementwiseOp, nn.ThresholdOp, nn.LookupOp, qnn.QuantizeOp, qnn.DequantizeOp)

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if not any(map(view_of, op.inputs)) or op.output in self.graph.constants:
            return
        step = Step.of(op, self.graph.constants) if op.regions else None
        view, options = view_of(step.data if step else op.inputs[0]), op.options
        if view is None or LEVELS in view.attributes or (op.regions and not step):
            return
        if isinstance(op, qnn.QnnOp) and any(each.ndim for each in scale_and_zero_point(op)):
            return
        signs = [] if options.get("signs") is None else [options["signs"]]
        given = step.parameters if step else [*options.get("thresholds", ()), *signs]
        arrays = [array for each in given if (array := _before(view, each)) is not None]
        if len(arrays) < len(given):
            return
        inputs, changes = [view.inputs[0], *op.inputs[1:]], dict[str, Any]()
        if step:
            tables = [edit.constant(array, f"{op.label.data}.table") for array in arrays]
            inputs = step.with_data(view.inputs[0], tables)
        elif isinstance(op, nn.ThresholdOp):
            changes["signs"] = arrays.pop() if signs else None
            changes["thresholds"] = np.stack(np.broadcast_arrays(*arrays))
        elif isinstance(op, qnn.QnnOp):
            changes["axis"] = -1
        early = edit.copy(op, inputs, Shaped.of(view.inputs[0]).shape, **changes)
        edit.replace(edit.copy(view, [early]))


def _before(view: OperatorOp, array: Array) -> Array | None:
    """An array that broadcasts to the view's result, made to broadcast to its input."""
    if array.size == 1:
        return array.reshape(())
    old, new = Shaped.of(view.inputs[0]).shape, view.result.shape
    array = array.reshape((1,) * (len(new) - array.ndim) + array.shape)
    if isinstance(view, nn.TransposeOp):
        return compact(array.transpose(np.argsort(view.options["order"])))
    # Only the runs of axes along which the array varies are spread out.
    narrow_old, narrow_new = [1] * len(old), [1] * len(new)
    for old_axes, new_axes in () if 0 in old else reshape_groups(old, new):
        if any(array.shape[axis] > 1 for axis in new_axes):
            for narrow, shape, axes in ((narrow_old, old, old_axes), (narrow_new, new, new_axes)):
                for axis in axes:
                    narrow[axis] = int(shape[axis])
    if 0 in old or math.prod(narrow_new) > _LARGEST_SPREAD:
        return None
    moved = compact(np.broadcast_to(array, narrow_new).reshape(narrow_old))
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

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(FoldConstant(graph, self.dequantize))
        # Views merge as they meet, so that only a few travel along a chain.
        graph.sweep(MergeViews(graph), SinkView(graph), revisit=True)
