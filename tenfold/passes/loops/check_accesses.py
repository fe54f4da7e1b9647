"""loops-check-accesses: tests every access at run time.

This is the independent check on the other passes, so it uses none of their index arithmetic and
leaves no test out because of a proof.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects import arith, cf, func, memref, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, ModuleOp, StringAttr, i1
from xdsl.ir import Block, BlockArgument, Operation
from xdsl.passes import ModulePass

from tenfold.dialects import vec
from tenfold.dialects.conventions import NAME, argument_attributes
from tenfold.passes.loops.structure import READS, WRITES, Value, accessed, root_buffer, walk
from tenfold.passes.loops.vectors import lane_count, vector_type

_Op = TypeVar("_Op", bound=Operation)
_INDEX = IndexType()


@dataclass(frozen=True)
class CheckAccessesPass(ModulePass):
    """Puts a `cf.assert` before each load and store, that it stays inside the memory of the
    argument, allocation or constant behind it. Of a masked access, only active lanes count.
    """

    name = "loops-check-accesses"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, func.FuncOp) and function.body.first_block is not None:
                checker = AccessChecker(function.body.first_block)
                for access in walk(function):
                    if isinstance(access, READS + WRITES):
                        checker.check(access)


def _buffer_name(root: Value) -> str:
    owner, name = root.owner, None
    if isinstance(owner, memref.GetGlobalOp):
        name = owner.attributes.get(NAME, owner.name_.root_reference)
    elif isinstance(owner, Operation):
        name = owner.attributes.get(NAME)
    elif isinstance(function := owner.parent_op(), func.FuncOp):
        assert isinstance(root, BlockArgument)
        name = argument_attributes(function, root.index).get(NAME)
    return name.data if isinstance(name, StringAttr) else root.name_hint or "buffer"


class AccessChecker:
    """Writes before `_access`, and shares what it has computed within a block."""

    def __init__(self, entry: Block) -> None:
        self._entry = entry
        self._constants: dict[int, Value] = {}
        self._sizes: dict[tuple[Block | None, Value], Value] = {}
        self._checked: set[tuple[Any, ...]] = set()
        self._access: Operation

    def check(self, access: Operation) -> None:
        self._access = access
        buffer, subscripts = accessed(access)
        data = access.results[0] if access.results else _stored(access)
        lanes = lane_count(data) if data.type != buffer.type.element_type else 0
        mask: Value | None = getattr(access, "mask", None)
        indices = access.indices if isinstance(access, vec.GatherOp | vec.ScatterOp) else None
        key = (access.parent, buffer, *subscripts, lanes, mask, indices)
        if key in self._checked:
            return
        self._checked.add(key)
        root = root_buffer(buffer)
        offset, size = self._offset(buffer, subscripts), self._size(root)
        if mask is not None:
            is_inside = self._lanes_inside(offset, indices, mask, size)
        else:
            # As unsigned numbers, negative offsets are too big.
            is_inside = self._add(arith.CmpiOp(offset, size, "ult"))
            if lanes > 1:
                last = self._add(arith.AddiOp(offset, self._constant(lanes - 1)))
                is_last_inside = self._add(arith.CmpiOp(last, size, "ult"))
                is_inside = self._add(arith.AndIOp(is_inside, is_last_inside))
        action = "read of" if isinstance(access, READS) else "write to"
        self._insert(cf.AssertOp(is_inside, f"out-of-bounds {action} '{_buffer_name(root)}'"))

    def _lanes_inside(self, start: Value, indices: Value | None, mask: Value, size: Value) -> Value:
        type_ = vector_type(_INDEX, lane_count(mask))
        if indices is None:
            indices = self._add(vec.StepOp(lane_count(mask)))
        elif indices.type != type_:
            indices = self._add(vec.IndexCastOp(indices, type_))
        offsets = self._add(arith.AddiOp(self._add(vector.BroadcastOp(start, type_)), indices))
        outside = self._add(vec.CmpiOp(offsets, self._add(vector.BroadcastOp(size, type_)), "uge"))
        strays = self._add(arith.AndIOp(outside, mask))
        any_stray = vector.ReductionOp.build(
            operands=[strays, None],
            result_types=[i1],
            properties={"kind": vector.CombiningKindAttr(vector.CombiningKindFlag.OR)},
        )
        true = self._add(arith.ConstantOp(IntegerAttr(1, i1)))
        return self._add(arith.XOrIOp(self._add(any_stray), true))

    def _offset(self, buffer: Value, subscripts: list[Value]) -> Value:
        """In elements, from the start of the root buffer."""
        while isinstance(buffer.owner, memref.CastOp):
            buffer = buffer.owner.source
        if isinstance(view := buffer.owner, memref.ReinterpretCastOp):
            strides, dynamic = view.static_strides.get_values(), iter(view.strides)
            parts = [
                subscript
                if stride == 1
                else self._add(arith.MuliOp(subscript, self._either(stride, dynamic)))
                for subscript, stride in zip(subscripts, strides, strict=True)
            ]
            if start := view.static_offsets.get_values()[0]:
                parts.append(self._either(start, iter(view.offsets)))
            offset = parts[0] if parts else self._constant(0)
            for part in parts[1:]:
                offset = self._add(arith.AddiOp(offset, part))
            return offset
        offset = subscripts[0] if subscripts else self._constant(0)
        for axis, subscript in enumerate(subscripts[1:], 1):
            rows = self._add(arith.MuliOp(offset, self._dim(buffer, axis)))
            offset = self._add(arith.AddiOp(rows, subscript))
        return offset

    def _either(self, static: int, dynamic: Iterator[Value]) -> Value:
        return next(dynamic) if static == DYNAMIC_INDEX else self._constant(static)

    def _dim(self, buffer: Value, axis: int) -> Value:
        if (size := buffer.type.get_shape()[axis]) != DYNAMIC_INDEX:
            return self._constant(size)
        return self._add(memref.DimOp(buffer, self._constant(axis)))

    def _size(self, root: Value) -> Value:
        shape = root.type.get_shape()
        if DYNAMIC_INDEX not in shape:
            return self._constant(root.type.element_count())
        if (key := (self._access.parent, root)) not in self._sizes:
            size = self._dim(root, 0)
            for axis in range(1, len(shape)):
                size = self._add(arith.MuliOp(size, self._dim(root, axis)))
            self._sizes[key] = size
        return self._sizes[key]

    def _constant(self, value: int) -> Value:
        if value not in self._constants:
            op, first = arith.ConstantOp(IntegerAttr(value, _INDEX)), self._entry.first_op
            assert first is not None
            self._entry.insert_op_before(op, first)
            self._constants[value] = op.result
        return self._constants[value]

    def _insert(self, op: _Op) -> _Op:
        assert self._access.parent is not None
        op.location = self._access.location
        self._access.parent.insert_op_before(op, self._access)
        return op

    def _add(self, op: Operation) -> Value:
        return self._insert(op).results[0]


def _stored(write: Operation) -> Value:
    is_masked = isinstance(write, vector.MaskedStoreOp | vec.ScatterOp)
    return write.operands[-1 if is_masked else 0]
