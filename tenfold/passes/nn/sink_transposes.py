"""nn-sink-transposes: moves transposes toward a graph's results, until they meet and cancel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Operation

from tenfold.analysis.chains import is_returned, producer
from tenfold.analysis.constants import Value
from tenfold.analysis.layers import used_by
from tenfold.dialects import nn, qnn, te
from tenfold.dialects.axes import AxisMap
from tenfold.dialects.conventions import dense_array
from tenfold.dialects.nn.base import is_float
from tenfold.dialects.nn.movement import reshape_groups
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.dialects.sizes import is_bounded
from tenfold.passes.nn.canonicalize import MergeViews
from tenfold.passes.nn.editor import VIEWS, Editor, Order, inverse, is_sorted, picked, shape_of
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


@dataclass(frozen=True)
class SinkTransposesPass(GraphPass):
    """Moves each transpose below the ops that can work in any order of axes.

    Transposes that meet are merged. One before a flattened integer product goes into the weights,
    and one that moves nothing becomes a reshape. An op that a schedule names stays as it is, and
    so does a transpose that is a layer. A layer that is stored in another order afterwards says so
    in `tenfold.file_order` and `tenfold.file_shape`.
    """

    name = "nn-sink-transposes"

    def rewrite(self, graph: Graph) -> None:
        sink_transposes(graph)


def sink_transposes(graph: Graph, *first: GraphPattern) -> None:
    """One sweep from the inputs to the results, so each op meets its inputs in their final form."""
    graph.sweep(
        *first,
        SinkBelowReshape(graph),
        MergeViews(graph),
        FoldIntoWeights(graph),
        SinkBelowOperator(graph),
    )
    graph.sweep(TransposeToReshape(graph))
    graph.sweep(MergeViews(graph))


def run_in(order: Order, op: OperatorOp, edit: Editor, *others: Value, **changes: Any) -> None:
    """Replaces the op by one that works on its data in that order, and a transpose back.

    `others` take the place of the inputs that are not data, and `changes` of properties.
    """
    axis_map = op.get_trait(AxisMap)
    assert axis_map is not None

    def aligned(data: Value) -> Value:
        """An input that broadcasts, made to broadcast against data in that order."""
        shape = shape_of(data)
        if all(size == 1 for size in shape) and len(shape) < len(order):
            return data
        if missing := len(order) - len(shape):
            data = edit.reshape(data, (1,) * missing + shape)
        return edit.transpose(data, order)

    data = list(map(aligned, op.inputs[: axis_map.data]))
    result_order = axis_map.result_order(op, order)
    changes = {**axis_map.renumbered(op, order), **changes}
    shape = picked(shape_of(op.output), result_order)
    moved = edit.copy(op, [*data, *(others or op.inputs[len(data) :])], shape, **changes)
    edit.replace(edit.transpose(moved, inverse(result_order)))


class SinkBelowOperator(GraphPattern):
    """`op(transpose(x), y)` becomes `transpose(op(x, y'))`, for the input that `_leaders` names."""

    SYMBOLIC = True

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._leaders = _leaders(graph)

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if op not in self._leaders or (axis_map := op.get_trait(AxisMap)) is None:
            return
        transpose = producer(op.inputs[self._leaders[op]], nn.TransposeOp, symbolic=True)
        if transpose and axis_map.preferred_order(op) is None:
            order, shapes = transpose.options["order"], map(shape_of, op.inputs[: axis_map.data])
            if all(len(s) == len(order) or _can_widen(s, len(order)) for s in shapes):
                run_in(inverse(order), op, edit)


def _can_reshape(old: Sequence[Any], new: Sequence[Any]) -> bool:
    """Whether an `nn.reshape` between them is valid: only a kept first extent may be unbounded."""
    kept = int(tuple(old[:1]) == tuple(new[:1]))
    return is_bounded((*old[kept:], *new[kept:]))


def _can_widen(shape: Sequence[object], rank: int) -> bool:
    """Whether a reshape can bring it to `rank` with leading axes of size 1."""
    return len(shape) < rank and is_bounded(shape)


def _leaders(graph: Graph) -> dict[Operation, int]:
    """For each op that can follow a layout, the input to follow: the largest, and of those the one
    furthest from the function's arguments. No rewrite changes that, so none is ever undone."""
    depths: dict[Value, float] = {}
    leaders: dict[Operation, int] = {}
    for op in (op for op in graph.block.ops if isinstance(op, te.TensorOp)):
        inputs = op.inputs if isinstance(op, OperatorOp) else used_by(op)
        depth = max((depths.get(value, 0) for value in inputs), default=-math.inf)
        depths.update(dict.fromkeys(op.results, depth + (not isinstance(op, VIEWS))))
        if isinstance(op, OperatorOp) and (axis_map := op.get_trait(AxisMap)):
            ranks = [(_size(each), depths.get(each, 0)) for each in op.inputs[: axis_map.data]]
            leaders[op] = ranks.index(max(ranks))
    return leaders


def _size(tensor: Value) -> int:
    """Its elements, where a symbolic extent counts as a long one."""
    return math.prod(n if isinstance(n, int) else 2**31 for n in Shaped.of(tensor).shape)


class SinkBelowReshape(GraphPattern):
    """`reshape(transpose(x))` becomes `transpose(reshape(x))`, if each run of axes that the reshape
    merges or splits is a run in `x` too."""

    ROOT = nn.ReshapeOp
    SYMBOLIC = True

    def rewrite(self, op: nn.ReshapeOp, edit: Editor) -> None:
        if is_returned(op) or not (view := _transposed_source(op.output)):
            return
        stored, order = view
        sizes, shape = shape_of(stored), shape_of(op.output)
        long = [axis for axis, size in enumerate(sizes) if size != 1]
        runs: dict[int, list[int]] = {}
        for old, new in reshape_groups(picked(sizes, order), shape):
            places = [long.index(order[axis]) for axis in old]
            if places != list(range(places[0], places[-1] + 1)):
                return
            runs[places[0]] = new
        new_order = _with_unit_axes([n for _, run in sorted(runs.items()) for n in run], len(shape))
        new_sizes = picked(shape, new_order)
        if not is_sorted(new_order) and _can_reshape(sizes, new_sizes):
            moved = edit.reshape(stored, new_sizes, op.label.data)
            edit.replace(edit.transpose(moved, inverse(new_order)))


def _with_unit_axes(moving: list[int], rank: int) -> Order:
    """Completes an order with the axes of size 1, so that the channels come last if they can."""
    channels_last = (0, *range(2, rank), 1)[:rank]
    if [axis for axis in channels_last if axis in moving] == moving != sorted(moving):
        return channels_last
    others = iter(moving)
    return tuple(next(others) if axis in moving else axis for axis in range(rank))


def _transposed_source(tensor: Value) -> tuple[Value, Order] | None:
    """The tensor and the order of which this is a reshaped transpose, if it has any elements."""
    if not (reshape := producer(tensor, nn.ReshapeOp, symbolic=True, layers=True)):
        return None
    while earlier := producer(reshape.inputs[0], nn.ReshapeOp, symbolic=True):
        reshape = earlier
    transpose = producer(reshape.inputs[0], nn.TransposeOp, symbolic=True)
    if transpose is None or 0 in transpose.result.shape:
        return None
    return transpose.inputs[0], transpose.options["order"]


class FoldIntoWeights(GraphPattern):
    """A product reads a flattened tensor as it is stored, and its weights are put in that order.

    That reorders its terms, so it is only for integers.
    """

    ROOT = (qnn.DenseOp, nn.MatmulOp)
    SYMBOLIC = True

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        view, weights = _transposed_source(op.inputs[0]), producer(op.inputs[1], te.ConstantOp)
        if view is None or weights is None or is_float(op.result.dtype):
            return
        (stored, order), shape = view, shape_of(op.inputs[0])
        sizes = shape_of(stored)
        kept = next((n for n, axis in enumerate(order) if n != axis), len(order))
        for lead in range(int(not is_bounded(shape[:1])), kept + 1):
            if math.prod(sizes[lead:]) == shape[-1]:
                columns = np.arange(int(shape[-1])).reshape(picked(sizes, order)[lead:])
                columns = columns.transpose(inverse(order[lead:])).ravel()
                axis = -1 if isinstance(op, qnn.DenseOp) else -2
                array = dense_array(weights.value).take(columns, axis)
                inputs = [edit.reshape(stored, shape), edit.constant(array, weights.label.data)]
                return edit.replace(edit.copy(op, [*inputs, *op.inputs[2:]], shape_of(op.output)))


class TransposeToReshape(GraphPattern):
    """A transpose that moves only axes of size 1 is a reshape."""

    ROOT = nn.TransposeOp
    SYMBOLIC = True

    def rewrite(self, op: nn.TransposeOp, edit: Editor) -> None:
        old, new = shape_of(op.inputs[0]), shape_of(op.output)
        moving = [axis for axis in op.options["order"] if old[axis] != 1]
        if is_sorted(moving) and _can_reshape(old, new):
            edit.replace(edit.reshape(op.inputs[0], new, op.label.data))
