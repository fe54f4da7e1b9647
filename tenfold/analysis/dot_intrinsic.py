"""The tensor intrinsic for 8- and 16-bit products, as IR. Users and `qnn-to-te` share it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    TensorType,
    VectorType,
    i16,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tenfold.dialects import qnn, te, vec
from tenfold.dialects.conventions import ELEMENT_TYPES, dense_attribute, named

_Value = SSAValue[Any]
_INDEX = IndexType()
FACTORS = {
    qnn.Packing.U8_S8: ("uint8", "int8"),
    qnn.Packing.S8_S8: ("int8", "int8"),
    qnn.Packing.S16_S16: ("int16", "int16"),
}
"""The dtypes of the data and of the weights that the words of a `qnn.dot` hold."""
PACKINGS = {(*dtypes, packing.depth): packing for packing, dtypes in FACTORS.items()}
"""By those dtypes and the depth."""


@dataclass(frozen=True)
class Dot:
    """`out[j] = sum over k < depth of data[k] * weights[j, k]` in int32, for `j < lanes`."""

    lanes: int
    depth: int
    data_dtype: str
    weight_dtype: str

    @property
    def name(self) -> str:
        return f"dot_{self.lanes}x{self.depth}_{self.data_dtype}_{self.weight_dtype}"

    def declare(self) -> te.IntrinsicOp:
        strides = [[1], [self.depth, 1], [1]]
        parts = [self._statements(part) for part in ("body", "reset", "update")]
        op = te.IntrinsicOp(self.name, strides, [1, 1, 1], self._pattern(), *parts)
        named(op.result, self.name)
        return op

    def _pattern(self) -> Block:
        shapes = ((self.data_dtype, [self.depth]), (self.weight_dtype, [self.lanes, self.depth]))
        top = Block(arg_types=[TensorType(ELEMENT_TYPES[dtype], shape) for dtype, shape in shapes])
        body, term = Block(arg_types=[_INDEX]), Block(arg_types=[_INDEX])
        j, k = named(body.args[0], "j"), named(term.args[0], "k")
        data, weights = named(top.args[0], "data"), named(top.args[1], "weights")
        factors: list[_Value] = []
        for tensor, index, (dtype, _) in zip((data, weights), ([k], [j, k]), shapes, strict=True):
            extend = arith.ExtUIOp if dtype == "uint8" else arith.ExtSIOp
            factors.append(_add(term, extend(_add(term, te.ReadOp(tensor, index)), i32)))
        term.add_op(te.YieldOp(_add(term, arith.MuliOp(factors[0], factors[1]))))
        combine = Block(arg_types=[i32, i32])
        combine.add_op(te.YieldOp(_add(combine, arith.AddiOp(combine.args[0], combine.args[1]))))
        bounds = [_add(body, arith.ConstantOp(IntegerAttr(n, _INDEX))) for n in (0, self.depth)]
        zero = _add(body, arith.ConstantOp(IntegerAttr(0, i32)))
        body.add_op(te.YieldOp(_add(body, te.ReduceOp(bounds, [zero], [], term, combine))))
        compute = te.ComputeOp("out", [], [TensorType(i32, [self.lanes])], body)
        top.add_op(te.YieldOp(_add(top, compute)))
        return top

    def _statements(self, part: str) -> Block:
        types: list[Attribute] = []
        for dtype, rank in ((self.data_dtype, 1), (self.weight_dtype, 2), ("int32", 1)):
            types += [MemRefType(_element(dtype), [DYNAMIC_INDEX]), *[_INDEX] * (1 + rank)]
        block = Block(arg_types=types)
        out, at = block.args[7:9]
        words = VectorType(i32, [self.lanes])
        if part == "reset":
            zeros = dense_attribute(np.zeros(self.lanes, np.int32))
            total = _add(block, arith.ConstantOp(type(zeros)(words, zeros.data)))
        else:
            total = self._products(block, words)
        if part == "update":
            total = _add(block, arith.AddiOp(_add(block, vector.LoadOp(out, [at], words)), total))
        block.add_ops([vector.StoreOp(total, out, [at]), te.YieldOp()])
        return block

    def _products(self, block: Block, words: VectorType[Any]) -> _Value:
        factors: list[_Value] = []
        buffers = (block.args[0:2], block.args[3:5])
        dtypes, counts = (self.data_dtype, self.weight_dtype), (1, self.lanes)
        for (buffer, at), dtype, count in zip(buffers, dtypes, counts, strict=True):
            size = count * self.depth
            value = _add(block, vector.LoadOp(buffer, [at], VectorType(_element(dtype), [size])))
            wide = {1: i32, 2: i16}.get(self.depth, _element(dtype))
            if wide != _element(dtype):
                extend = vec.ExtUIOp if dtype == "uint8" else vec.ExtSIOp
                value = _add(block, extend(value, VectorType(wide, [size])))
            if wide != i32:
                value = _add(block, vector.BitcastOp(value, VectorType(i32, [count])))
            if count != self.lanes:
                mask = DenseArrayBase.from_list(i64, [0] * self.lanes)
                value = _add(block, vector.ShuffleOp(value, value, mask, result_type=words))
            factors.append(value)
        if self.depth == 1:
            return _add(block, arith.MuliOp(factors[0], factors[1]))
        packing = qnn.Packing.S16_S16 if self.depth == 2 else PACKINGS[*dtypes, self.depth]
        return _add(block, qnn.DotOp(factors[0], factors[1], packing))


def depths(data_dtype: str, weight_dtype: str) -> tuple[int, ...]:
    """The depths that a `Dot` of these dtypes can have, deepest first."""
    if (data_dtype, weight_dtype, 4) in PACKINGS:
        return 4, 2, 1
    return (2, 1) if {data_dtype, weight_dtype} <= {"int8", "uint8", "int16"} else ()


def _element(dtype: str) -> IntegerType:
    return IntegerType(np.dtype(dtype).itemsize * 8)


def _add(block: Block, op: Operation) -> _Value:
    block.add_op(op)
    return op.results[0]
