"""Finds the layers that need no code: they reshape, or join parts that are in place."""

from __future__ import annotations

import math

from xdsl.ir import Operation

from tenfold.analysis.index import IndexExpr
from tenfold.analysis.index.reader import IndexReader
from tenfold.analysis.layers import Value, is_stage, used_by
from tenfold.dialects import nn, te
from tenfold.dialects.model_attributes import IN_PLACE
from tenfold.dialects.parts import PART
from tenfold.symbolic.facts import Facts


def only_op(layer: nn.LayerOp) -> Operation | None:
    """Its one stage, if it has no other and that gives its only result."""
    *ops, end = layer.body.ops
    stages = list(filter(is_stage, ops))
    return (
        stages[0]
        if [value.owner for value in end.operands] == stages and len(stages) == 1
        else None
    )


def reshaped_input(layer: nn.LayerOp) -> Value | None:
    """The layer's input, if its result has the same elements in the same order."""
    if (op := only_op(layer)) is None or len(layer.inputs) != 1 or PART in op.attributes:
        return None
    reshapes = isinstance(op, nn.ReshapeOp) or _copies_in_order(op)
    return layer.inputs[0] if reshapes and layer.body.block.args[0] in used_by(op) else None


def joined_in_place(layer: nn.LayerOp) -> nn.ConcatOp | None:
    """Its only op, if that is a concatenation whose parts are written where they belong."""
    op = only_op(layer)
    return op if isinstance(op, nn.ConcatOp) and IN_PLACE in op.attributes else None


def _copies_in_order(op: Operation) -> bool:
    """Whether it is a reshape that a user, or a model saved as IR version 1, wrote as a compute."""
    if not isinstance(op, te.ComputeOp) or not isinstance(read := op.values[0].owner, te.ReadOp):
        return False
    source, result = te.tensor_type(read.tensor), te.tensor_type(op.outputs[0])
    if (
        source.element_type != result.element_type
        or not (source.has_static_shape() and result.has_static_shape())
        or source.element_count() != result.element_count()
    ):
        return False
    reader, facts = IndexReader(), Facts()
    point = [reader.variable(axis) for axis in op.body.block.args]
    for axis, extent in zip(point, result.get_shape(), strict=True):
        facts = facts.within(axis, 0, extent)
    written = _offset([axis.expr for axis in point], result.get_shape())
    loaded = _offset(list(map(reader.read, read.indices)), source.get_shape())
    return facts.simplify(loaded - written) == 0


def _offset(indices: list[IndexExpr], shape: tuple[int, ...]) -> IndexExpr:
    return IndexExpr.sum((at, math.prod(shape[axis + 1 :])) for axis, at in enumerate(indices))


def viewed(tensor: Value) -> Value:
    """The tensor whose memory a chain of reshapes leads back to."""
    while isinstance(tensor.owner, nn.ReshapeOp):
        tensor = tensor.owner.inputs[0]
    return tensor
