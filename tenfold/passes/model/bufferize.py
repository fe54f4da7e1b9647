"""Gives a buffer to each tensor that passes between the layers of a model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region

from tenfold.analysis.layers import Value, output_attributes, returned
from tenfold.analysis.schedule.definition import is_tensor
from tenfold.analysis.schedule.program import argument_name
from tenfold.dialects import nn, te
from tenfold.dialects.conventions import (
    DTYPE,
    NAME,
    OUTPUT,
    argument_attributes,
    dtype_of,
    named,
    signless,
    source_location,
)
from tenfold.errors import TenfoldValueError
from tenfold.passes.model.calls import declare_arguments
from tenfold.passes.model.views import viewed


def bufferize_calls(function: func.FuncOp) -> func.FuncOp:
    """What `model-outline-layers` leaves of a model, on memrefs: the inputs, then the outputs.

    A call takes its results as further arguments. A reshape is a view, and where a result is one,
    the layer before it writes to the caller's array.
    """
    ports = [*function.args, *returned(function)]
    for tensor in (*ports, *(value for op in function.body.ops for value in op.results)):
        if not (is_tensor(tensor) and te.tensor_type(tensor).has_static_shape()):
            raise _refusal(f"has a value of type {tensor.type}", function)
    block = Block(arg_types=[_buffer_type(value) for value in ports])
    tables = [
        {NAME: StringAttr(argument_name(each))} | argument_attributes(function, each.index)
        for each in function.args
    ]
    tables += [table | {OUTPUT: UnitAttr()} for table in output_attributes(function)]
    memory: dict[Value, Value] = dict(zip(map(viewed, ports), block.args, strict=True))
    allocations: list[Value] = []
    if len(memory) < len(ports):
        raise _refusal("returns an input, or one tensor twice", function)

    def buffer(tensor: Value) -> Value:
        root, type_ = viewed(tensor), _buffer_type(tensor)
        if root not in memory:
            block.add_op(allocation := memref.AllocOp([], [], _buffer_type(root)))
            memory[root] = named(allocation.memref, root.name_hint or "buffer")
            allocations.append(allocation.memref)
        if memory[root].type == type_:
            return memory[root]
        shape = list(type_.get_shape())
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        view = memref.ReinterpretCastOp.from_dynamic(memory[root], [0], shape, strides, type_)
        block.add_op(view)
        return named(view.result, tensor.name_hint or "view")

    for op in function.body.ops:
        if isinstance(op, func.CallOp):
            block.add_op(func.CallOp(op.callee, list(map(buffer, (*op.operands, *op.res))), []))
        elif not isinstance(op, nn.ReshapeOp | func.ReturnOp):
            raise _refusal(f"holds a {op.name}", op)
    block.add_ops([*map(memref.DeallocOp.get, allocations), func.ReturnOp()])
    lowered = func.FuncOp(function.sym_name.data, ((), ()), Region(block), function.sym_visibility)
    declare_arguments(lowered, list(map(_with_dtype, tables, ports)))
    for argument in lowered.args:
        named(argument, argument_name(argument))
    lowered.attributes.update(function.attributes)
    lowered.location = function.location
    return lowered


def _refusal(fault: str, op: Operation) -> TenfoldValueError:
    return TenfoldValueError(
        f"a function that passes tensors from call to call {fault}. It must be as "
        "model-outline-layers leaves it: only calls and reshapes, on tensors of fixed shapes",
        source_location(op),
    )


def _buffer_type(tensor: Value) -> MemRefType[Any]:
    type_ = te.tensor_type(tensor)
    return MemRefType(signless(type_.element_type), type_.get_shape())


def _with_dtype(table: Mapping[str, Attribute], tensor: Value) -> Mapping[str, Attribute]:
    """A memref is signless, so an unsigned argument says what it is."""
    dtype = dtype_of(te.tensor_type(tensor).element_type)
    return {**table, DTYPE: StringAttr(dtype)} if dtype.startswith("uint") else table
