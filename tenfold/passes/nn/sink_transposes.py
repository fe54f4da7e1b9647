"""nn-sink-transposes: moves transposes toward a graph's results, until they meet and cancel."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)

from tenfold.analysis.chains import is_returned, is_scheduled
from tenfold.analysis.layers import used_by
from tenfold.dialects import nn, qnn, te
from tenfold.dialects.axes import AxisMap
from tenfold.dialects.conventions import dense_array
from tenfold.dialects.model_attributes import FILE_ORDER, LAYER
from tenfold.dialects.nn.movement import reshape_groups
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.language.arithmetic import Value
from tenfold.passes.nn.moving import (
    Mover,
    Order,
    can_reshape,
    inverse,
    picked,
    producer,
    shape_of,
)


@dataclass(frozen=True)
class SinkTransposesPass(ModulePass):
    """Moves each transpose below the ops that can work in any order of axes.

    Transposes that meet are merged. One of a constant is folded, one before a flattened product
    goes into the weights, and one that moves nothing becomes a reshape. An op that a schedule
    names stays as it is, and so does a transpose that is a layer. A layer that is stored in
    another order afterwards says so in `tenfold.file_order` and `tenfold.file_shape`.
    """

    name = "nn-sink-transposes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sink_transposes(op)


@dataclass
class LayoutPattern(RewritePattern):
    """A rewrite of one operator that no schedule names."""

    made: dict[tuple[Value, Order], Value] = field(default_factory=dict)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, OperatorOp) and not is_scheduled(op):
            self.rewrite(op, Mover(op, rewriter, self.made))

    @abstractmethod
    def rewrite(self, op: OperatorOp, mover: Mover) -> None: ...


def sink_transposes(module: ModuleOp, *first: LayoutPattern) -> None:
    """One walk from the inputs to the results. Each op meets its inputs in their final form."""
    for function in (op for op in module.ops if isinstance(op, func.FuncOp)):
        if not any(isinstance(op, OperatorOp) for op in function.body.walk()):
            continue
        patterns = [*first, MergeTransposes(), SinkBelowReshape(), FoldIntoWeights()]
        patterns += [SinkBelowOperator(leaders=_leaders(function)), RunBeforeFlattening()]
        for pattern in patterns:
            pattern.made = patterns[0].made
        for group in ([MergeReshapes()], patterns, [TransposeToReshape()], [MergeReshapes()]):
            applier = GreedyRewritePatternApplier(list(group), dce_enabled=False)
            PatternRewriteWalker(applier, apply_recursively=False).rewrite_region(function.body)


class MergeTransposes(LayoutPattern):
    """A transpose of a transpose is one or none, and that of a constant is a constant."""

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        if not isinstance(op, nn.TransposeOp):
            return
        (data,), order = op.inputs, op.options["order"]
        if earlier := producer(data, nn.TransposeOp):
            mover.replace_by_move(earlier.inputs[0], picked(earlier.options["order"], order))
        elif producer(data, te.ConstantOp) or order == tuple(sorted(order)):
            mover.replace_by_move(data, order)


@dataclass
class SinkBelowOperator(LayoutPattern):
    """`op(transpose(x), y)` becomes `transpose(op(x, y'))`, if that is its leading input."""

    leaders: dict[Operation, int] = field(default_factory=dict)

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        axis_map = op.get_trait(AxisMap)
        if axis_map is None or axis_map.preferred_order(op) is not None:
            return
        if transpose := producer(op.inputs[self.leaders[op]], nn.TransposeOp):
            order, shapes = transpose.options["order"], map(shape_of, op.inputs[: axis_map.data])
            if all(len(s) == len(order) or _can_widen(s, len(order)) for s in shapes):
                mover.run_in(inverse(order))


def _can_widen(shape: Sequence[object], rank: int) -> bool:
    return len(shape) < rank and all(isinstance(size, int) for size in shape)


def _leaders(function: func.FuncOp) -> dict[Operation, int]:
    """For each op that can follow a layout, the input to follow: the largest, and of those the one
    furthest from the function's arguments. No rewrite changes that, so none is ever undone."""
    depths: dict[Value, float] = {}
    leaders: dict[Operation, int] = {}
    for op in (op for op in function.body.walk() if isinstance(op, te.TensorOp)):
        depth = max((depths.get(value, 0) for value in used_by(op)), default=-math.inf)
        moves = isinstance(op, nn.TransposeOp | nn.ReshapeOp)
        depths.update(dict.fromkeys(op.results, depth + (not moves)))
        if isinstance(op, OperatorOp) and (axis_map := op.get_trait(AxisMap)):
            ranks = [(_size(each), depths.get(each, 0)) for each in op.inputs[: axis_map.data]]
            leaders[op] = ranks.index(max(ranks))
    return leaders


def _size(tensor: Value) -> int:
    """Its elements, where a symbolic extent counts as a long one."""
    return math.prod(n if isinstance(n, int) else 2**31 for n in Shaped.of(tensor).shape)


class SinkBelowReshape(LayoutPattern):
    """`reshape(transpose(x))` becomes `transpose(reshape(x))`, if each run of axes that the reshape
    merges or splits is a run in `x` too."""

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        if not isinstance(op, nn.ReshapeOp) or not (view := _transposed_source(op.output)):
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
        new_sizes, moves = picked(shape, new_order), new_order != tuple(sorted(new_order))
        if moves and can_reshape(sizes, new_sizes) and not is_returned(op):
            moved = mover.reshape(stored, new_sizes, op.label.data)
            mover.replace_by_view(moved, inverse(new_order))


def _with_unit_axes(moving: list[int], rank: int) -> Order:
    """Completes an order with the axes of size 1, so that the channels come last if they can."""
    channels_last = (0, *range(2, rank), 1)[:rank]
    if [axis for axis in channels_last if axis in moving] == moving != sorted(moving):
        return channels_last
    others = iter(moving)
    return tuple(next(others) if axis in moving else axis for axis in range(rank))


def _transposed_source(tensor: Value) -> tuple[Value, Order] | None:
    """The tensor and the order of which this is a reshaped transpose, if it has any elements."""
    if not (reshape := producer(tensor, nn.ReshapeOp, even_layers=True)):
        return None
    while earlier := producer(reshape.inputs[0], nn.ReshapeOp):
        reshape = earlier
    transpose = producer(reshape.inputs[0], nn.TransposeOp)
    if transpose is None or 0 in transpose.result.shape:
        return None
    return transpose.inputs[0], transpose.options["order"]


class RunBeforeFlattening(LayoutPattern):
    """An element-wise op of a flattened transpose runs first, so that the two reach a product."""

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        axis_map = op.get_trait(AxisMap)
        if axis_map is None or not axis_map.ignores_axes(op) or FILE_ORDER in op.attributes:
            return
        data, *others = op.inputs[: axis_map.data]
        if (view := _transposed_source(data)) is None or shape_of(data) != shape_of(op.output):
            return
        stored, order = view
        if all(_size(each) == 1 and len(shape_of(each)) <= len(order) for each in others):
            moved = mover.copy([stored, *op.inputs[1:]], shape_of(stored), op.options)
            mover.replace_by_view(moved, order)


class FoldIntoWeights(LayoutPattern):
    """A product reads a flattened tensor as it is stored, and its weights are put in that order."""

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        if not isinstance(op, qnn.DenseOp | nn.MatmulOp):
            return
        view, weights = _transposed_source(op.inputs[0]), producer(op.inputs[1], te.ConstantOp)
        if view is None or weights is None:
            return
        (stored, order), shape = view, shape_of(op.inputs[0])
        sizes = shape_of(stored)
        kept = next((n for n, axis in enumerate(order) if n != axis), len(order))
        for lead in range(int(not isinstance(shape[0], int)), kept + 1):
            if math.prod(sizes[lead:]) == shape[-1]:
                columns = np.arange(shape[-1]).reshape(picked(sizes, order)[lead:])
                columns = columns.transpose(inverse(order[lead:])).ravel()
                axis = -1 if isinstance(op, qnn.DenseOp) else -2
                array = dense_array(weights.value).take(columns, axis)
                inputs = [mover.reshaped(stored, shape), mover.constant(weights, array)]
                new = mover.copy([*inputs, *op.inputs[2:]], shape_of(op.output), op.options)
                return mover.replace(new)


class TransposeToReshape(LayoutPattern):
    """A transpose that moves only axes of size 1 is a reshape."""

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        if isinstance(op, nn.TransposeOp):
            old, new = shape_of(op.inputs[0]), shape_of(op.output)
            moving = [axis for axis in op.options["order"] if old[axis] != 1]
            if moving == sorted(moving) and can_reshape(old, new):
                mover.replace(mover.reshape(op.inputs[0], new, op.label.data))


class MergeReshapes(LayoutPattern):
    """A reshape of a reshape is one or none."""

    def rewrite(self, op: OperatorOp, mover: Mover) -> None:
        if isinstance(op, nn.ReshapeOp):
            earlier = producer(data := op.inputs[0], nn.ReshapeOp)
            is_spare = shape_of(data) == shape_of(op.output) and LAYER not in op.attributes
            if earlier or (is_spare and not is_returned(op)):
                data = earlier.inputs[0] if earlier else data
                mover.replace_by_move(data, tuple(range(len(shape_of(data)))))
