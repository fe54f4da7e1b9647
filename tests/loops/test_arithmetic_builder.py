"""Each method of the arithmetic builder means the same for a scalar and for a vector."""

import numpy as np
import pytest
from xdsl.dialects import func, memref, vector
from xdsl.dialects.builtin import MemRefType, ModuleOp, f32, i32
from xdsl.ir import Block, Region

from tenfold.backend.jit import compile_module
from tenfold.language.arithmetic import INDEX, Arithmetic, vector_type

FLOATS = np.array([[np.nan, 1, -0.0, 3], [2, np.nan, 0.0, -np.inf]], np.float32)
INTEGERS = np.array([[-7, 7, 2**31 - 1, -1], [2, -2, 1, 5]], np.int32)


def evaluate(write, operands, in_lanes):
    element, size = f32 if operands.dtype == np.float32 else i32, operands.shape[1]
    block = Block(arg_types=[MemRefType(element, [size])] * 3)
    b, (*sources, result) = Arithmetic(block), block.args
    home, type_ = (vector, vector_type(element, size)) if in_lanes else (memref, element)
    for position in range(1 if in_lanes else size):
        at = b.number(position, INDEX)
        value = write(b, *(b.emit(home.LoadOp, [source, at], type_) for source in sources))
        b.add(home.StoreOp.create(operands=[value, result, at]))
    b.add(func.ReturnOp())
    module = ModuleOp([func.FuncOp("f", (block.arg_types, ()), Region(block))])
    module.verify()
    out = np.empty_like(operands[0])
    compile_module(module, "f")(*operands, out)
    return out


@pytest.mark.parametrize("in_lanes", [False, True])
@pytest.mark.parametrize(
    ("write", "operands", "expected"),
    [
        (Arithmetic.at_most, FLOATS, [2, np.nan, 0.0, -np.inf]),
        (Arithmetic.at_least, FLOATS, [2, np.nan, 0.0, 3]),
        (lambda b, x, _: b.clamp(x, -1, 2), FLOATS, [-1, 1, -0.0, 2]),
        (lambda b, x, _: b.plus(x, 0), FLOATS, [np.nan, 1, 0.0, 3]),
        (Arithmetic.at_most, INTEGERS, [-7, -2, 1, -1]),
        (Arithmetic.plus, INTEGERS, [-5, 5, -(2**31), 4]),
        (Arithmetic.floormod, INTEGERS, [1, -1, 0, 4]),
        (lambda b, x, _: b.xor(x, 0xFFFFFFFF), INTEGERS, [6, -8, -(2**31), 0]),
        (
            lambda b, x, _: b.resize(b.lshr(b.resize(x, INDEX, signed=False), 31), i32),
            INTEGERS,
            [1, 0, 0, 1],
        ),
    ],
)
def test_meaning(write, operands, expected, in_lanes):
    got = evaluate(write, operands, in_lanes)
    assert got.tobytes() == np.array(expected, operands.dtype).tobytes()


def test_a_value_is_reused_only_where_it_is_in_scope():
    block = Block(arg_types=[f32])
    b, (x,) = Arithmetic(block), block.args
    outer = b.times(x, 0.0)
    with b.block():
        assert b.times(x, 0.0) is outer
        inner = b.times(x, -0.0)
    assert len({outer, inner, b.times(x, -0.0)}) == 3
