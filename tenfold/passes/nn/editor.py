"""Writes the ops of a graph rewrite, and keeps each layer's name and its layout in the file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Operation, Region
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from tenfold.analysis.chains import Chain, Step, is_inner_layer, is_returned, producer
from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import Array
from tenfold.analysis.layers import FileLayout, file_layout
from tenfold.dialects import bnn, nn, te
from tenfold.dialects.conventions import dense_array, dense_attribute, named
from tenfold.dialects.model_attributes import (
    AS_LEVELS,
    FILE_ORDER,
    FILE_SHAPE,
    LAYER,
    LAYER_ATTRIBUTES,
    LEVELS,
    QUANTIZER_ATTRIBUTES,
)
from tenfold.dialects.nn.movement import reshape_groups
from tenfold.dialects.operator import OperatorOp, Options, Shaped
from tenfold.dialects.sizes import integers_attribute, is_bounded
from tenfold.language.operation import Splice, elementwise, open_sizes

Order = tuple[int, ...]
"""Of a transpose: axis n of its result is axis `order[n]` of its data."""
Transposes = dict[tuple[Value, Order], Value]
VIEWS = (nn.ReshapeOp, nn.TransposeOp)


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def picked(items: Sequence[Any], order: Sequence[int]) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


def is_sorted(order: Sequence[int]) -> bool:
    return list(order) == sorted(order)


def shape_of(tensor: Value) -> tuple[Any, ...]:
    """The tensor's extents. Each is an `int`, a `Size`, or else the value that holds it."""
    shape = Shaped.of(tensor).shape
    sizes = iter(open_sizes(tensor))
    return tuple(n if is_bounded([n]) else next(sizes) for n in shape)


def view_of(value: Value) -> OperatorOp | None:
    """The reshape or transpose that gives `value`, unless it is a transpose of a reshape.

    A run of such ops comes to one transpose and then one reshape, which a layer's `file_order` and
    `file_shape` can describe. So it need not move any element.
    """
    op = producer(value, VIEWS)
    shuffles = isinstance(op, nn.TransposeOp) and isinstance(op.inputs[0].owner, nn.ReshapeOp)
    return None if shuffles else op


def order_before(view: OperatorOp, order: Sequence[int]) -> Order | None:
    """The order of the view's input that runs through the elements as `order` does through the
    view's result. A reshape has none if `order` separates axes that it has split."""
    if isinstance(view, nn.TransposeOp):
        return picked(view.options["order"], order)
    old, new = Shaped.of(view.inputs[0]).shape, view.result.shape
    if is_sorted(order) or 0 in old:
        return tuple(range(len(old)))
    long, runs = [axis for axis in order if new[axis] != 1], dict[int, list[int]]()
    for old_axes, new_axes in reshape_groups(old, new):
        start = long.index(new_axes[0])
        if long[start : start + len(new_axes)] != new_axes:
            return None
        runs[start] = old_axes
    moving = (axis for _, run in sorted(runs.items()) for axis in run)
    return tuple(axis if size == 1 else next(moving) for axis, size in enumerate(old))


@dataclass
class Editor:
    """Inserts ops before `anchor`, and then replaces that op.

    `transposes` holds those that earlier rewrites inserted, if they may be used again.
    """

    rewriter: PatternRewriter
    anchor: Operation
    transposes: Transposes | None = None
    _inserted: list[Operation] = field(default_factory=list[Operation])

    def at(self, anchor: Operation) -> Editor:
        return Editor(self.rewriter, anchor)

    def insert(self, op: Operation, name: str) -> Value:
        op.location = self.anchor.location
        self._inserted.append(self.rewriter.insert(op, InsertPoint.before(self.anchor)))
        return named(op.results[0], name)

    def constant(self, array: Array, name: str) -> Value:
        return self.insert(te.ConstantOp(name, dense_attribute(np.asarray(array))), name)

    def call(
        self,
        kind: type[OperatorOp],
        inputs: Sequence[Value],
        name: str,
        out_dtype: str | None = None,
        /,
        **options: Any,
    ) -> Value:
        """A new op of that kind, on constant shapes. `options` are its properties."""
        result = kind.infer(list(map(Shaped.of, inputs)), kind.with_defaults(options), out_dtype)
        return self._make(kind, inputs, name, result, options)

    def copy(
        self, op: OperatorOp, inputs: Sequence[Value], result_shape: Any = None, /, **changes: Any
    ) -> Value:
        """An op like `op` on other inputs, with these of its properties changed. Where sizes are
        symbolic, give the shape of its result."""
        options, dtype = {**op.options, **changes}, op.result.dtype
        if result_shape is None:
            result = op.infer(list(map(Shaped.of, inputs)), options, dtype)
        else:
            result = Shaped(tuple(result_shape), dtype)
        regions = [region.clone() for region in op.regions]
        value = self._make(type(op), inputs, op.label.data, result, options, regions)
        self._inserted[-1].attributes = {
            k: v for k, v in op.attributes.items() if k in QUANTIZER_ATTRIBUTES
        }
        return value

    def elementwise(self, function: Callable[..., Any], inputs: Sequence[Any], name: str) -> Value:
        """A new `nn.elementwise`. An input may be an array."""
        splice = Splice()
        values = (
            self.constant(each, f"{name}.table") if isinstance(each, np.ndarray) else each
            for each in inputs
        )
        (op,) = splice.ops(elementwise(function, list(map(splice.tensor, values)), name))
        return self.insert(op, name)

    def reshape(self, value: Value, shape: Sequence[Any], name: str = "") -> Value:
        """`value` in that shape. It merges with a reshape, and folds into a constant."""
        earlier = producer(value, nn.ReshapeOp, symbolic=True)
        value = earlier.inputs[0] if earlier and LEVELS not in earlier.attributes else value
        if shape_of(value) == tuple(shape):
            return value
        if constant := producer(value, te.ConstantOp):
            return self.constant(dense_array(constant.value).reshape(shape), constant.label.data)
        return self._reshape(value, shape, name or f"{_name(value)}.reshaped")

    def transpose(self, value: Value, order: Sequence[int], name: str = "") -> Value:
        """`value` in that order. It merges with a transpose, and folds into a constant."""
        earlier, order = producer(value, nn.TransposeOp, symbolic=True, layers=True), tuple(order)
        if earlier and LEVELS not in earlier.attributes:
            value, order = earlier.inputs[0], picked(earlier.options["order"], order)
        if is_sorted(order):
            return value
        made = {} if self.transposes is None else self.transposes
        if (value, order) not in made or not made[value, order].uses:
            if constant := producer(value, te.ConstantOp):
                new = self.constant(dense_array(constant.value).transpose(order), _name(value))
            else:
                result = Shaped(picked(shape_of(value), order), Shaped.of(value).dtype)
                name = name or f"{_name(value)}.transposed"
                new = self._make(nn.TransposeOp, [value], name, result, {"order": order})
            made[value, order] = new
        return made[value, order]

    def moved_source(self, chain: Chain) -> Value:
        """The source of the chain after the chain's moves, without its steps."""
        value = chain.source
        for op in chain.moves:
            value = op.output if op.inputs[0] is value else self.copy(op, [value])
        return value

    def after_steps(self, value: Value, steps: Sequence[Step]) -> Value:
        """`value` through copies of these steps."""
        for step in steps:
            arrays = step.parameters if step.op.regions else ()
            others = [self.constant(each, f"{step.op.label.data}.table") for each in arrays]
            value = self.copy(step.op, step.with_data(value, others))
        return value

    def take_layer(self) -> dict[str, Any]:
        """Takes from the anchor the attributes that make it a layer."""
        attributes, keys = self.anchor.attributes, (*LAYER_ATTRIBUTES, AS_LEVELS)
        return {key: attributes.pop(key) for key in [*attributes] if key in keys}

    def move_layer(self, value: Value) -> None:
        """Ends the anchor's layer at `value`, which has the anchor's shape. If that is a view, the
        layer ends beneath it, and says in `file_order` and `file_shape` how the file shows it."""
        shape = Shaped.of(value).shape
        order, shape = file_layout(self.anchor) or FileLayout(tuple(range(len(shape))), shape)
        marks = self.take_layer()
        while (view := producer(value, VIEWS)) and _can_be_marked(view.inputs[0]):
            if (earlier := order_before(view, order)) is None:
                break
            value, order = view.inputs[0], earlier
            marks[FILE_ORDER] = DenseArrayBase.from_list(i64, order)
            marks[FILE_SHAPE] = integers_attribute(shape)
        cast(Operation, value.owner).attributes.update(marks)

    def replace(self, value: Value) -> None:
        """Puts `value` in the anchor's place, with its attributes. Erases what is then unused.

        A layer and a result need an op of their own, so they get a copy if `value` has none.
        """
        op = self.anchor
        if not _can_be_marked(value) and (LAYER in op.attributes or is_returned(op)):
            value = self._reshape(value, shape_of(value), _name(op.results[0]))
        if is_inner_layer(op):
            self.move_layer(value)
        if _can_be_marked(value):
            kept = {k: v for k, v in op.attributes.items() if k not in QUANTIZER_ATTRIBUTES}
            cast(Operation, value.owner).attributes.update(kept)
        pending: list[Any] = [*self._inserted, *(each.owner for each in op.operands)]
        self.rewriter.replace(op, [], [value])
        while pending:
            if _is_unused(each := pending.pop()):
                pending += [operand.owner for operand in each.operands]
                self.rewriter.erase(each)

    def undo(self) -> None:
        """Erases what it has inserted, for a rewrite that turns out to be impossible."""
        for op in reversed(self._inserted):
            self.rewriter.erase(op)

    def _reshape(self, value: Value, shape: Sequence[Any], name: str) -> Value:
        sizes = tuple(size if is_bounded([size]) else -1 for size in shape)
        result = Shaped(tuple(shape), Shaped.of(value).dtype)
        if -1 in sizes[1:]:  # A copy, which only a transpose can say of such a shape.
            return self._make(
                nn.TransposeOp, [value], name, result, {"order": (*range(len(shape)),)}
            )
        return self._make(nn.ReshapeOp, [value], name, result, {"shape": sizes})

    def _make(
        self,
        kind: type[OperatorOp],
        inputs: Sequence[Value],
        name: str,
        result: Shaped,
        options: Options,
        regions: Sequence[Region] = (),
    ) -> Value:
        sizes = [size for size in result.shape if not is_bounded([size])]
        return self.insert(kind.make(name, inputs, sizes, result, options, regions), name)


def _name(tensor: Value) -> str:
    owner = tensor.owner
    return owner.label.data if isinstance(owner, te.TensorOp) else tensor.name_hint or "input"


def _can_be_marked(value: Value) -> bool:
    """Whether an op computes `value` that is not yet a layer or a result."""
    op = producer(value, (OperatorOp, bnn.LayerOp), symbolic=True)
    return op is not None and LAYER not in op.attributes and not is_returned(op)


def _is_unused(op: Any) -> bool:
    is_pure = isinstance(op, OperatorOp | te.ConstantOp | bnn.LayerOp)
    return is_pure and bool(op.parent) and not op.results[0].uses and LAYER not in op.attributes
