"""The shapes and the batch axes of a model that runs once for each sample of a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase

from tenfold.dialects import nn
from tenfold.dialects.axes import AxisMap
from tenfold.dialects.conventions import Value
from tenfold.dialects.model_attributes import SAMPLES
from tenfold.dialects.operator import OperatorOp
from tenfold.dialects.sizes import SizesAttr, extents_of
from tenfold.errors import TenfoldValueError
from tenfold.symbolic.sizes import Extent, axes_of


def sample_count(function: func.FuncOp) -> Extent | None:
    """What `tenfold.samples` says, if the function has it."""
    if (mark := function.attributes.get(SAMPLES)) is None:
        return None
    listed = mark.get_values() if isinstance(mark, DenseArrayBase) else ()
    match mark.data if isinstance(mark, SizesAttr) else listed:
        case (int(count),) if count > 0:
            return count
        case (size,) if [axis.size for axis in axes_of([size])] == [size]:
            return axes_of([size])[0].size
        case _:
            raise TenfoldValueError(f"{SAMPLES} must hold one positive integer, or one open axis")


def is_sample(value: Value) -> bool:
    """Whether a tensor or a buffer has a first axis of size 1, which a batch takes over."""
    return extents_of(value.type)[:1] == (1,)


def batched(shape: Sequence[Any], count: Extent | None, is_output: bool) -> tuple[Any, ...]:
    """The shape that a caller sees. The batch takes over a first axis of 1, or is a new first axis.

    An input with no axis of size 1 cannot belong to one sample, so all samples share it.
    """
    if count is None or not (is_output or 1 in shape):
        return tuple(shape)
    return count, *shape[tuple(shape[:1]) == (1,) :]


def batch_axes(function: func.FuncOp) -> dict[Value, int]:
    """For each tensor where it can be told, the axis of size 1 that stands for the batch."""
    axes: dict[Value, int] = dict.fromkeys(filter(is_sample, function.args), 0)
    for op in function.body.ops:
        if not isinstance(op, OperatorOp) or not (known := [v for v in op.inputs if v in axes]):
            continue
        axis, shape = axes[known[0]], op.result.shape
        gained = len(shape) - len(extents_of(known[0].type))
        if isinstance(op, nn.TransposeOp):
            axis = op.options["order"].index(axis)
        elif isinstance(op, nn.ElementwiseOp | nn.MatmulOp | nn.BroadcastOp):
            axis += gained
        elif axis and (gained or not op.get_trait(AxisMap)):
            continue
        is_doubtful = gained > 0 and not axis and shape[:2] == (1, 1)  # Either may be new.
        if shape[axis : axis + 1] == (1,) and not is_doubtful:
            axes[op.output] = axis
    return axes
