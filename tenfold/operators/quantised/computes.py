"""Writes the `te` ops that take the place of one `qnn` op."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import IntegerType, ModuleOp, TensorType
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import Rewriter

from tenfold.analysis.index import IndexExpr, IndexLike, Var, as_index
from tenfold.dialects import qnn, te
from tenfold.dialects.conventions import dense_array, dense_attribute, named
from tenfold.dialects.sizes import UNBOUNDED
from tenfold.language.arithmetic import INDEX, Value
from tenfold.language.dot_intrinsic import DotIntrinsic
from tenfold.language.loop_writer import LoopWriter
from tenfold.language.te.instructions import value_type
from tenfold.symbolic.sizes import Size, as_extent, axes_of, is_extent
from tenfold.target.cpu import Target

Axes = Sequence[tuple[str, IndexLike]]
"""The name and the extent of each."""


def known_value(tensor: Value) -> NDArray[Any] | None:
    """The elements of a `te.constant`."""
    owner = tensor.owner
    return dense_array(owner.value) if isinstance(owner, te.ConstantOp) else None


def quantised_functions(module: ModuleOp) -> list[func.FuncOp]:
    """The functions that have `qnn` ops on tensors."""
    functions = [f for f in module.ops if isinstance(f, func.FuncOp) and len(f.body.blocks) == 1]
    return [f for f in functions if any(isinstance(op, qnn.QnnOp) for op in f.body.ops)]


def drop_unused_constants(block: Block) -> None:
    """Erases the constants that nothing reads, such as weights that have been packed."""
    for op in list(block.ops):
        if isinstance(op, te.ConstantOp) and not op.output.uses:
            block.erase_op(op)


class Slice(NamedTuple):
    tensor: Value
    origin: Sequence[IndexLike]
    extents: Sequence[int]
    """The extents of its last dimensions. The others are 1."""


class Replacement:
    """Collects the ops, until `finish` puts them in the place of `op`."""

    def __init__(self, op: qnn.QnnOp, target: Target) -> None:
        self.op, self.name, self.target = op, op.label.data, target
        self.top = LoopWriter(Block())
        self.sizes: dict[Var, Value] = {}
        self.open_axes = axes_of(n for v in (*op.inputs, op.output) for n in qnn.Shaped.of(v).shape)
        for axis in self.open_axes:
            self.top.define(axis, self.top.add(te.SizeOp(Size(axis.expr))).result)
        self.axes = [(name, self._extent(extent)) for name, extent in op.spatial_axes()]
        """The axes of the op's result."""

    def _extent(self, extent: int | Size | SSAValue[Any]) -> IndexExpr:
        if isinstance(extent, int | Size):
            return as_index(extent)
        self.sizes[var := Var(extent.name_hint or "size")] = extent
        return self.top.define(var, extent)

    def constant(self, role: str, array: NDArray[Any]) -> Value:
        label = self._label(role)
        return named(self.top.add(te.ConstantOp(label, dense_attribute(array))).output, label)

    def compute(self, role: str, axes: Axes, dtype: str, body: Callable[[Formula], Value]) -> Value:
        """A new compute, named after the op and `role`, whose element `body` writes."""
        block = Block(arg_types=[INDEX] * len(axes))
        block.add_op(te.YieldOp(body(Formula(self, block))))
        label, (sizes, type_) = self._label(role), self._type([n for _, n in axes], dtype)
        return self._add(te.ComputeOp(label, sizes, [type_], block), axes)

    def tiles(
        self,
        role: str,
        axes: Axes,
        steps: Axes,
        dot: DotIntrinsic,
        slices: Callable[[Formula], Sequence[Slice]],
    ) -> Value:
        """A new tensor that sums `dot` over `steps`. Its axes are `axes` and then all the lanes."""
        intrinsic = named(self.top.add(dot.emit()).result, dot.name)
        block = Block(arg_types=[INDEX] * (len(axes) + len(steps)))
        f = Formula(self, block)
        parts = slices(f)
        origins = [f.index(index) for part in parts for index in part.origin]
        ones = [[1] * (len(part.origin) - len(part.extents)) + list(part.extents) for part in parts]
        extents = [f.index(extent) for row in ones for extent in row]
        block.add_op(te.ApplyOp(intrinsic, [part.tensor for part in parts], origins, extents, []))
        sizes, type_ = self._type([*(extent for _, extent in axes), dot.lanes], "int32")
        bounds = [self.top.index(end) for _, extent in steps for end in (0, extent)]
        op = te.TensorComputeOp(self._label(role), sizes, bounds, [type_], block)
        return self._add(op, [*axes, *steps])

    def _label(self, role: str) -> str:
        return f"{self.name}.{role}" if role else self.name

    def _type(self, shape: Sequence[IndexLike], dtype: str) -> tuple[list[Value], TensorType[Any]]:
        extents = list(map(as_index, shape))
        if all(map(is_extent, extents)):
            return [], qnn.Shaped(tuple(map(as_extent, extents)), dtype).type
        static = tuple(UNBOUNDED if extent.value is None else extent.value for extent in extents)
        sizes = [self.top.index(extent) for extent in extents if extent.value is None]
        return sizes, qnn.Shaped(static, dtype).type

    def _add(self, op: te.ComputeOp | te.TensorComputeOp, axes: Axes) -> Value:
        te.set_axis_names(op, op.body.block.args, [name for name, _ in axes])
        op.location = self.op.location
        return named(self.top.add(op).outputs[0], op.label.data)

    def finish(self, body: Callable[[Formula], Value]) -> Value:
        """Replace the op by all that was written, and by a compute with its name and axes."""
        result = self.compute("", self.axes, self.op.result.dtype, body)
        block = self.top.scopes[0].block
        ops = [block.detach_op(op) for op in list(block.ops)]
        ops[-1].attributes = self.op.attributes | ops[-1].attributes
        Rewriter.replace_op(self.op, ops, [result])
        return result


class Formula(LoopWriter):
    """The region of a compute, whose element is at `point`."""

    def __init__(self, replacement: Replacement, block: Block) -> None:
        super().__init__(block)
        self.replacement = replacement
        for var, size in replacement.sizes.items():
            self.define(var, size)
        for axis in replacement.open_axes:
            self.define(axis, self.add(te.SizeOp(Size(axis.expr))).result)
        self.point = [self.define(Var("axis"), argument) for argument in block.args]

    def read(self, tensor: Value, indices: Iterable[IndexLike]) -> Value:
        return self.add(te.ReadOp(tensor, [self.index(index) for index in indices])).result

    def read_as(self, tensor: Value, indices: Iterable[IndexLike], type_: IntegerType) -> Value:
        signed = not qnn.Shaped.of(tensor).dtype.startswith("u")
        return self.resize(self.read(tensor, indices), type_, signed)

    def parameter(self, role: str, values: ArrayLike, dtype: str) -> Value:
        """This element's entry of an array that broadcasts against the compute, as in NumPy."""
        array = np.asarray(values).astype(dtype)
        first = array.flat[0] if array.size else np.zeros((), dtype)
        if array.tobytes() == first.tobytes() * array.size:
            return self.number(first, value_type(dtype))
        pairs = zip(self.point[-array.ndim :], array.shape, strict=True)
        indices = [index for index, extent in pairs if extent != 1]
        return self.read(self.replacement.constant(role, array.squeeze()), indices)

    def less(self, value: Value, role: str, values: ArrayLike) -> Value:
        """An integer minus a parameter."""
        if not np.any(values):
            return value
        return self.minus(value, self.parameter(role, values, f"int{value.type.bitwidth}"))

    def either(
        self,
        margins: Iterable[IndexExpr],
        then: Callable[[], Value],
        otherwise: Callable[[], Value],
    ) -> Value:
        """`then` where no margin is negative. Only the chosen side is evaluated."""
        if not (conditions := self.undecided(margins)):
            return then()
        condition, regions, types = self.test(conditions), list[Region](), list[Any]()
        for side in (then, otherwise):
            with self.block() as block:
                types = list(self.add(scf.YieldOp(side())).operand_types)
            regions.append(Region(block))
        return self.add(scf.IfOp(condition, types, regions[0], regions[1])).results[0]

    def sum(
        self, axes: Axes, term: Callable[[list[IndexExpr]], Value], init: Value | None = None
    ) -> Value:
        """The sum of `term` over `axes`. A compute may do nothing more with a reduction."""
        with self.block([INDEX] * len(axes)) as terms:
            value = term([self.define(Var("term"), argument) for argument in terms.args])
            self.add(te.YieldOp(value))
        with self.block([value.type] * 2) as combine:
            self.add(te.YieldOp(self.plus(*combine.args)))
        bounds = [self.index(end) for _, extent in axes for end in (0, extent)]
        zero, first = self.number(0, value.type), [] if init is None else [init]
        reduction = self.add(te.ReduceOp(bounds, [zero], first, terms, combine))
        te.set_axis_names(reduction, terms.args, [name for name, _ in axes])
        return reduction.outputs[0]
