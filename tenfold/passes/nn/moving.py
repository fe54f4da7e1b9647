"""Writes the transposes and reshapes of a rewrite, and keeps each layer's place in its file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from numpy.typing import NDArray
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Operation
from xdsl.pattern_rewriter import PatternRewriter

from tenfold.analysis.chains import is_returned, is_scheduled
from tenfold.analysis.layers import file_layout
from tenfold.dialects import nn, te
from tenfold.dialects.axes import AxisMap
from tenfold.dialects.conventions import dense_array, dense_attribute, named
from tenfold.dialects.model_attributes import FILE_ORDER, FILE_SHAPE, LAYER
from tenfold.dialects.operator import OperatorOp, Options, Shaped
from tenfold.language.arithmetic import Value
from tenfold.language.operation import open_sizes

Order = tuple[int, ...]
"""Of a transpose: axis n of its result is axis `order[n]` of its data."""
_Op = TypeVar("_Op", bound=Operation)


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def picked(items: Sequence[Any], order: Sequence[int]) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


def shape_of(tensor: Value) -> tuple[Any, ...]:
    """The tensor's extents. Each is an `int`, or else the value that holds it."""
    shape = Shaped.of(tensor).shape
    sizes = iter(open_sizes(tensor) if "?" in shape else ())
    return tuple(n if isinstance(n, int) else next(sizes) for n in shape)


def can_reshape(old: Sequence[Any], new: Sequence[Any]) -> bool:
    """Whether `nn.reshape` can say it: only a first extent that is kept may be symbolic."""
    kept = int(tuple(old[:1]) == tuple(new[:1]))
    return all(isinstance(size, int) for size in (*old[kept:], *new[kept:]))


def producer(tensor: Value, kind: type[_Op], even_layers: bool = False) -> _Op | None:
    """The op of that kind that gives the tensor, unless a schedule names it or it is a layer."""
    op = tensor.owner
    if not isinstance(op, kind) or is_scheduled(op):
        return None
    return op if even_layers or LAYER not in op.attributes else None


class Mover:
    """Inserts ops in front of `op`, and then replaces it.

    `made` holds the transposes that earlier rewrites of the block wrote, so that they are shared.
    """

    def __init__(
        self, op: OperatorOp, rewriter: PatternRewriter, made: dict[tuple[Value, Order], Value]
    ) -> None:
        self._op, self._rewriter, self._made = op, rewriter, made

    def transposed(self, tensor: Value, order: Order) -> Value:
        """The tensor in that order. It merges with a transpose, and folds into a constant."""
        if earlier := producer(tensor, nn.TransposeOp, even_layers=True):
            tensor, order = earlier.inputs[0], picked(earlier.options["order"], order)
        if order == tuple(sorted(order)):
            return tensor
        if (tensor, order) not in self._made or not self._made[tensor, order].uses:
            if constant := producer(tensor, te.ConstantOp):
                result = self.constant(constant, dense_array(constant.value).transpose(order))
            else:
                result = self._transpose(tensor, order, f"{_name(tensor)}.transposed").output
            self._made[tensor, order] = result
        return self._made[tensor, order]

    def reshaped(self, tensor: Value, shape: Sequence[Any]) -> Value:
        """The tensor in that shape. It merges with a reshape, and folds into a constant."""
        if earlier := producer(tensor, nn.ReshapeOp):
            tensor = earlier.inputs[0]
        if shape_of(tensor) == tuple(shape):
            return tensor
        if constant := producer(tensor, te.ConstantOp):
            return self.constant(constant, dense_array(constant.value).reshape(shape))
        return self.reshape(tensor, shape, f"{_name(tensor)}.reshaped").output

    def constant(self, like: te.ConstantOp, array: NDArray[Any]) -> Value:
        op = te.ConstantOp(like.label.data, dense_attribute(array))
        op.location = like.location
        return named(self._rewriter.insert(op).output, like.label.data)

    def reshape(self, tensor: Value, shape: Sequence[Any], name: str) -> OperatorOp:
        """A new `nn.reshape`, even if it changes nothing."""
        sizes = tuple(size if isinstance(size, int) else -1 for size in shape)
        result = Shaped(tuple(shape), Shaped.of(tensor).dtype)
        return self._insert(nn.ReshapeOp, name, [tensor], result, {"shape": sizes})

    def copy(self, inputs: Sequence[Value], shape: Sequence[Any], options: Options) -> OperatorOp:
        """The op again, with other inputs and properties."""
        op, regions = self._op, [region.clone() for region in self._op.regions]
        result = Shaped(tuple(shape), op.result.dtype)
        return self._insert(type(op), op.label.data, inputs, result, options, regions)

    def run_in(self, order: Order, *, last_inputs: Sequence[Value] = (), **changed: Any) -> None:
        """Replaces the op by one that works on its data in that order, and a transpose back.

        `last_inputs` take the place of those that are not data, and `changed` of properties.
        """
        op, axis_map = self._op, self._op.get_trait(AxisMap)
        assert axis_map is not None
        data = [self._aligned(tensor, order) for tensor in op.inputs[: axis_map.data]]
        inputs = [*data, *(last_inputs or op.inputs[len(data) :])]
        result_order = axis_map.result_order(op, order)
        shape = picked(shape_of(op.output), result_order)
        moved = self.copy(inputs, shape, {**axis_map.renumbered(op, order), **changed})
        self.replace_by_view(moved, inverse(result_order))

    def replace_by_view(self, stored: OperatorOp, order: Order) -> None:
        """Replaces the op by `stored.transpose(order)`, reshaped if it must be.

        `stored` becomes the layer that the op was, unless that is one of the function's results.
        """
        op, shape = self._op, shape_of(self._op.output)
        if order == tuple(sorted(order)) and shape_of(stored.output) == shape:
            return self.replace(stored)
        if is_returned(op):
            outer = self._transpose(stored.output, order, op.label.data)
            if shape_of(outer.output) != shape:
                outer = self.reshape(outer.output, shape, op.label.data)
            outer.attributes = dict(op.attributes)
            for use in [use for use in op.output.uses if isinstance(use.operation, ReturnOp)]:
                use.operation.operands[use.index] = outer.output
        else:
            stored.attributes = op.attributes | _file_layout(op, order)
        view = self.reshaped(self.transposed(stored.output, order), shape)
        self._finish(view)

    def replace(self, new: OperatorOp) -> None:
        """Replaces the op by a new one, which takes its attributes."""
        new.attributes = dict(self._op.attributes)
        self._finish(new.output)

    def replace_by_move(self, tensor: Value, order: Order) -> None:
        """Replaces the op by `tensor.transpose(order)`, reshaped if it must be.

        A layer and a result need an op of their own, so they keep one even if nothing moves.
        """
        op, shape = self._op, shape_of(self._op.output)
        if LAYER not in op.attributes and not is_returned(op):
            self._finish(self.reshaped(self.transposed(tensor, order), shape))
        elif order == tuple(sorted(order)) and can_reshape(shape_of(tensor), shape):
            self.replace(self.reshape(tensor, shape, op.label.data))
        else:
            self.replace(self._transpose(tensor, order, op.label.data))

    def _aligned(self, tensor: Value, order: Order) -> Value:
        """An input that broadcasts, made to broadcast against data in that order."""
        shape = shape_of(tensor)
        if len(shape) < len(order):
            if all(size == 1 for size in shape):
                return tensor
            tensor = self.reshaped(tensor, (1,) * (len(order) - len(shape)) + shape)
        return self.transposed(tensor, order)

    def _transpose(self, tensor: Value, order: Order, name: str) -> OperatorOp:
        result = Shaped(picked(shape_of(tensor), order), Shaped.of(tensor).dtype)
        return self._insert(nn.TransposeOp, name, [tensor], result, {"order": order})

    def _insert(
        self, kind: type[OperatorOp], name: str, inputs: Sequence[Value], result: Shaped, *more: Any
    ) -> OperatorOp:
        sizes = [size for size in result.shape if not isinstance(size, int)]
        op = kind.make(name, inputs, sizes, result, *more)
        op.location = self._op.location
        named(op.output, name)
        return self._rewriter.insert(op)

    def _finish(self, result: Value) -> None:
        """Replaces the op's uses, and erases what only it needed."""
        pending = [result, *self._op.inputs]
        self._rewriter.replace(self._op, [], [result])
        while pending:
            op = pending.pop().owner
            is_live = isinstance(op, OperatorOp | te.ConstantOp) and op.parent is not None
            if is_live and not op.output.uses and LAYER not in op.attributes:
                pending += op.operands
                self._rewriter.erase(op)


def _name(tensor: Value) -> str:
    owner = tensor.owner
    return owner.label.data if isinstance(owner, te.TensorOp) else tensor.name_hint or "input"


def _file_layout(op: OperatorOp, order: Order) -> dict[str, Attribute]:
    """What a layer says of its file's tensor, once its result is `stored.transpose(order)`."""
    if LAYER not in op.attributes:
        return {}
    shape = op.result.shape
    if earlier := file_layout(op):
        order, shape = picked(order, earlier.order), earlier.shape
    lists = (DenseArrayBase.from_list(i64, each) for each in (order, shape))
    return dict(zip((FILE_ORDER, FILE_SHAPE), lists, strict=True))
