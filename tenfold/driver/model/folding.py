"""Computes while compiling whatever depends on constants alone, with the compiler itself."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import func
from xdsl.ir import Operation, OpResult
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.analysis.layers import (
    Value,
    as_module,
    needed_ops,
    returned,
    scheduled_ops,
    used_by,
)
from tenfold.analysis.schedule.definition import is_tensor
from tenfold.backend.jit import compile_module
from tenfold.dialects import native, te
from tenfold.dialects.conventions import dense_attribute, dtype_of
from tenfold.dialects.model_attributes import LAYER
from tenfold.driver.passes import run_passes
from tenfold.passes.pipelines import loops_to_native, operators_to_tensors, tensors_to_loops

_GROWTH, _SLACK = 4, 4096
"""A result may take this many times the bytes of its constants, and this many more. A larger one,
such as a broadcast, is cheaper to compute than to store."""


def fold_constants(function: func.FuncOp) -> None:
    """Replaces the uses of such tensors by constants. `model-prepare` removes what is left."""
    values = _foldable(function)
    if not values:
        return
    module = as_module(needed_ops(values), values)
    run_passes(module, [*operators_to_tensors(), *tensors_to_loops(), *loops_to_native()])
    arrays = [_empty(value) for value in values]
    compile_module(module, "main")(*arrays)
    for value, array in zip(values, arrays, strict=True):
        op = value.op
        assert isinstance(op, te.TensorOp)
        constant = te.ConstantOp(op.label.data, dense_attribute(array))
        Rewriter.insert_op(constant, InsertPoint.before(op))
        value.replace_all_uses_with(constant.output)
        op.attributes.pop(LAYER, None)


def _foldable(function: func.FuncOp) -> list[OpResult]:
    """The constant tensors that something other than a constant tensor reads."""
    ops, scheduled = needed_ops(returned(function)), scheduled_ops(function)
    sources: dict[Operation, frozenset[Value]] = {}
    """For each op that needs no input, the constants that it is made from."""
    for op in ops:
        owners = {value.owner for value in used_by(op)}
        if isinstance(op, te.ConstantOp):
            sources[op] = frozenset(op.results)
        elif op not in scheduled and _is_pure(op) and owners <= sources.keys():
            sources[op] = frozenset[Value]().union(*(sources[o] for o in sources.keys() & owners))
    found: dict[OpResult, None] = {}
    pending = [*returned(function), *(v for op in ops if op not in sources for v in used_by(op))]
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if value in seen or not isinstance(value, OpResult) or value.op not in sources:
            continue
        seen.add(value)
        if is_tensor(value) and not isinstance(value.op, te.ConstantOp):
            if _bytes(value) <= _GROWTH * sum(map(_bytes, sources[value.op])) + _SLACK:
                found[value] = None
            else:
                pending += used_by(value.op)
    return list(found)


def _is_pure(op: Operation) -> bool:
    """An extern or a C function may act on the world, and may exist only on the target."""
    if any(map(is_tensor, op.results)) and not isinstance(op, te.TensorOp):
        return False
    opaque = te.ExternOp | te.StateOp | te.TensorComputeOp | native.CallOp
    return not any(isinstance(inner, opaque) for inner in op.walk())


def _empty(value: Value) -> NDArray[Any]:
    type_ = te.tensor_type(value)
    return np.empty(type_.get_shape(), dtype_of(type_.element_type))


def _bytes(value: Value) -> int:
    type_ = te.tensor_type(value)
    return type_.element_count() * np.dtype(dtype_of(type_.element_type)).itemsize
