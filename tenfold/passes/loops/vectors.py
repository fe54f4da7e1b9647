"""Writes vector ops: the vector form of a scalar op, broadcasts, shuffles and reductions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation

from tenfold.dialects import vec
from tenfold.dialects.te.compute import LANE_OPS
from tenfold.passes.loops.rebuilder import Rebuilder
from tenfold.passes.loops.structure import Value

_VEC_FORMS: dict[str, type[Operation]] = {
    vec.UPSTREAM_NAMES[kind.name]: kind for kind in vec.Vec.operations
}


@cache
def vector_type(element: Attribute, lanes: int) -> VectorType[Any]:
    return VectorType(element, [lanes])


def is_vector(value: Value) -> bool:
    return type(value.type) is VectorType


def lane_count(value: Value) -> int:
    return value.type.get_shape()[0]


def has_vector_form(op: Operation) -> bool:
    return op.name.startswith(LANE_OPS)


@cache
def _defaults(kind: type[IRDLOperation]) -> dict[str, Attribute]:
    properties = kind.get_irdl_definition().properties
    return {name: p.default_value for name, p in properties.items() if p.default_value is not None}


def wrapped(value: int) -> int:
    """A term of an index may pass 64 bits where the sum does not."""
    return (value + 2**63) % 2**64 - 2**63


class VectorWriter(Rebuilder):
    def lanewise(self, op: Operation, operands: Sequence[Value]) -> Operation:
        """The scalar `op`, applied to each lane of vectors."""
        lanes = lane_count(operands[0])
        types = [vector_type(type_, lanes) for type_ in op.result_types]
        if (kind := _VEC_FORMS.get(op.name)) is None:
            return self.create(type(op), operands, types, op.properties, op.attributes)
        properties = {name: value for name, value in op.properties.items() if name == "predicate"}
        return self.create(kind, operands, types, properties, op.attributes)

    def binary(self, kind: type[IRDLOperation], lhs: Value, rhs: Value) -> Value:
        return self.emit(kind, [lhs, rhs], lhs.type, **_defaults(kind))

    def compare(self, predicate: str, lhs: Value, rhs: Value) -> Value:
        number = IntegerAttr(arith.CMPI_COMPARISON_OPERATIONS.index(predicate), i64)
        return self.emit(vec.CmpiOp, [lhs, rhs], vector_type(i1, lane_count(lhs)), predicate=number)

    def blend(self, mask: Value, chosen: Value, otherwise: Value) -> Value:
        return self.emit(vec.SelectOp, [mask, chosen, otherwise], chosen.type)

    def broadcast(self, scalar: Value, lanes: int) -> Value:
        return self.emit(vector.BroadcastOp, [scalar], vector_type(scalar.type, lanes))

    def number(self, value: int, element: Any) -> Value:
        is_float = isinstance(element, AnyFloat)
        return self.constant(
            FloatAttr(value, element) if is_float else IntegerAttr(wrapped(value), element)
        )

    def splat(self, value: int, element: Attribute, lanes: int) -> Value:
        return self.broadcast(self.number(value, element), lanes)

    def integers(self, values: Sequence[int], element: Attribute) -> Value:
        type_ = vector_type(element, len(values))
        return self.constant(DenseIntOrFPElementsAttr.from_list(type_, [*map(wrapped, values)]))

    def shuffle(self, first: Value, lanes: Iterable[int], second: Value | None = None) -> Value:
        """The lanes of `first` at those positions; those of `second` are numbered after them."""
        positions = list(lanes)
        if positions == list(range(lane_count(first))):
            return first
        return self.emit(
            vector.ShuffleOp,
            [first, second or first],
            vector_type(first.type.element_type, len(positions)),
            mask=DenseArrayBase.from_list(i64, positions),
        )

    def extract(self, value: Value, lane: int) -> Value:
        position = DenseArrayBase.from_list(i64, [lane])
        element = value.type.element_type
        return self.emit(vector.ExtractOp, [value], element, static_position=position)

    def reduce(self, kind: str, value: Value) -> Value:
        return self.emit(
            vector.ReductionOp,
            [value],
            value.type.element_type,
            kind=vector.CombiningKindAttr(vector.CombiningKindFlag(kind)),
            **_defaults(vector.ReductionOp),
        )
