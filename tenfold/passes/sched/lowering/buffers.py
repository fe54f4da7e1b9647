"""The storage of tensors: where an element of a region lives in its memref."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Block, Operation

from tenfold.analysis.index import Facts, IndexExpr, Var, as_index, product
from tenfold.analysis.limits import check_shape
from tenfold.analysis.schedule import Stage
from tenfold.analysis.schedule.axes import Remap
from tenfold.dialects import te
from tenfold.dialects.conventions import Value, dense_array, named, signless
from tenfold.errors import TenfoldValueError
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.sched.lowering.regions import Span

MAX_PADDING = 1 << 28
"""The elements that a schedule may add to a constant, which is laid out while compiling."""


@dataclass
class Layout:
    """Maps an index of a tensor to an index of the memref that holds a region of it."""

    origins: Sequence[IndexExpr]
    shape: list[IndexExpr]
    """The shape of the memref."""
    wrapped: dict[int, IndexExpr] = field(default_factory=dict)
    """The dimension of a rolling buffer that is stored modulo its extent."""
    remaps: Sequence[Remap] = ()
    strides: Sequence[IndexExpr] = ()
    """The strides of the trailing dimensions, if padding merged them into the memref's last."""

    @staticmethod
    def of(
        stage: Stage, spans: Sequence[Span], facts: Facts, plain: bool = False, padded: bool = True
    ) -> Layout:
        """The layout that the schedule asks for, or if `plain` the row-major one."""
        layout = Layout([span.origin for span in spans], [span.extent for span in spans])
        if plain:
            return layout
        layout.remaps = stage.layouts
        for remap in stage.layouts:
            layout.shape = list(remap.extents(layout.shape, facts))
        aligned = [n for n, axis in enumerate(stage.storage_axes[:-1]) if axis in stage.alignments]
        if aligned and padded:
            strides = [as_index(1)]
            for position in range(len(layout.shape) - 2, aligned[0] - 1, -1):
                stride = strides[0] * layout.shape[position + 1]
                factor, offset = stage.alignments.get(stage.storage_axes[position], (1, 0))
                strides.insert(0, stride + (offset - stride) % factor)
            layout.shape[aligned[0] + 1 :], layout.strides = strides[:1], strides[1:]
        return layout

    def locate(self, subscripts: Sequence[IndexExpr]) -> list[IndexExpr]:
        indices = [
            index % self.wrapped[n] if n in self.wrapped else index - origin
            for n, (index, origin) in enumerate(zip(subscripts, self.origins, strict=True))
        ]
        for remap in self.remaps:
            indices = list(remap.down(indices, {}))
        if count := len(self.strides):
            indices[-count:] = [_dot(indices[-count:], self.strides)]
        return indices

    def offset(self, subscripts: Sequence[IndexExpr]) -> IndexExpr:
        """The position of an element among all of the memref's."""
        return _dot(self.locate(subscripts), compact_strides(self.shape))

    def type(self, element: Attribute) -> MemRefType[Attribute]:
        shape = [DYNAMIC_INDEX if size.terms else size.constant for size in self.shape]
        return MemRefType(signless(element), shape)


def compact_strides(shape: Sequence[IndexExpr]) -> list[IndexExpr]:
    return [product(shape[position + 1 :]) for position in range(len(shape))]


def _dot(indices: Sequence[IndexExpr], strides: Sequence[IndexExpr]) -> IndexExpr:
    return IndexExpr.sum(
        (index * stride, 1) for index, stride in zip(indices, strides, strict=True)
    )


@dataclass
class Buffer:
    """A memref of the function that `writer` writes, addressed by its tensor's indices."""

    writer: LoopWriter
    value: Value
    layout: Layout

    def load(self, subscripts: Sequence[IndexExpr] = ()) -> Value:
        element = self.value.type.element_type
        return self.writer.emit(memref.LoadOp, self._place(subscripts), element)

    def store(self, value: Value, subscripts: Sequence[IndexExpr] = ()) -> None:
        self.writer.add(memref.StoreOp.create(operands=[value, *self._place(subscripts)]))

    def _place(self, subscripts: Sequence[IndexExpr]) -> list[Value]:
        return [self.value, *map(self.writer.index, self.layout.locate(subscripts))]

    def flat(self) -> Value:
        """A `memref<?xT>` over all its elements."""
        type_ = MemRefType(self.value.type.element_type, [DYNAMIC_INDEX])
        size = self.writer.index(product(self.layout.shape))
        view = memref.ReinterpretCastOp.from_dynamic(self.value, [0], [size], [1], type_)
        return named(self.writer.add(view).results[0], f"{self.value.name_hint}_flat")


def free_after_last_use(buffers: Sequence[Value]) -> None:
    """Add a dealloc for each allocation, in its block, after all uses of it and its views."""
    positions: dict[Block, dict[Operation, int]] = {}
    for buffer in buffers:
        alloc = buffer.owner
        assert isinstance(alloc, Operation)
        assert alloc.parent is not None
        block = alloc.parent
        if block not in positions:
            positions[block] = {op: position for position, op in enumerate(block.ops)}
        users, pending = {alloc}, [buffer]
        while pending:
            for user in {use.operation for use in pending.pop().uses} - users:
                users.add(user)
                if not isinstance(user, memref.LoadOp):
                    pending += user.results
        tops = (block.find_ancestor_op_in_block(user) or alloc for user in users)
        last = max(tops, key=positions[block].__getitem__)
        block.insert_op_after(memref.DeallocOp.get(buffer), last)


def is_known(stage: Stage) -> bool:
    """Whether a stage is a constant, or only moves a constant's elements about."""
    while (formula := stage.formula) is not None:
        moves = formula.definition is None and len(formula.sources) == 1 and not stage.predicate
        exprs = (*formula.subscripts, *stage.tensors[0].shape)
        if not moves or any(e.variables - {axis.var for axis in stage.axes} for e in exprs):
            return False
        stage = stage.resolve(formula.sources[0]).stage
    return isinstance(stage.op, te.ConstantOp)


def known_data(stage: Stage) -> NDArray[Any]:
    """The elements of a stage for which `is_known` holds."""
    if stage.formula is None:
        assert isinstance(stage.op, te.ConstantOp)
        return dense_array(stage.op.value)
    source = known_data(stage.resolve(stage.formula.sources[0]).stage)
    shape = _padded_shape(stage.name, stage.tensors[0].shape, source)
    if not source.size:
        return np.zeros(shape, source.dtype)
    is_copy = tuple(stage.formula.subscripts) == tuple(axis.var.expr for axis in stage.axes)
    if is_copy and list(source.shape) == shape:
        return source
    grid = _grid([axis.var for axis in stage.axes], shape)
    # Elements outside the stage's domain are never read, so any value will do for them.
    subscripts = zip(stage.formula.subscripts, source.shape, strict=True)
    indices = tuple(np.clip(expr.evaluate(grid), 0, size - 1) for expr, size in subscripts)
    return np.broadcast_to(source[indices], shape)


def _padded_shape(name: str, sizes: Sequence[IndexExpr], data: NDArray[Any]) -> list[int]:
    shape = [size.constant for size in sizes]
    check_shape(name, shape)
    if prod(shape) - data.size > MAX_PADDING:
        raise TenfoldValueError(
            f"the schedule pads the constant {name!r} to {shape}, which adds more than "
            f"{MAX_PADDING:,} elements; use smaller factors"
        )
    return shape


def laid_out(name: str, data: NDArray[Any], layout: Layout) -> NDArray[Any]:
    if not layout.remaps and not layout.strides:
        return data
    variables = [Var("index") for _ in data.shape]
    grid = _grid(variables, data.shape)
    stored = np.zeros(_padded_shape(name, layout.shape, data), data.dtype)
    offsets = layout.offset([var.expr for var in variables]).evaluate(grid)
    stored.reshape(-1)[np.broadcast_to(offsets, data.shape)] = data
    return stored


def _grid(variables: Sequence[Var], shape: Sequence[int]) -> dict[Var, NDArray[Any]]:
    return dict(zip(variables, np.indices(shape, sparse=True), strict=True))
