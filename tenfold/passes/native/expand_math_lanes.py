"""Arithmetic that reads the same for a scalar and for a vector, and builds the ops for either."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    VectorType,
    f32,
    i32,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tenfold.dialects import vec

Value = SSAValue[Any]

Operand = Value | float | int
"""A Python float stands for an f32 constant, and a Python int for an i32 constant."""

Constants = dict[tuple[Block, Attribute, bytes], Value]
"""The constants made so far. Blocks are expanded in order, so each precedes its later uses."""

_CONTRACT = arith.FastMathFlagsAttr([FastMathFlag.ALLOW_CONTRACT])


class Lanes:
    """Builds ops in front of `anchor`, on f32 and i32 values shaped like its result."""

    def __init__(self, anchor: Operation, constants: Constants) -> None:
        assert anchor.parent is not None
        self._anchor = anchor
        self._block = anchor.parent
        self._constants = constants
        type_ = anchor.results[0].type
        self._shape = type_.get_shape() if isinstance(type_, VectorType) else None

    def shaped(self, element: Any) -> Any:
        return element if self._shape is None else VectorType(element, self._shape)

    def insert(self, op: Operation) -> Value:
        op.location = self._anchor.location
        self._block.insert_op_before(op, self._anchor)
        return op.results[0]

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, SSAValue):
            return operand
        is_float = isinstance(operand, float)
        type_ = self.shaped(f32 if is_float else i32)
        key = (self._block, type_, struct.pack("f" if is_float else "i", operand))
        if key not in self._constants:
            if self._shape is not None:
                attribute = DenseIntOrFPElementsAttr.from_list(type_, [operand])
            else:
                attribute = FloatAttr(operand, f32) if is_float else IntegerAttr(operand, i32)
            self._constants[key] = self.insert(arith.ConstantOp(attribute))
        return self._constants[key]

    def apply(self, op: type[Any], lhs: Operand, rhs: Operand) -> Value:
        """A binary op of `arith`. A float op is rounded as written, and never fused."""
        return self.insert(op(self.value(lhs), self.value(rhs)))

    def multiply_add(self, a: Operand, b: Operand, c: Operand) -> Value:
        """`a * b + c`, fused where the target has an instruction for it."""
        a, b, c = self.value(a), self.value(b), self.value(c)
        product = self.insert(arith.MulfOp(a, b, _CONTRACT))
        return self.insert(arith.AddfOp(product, c, _CONTRACT))

    def polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        """Horner's rule. The constant term comes first."""
        result = self.value(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = self.multiply_add(result, x, coefficient)
        return result

    def compare(self, predicate: str, lhs: Operand, rhs: Operand) -> Value:
        op = arith.CmpfOp if self._shape is None else vec.CmpfOp
        return self.insert(op(self.value(lhs), self.value(rhs), predicate))

    def select(self, condition: Value, lhs: Operand, rhs: Operand) -> Value:
        op = arith.SelectOp if self._shape is None else vec.SelectOp
        return self.insert(op(condition, self.value(lhs), self.value(rhs)))

    def at_most(self, x: Value, limit: float) -> Value:
        """A NaN stays. This shape is one `minps` on x86, which `arith.minimumf` is not."""
        return self.select(self.compare("ogt", x, limit), limit, x)

    def at_least(self, x: Value, limit: float) -> Value:
        return self.select(self.compare("olt", x, limit), limit, x)

    def to_float(self, integer: Value) -> Value:
        op = arith.SIToFPOp if self._shape is None else vec.SIToFPOp
        return self.insert(op(integer, self.shaped(f32)))

    def bits(self, x: Value) -> Value:
        return self.insert(arith.BitcastOp(x, self.shaped(i32)))

    def from_bits(self, bits: Value) -> Value:
        return self.insert(arith.BitcastOp(bits, self.shaped(f32)))
