"""The pragma `skip_zeros`: guards that leave out the terms in which a spread factor is zero."""

from __future__ import annotations

from functools import partial
from math import prod

import numpy as np
from xdsl.dialects.builtin import AnyFloat

from tenfold.analysis.index import IndexExpr, Var, as_index, ceildiv, minimum
from tenfold.analysis.schedule import Stage, Tensor
from tenfold.analysis.schedule.stage import StageKind
from tenfold.analysis.schedule.zeros import SKIP_ZEROS, spread_of
from tenfold.dialects.conventions import LoopKind, set_loop_kind
from tenfold.passes.sched.lowering.buffers import compact_strides, is_known, known_data
from tenfold.passes.sched.lowering.formulas import Evaluator
from tenfold.passes.sched.lowering.regions import Regions

_LANES = 64
_ANY_REMAINDER = 2**30


def zero_guards(evaluator: Evaluator, regions: Regions, stage: Stage) -> list[IndexExpr]:
    """Guards in the stage's axes. Call it outside all loops, as it may write some of its own.

    Zero times infinity is NaN, so every term counts in a call whose other factor is not finite.
    """
    if not any(SKIP_ZEROS in pragmas for pragmas in stage.pragmas.values()):
        return []
    if (spread := spread_of(evaluator.program, stage)) is None:
        return []
    source = spread.other.stage
    if not isinstance(spread.other.element_type, AnyFloat):
        slack = as_index(0)
    elif is_known(source):
        slack = as_index(0 if np.isfinite(known_data(source)).all() else _ANY_REMAINDER)
    elif source.kind is StageKind.INPUT or _is_stored_whole(regions, source):
        slack = _slack(evaluator, spread.other)
    else:
        return []
    return [slack - remainder for remainder in spread.remainders]


def _is_stored_whole(regions: Regions, stage: Stage) -> bool:
    is_root = stage in regions.placement.attached[None] and stage.formula is not None
    return is_root and all(
        span.first == 0 and span.last == axis.extent - 1
        for axis, span in regions.nests[stage].spans.items()
    )


def _slack(evaluator: Evaluator, tensor: Tensor) -> IndexExpr:
    """Writes loops that give 0 if all of the tensor is finite, and a large number otherwise."""
    writer, name = evaluator.writer, f"{tensor.name}.finite"
    count, strides = as_index(prod(tensor.shape)), compact_strides(tensor.shape)
    sums = evaluator.storage.lanes(name, tensor.element_type, _LANES)
    in_lanes = partial(set_loop_kind, kind=LoopKind.VECTORIZE)
    with writer.loop(Var("lane"), 0, _LANES, in_lanes) as lane:
        sums.store(writer.number(0, tensor.element_type), [lane])
    with (
        writer.loop(Var("step"), 0, ceildiv(count, _LANES)) as step,
        writer.loop(Var("lane"), 0, minimum(count - step * _LANES, _LANES), in_lanes) as lane,
    ):
        flat = step * _LANES + lane
        index = [flat // s % size for s, size in zip(strides, tensor.shape, strict=True)]
        zero_or_nan = writer.times(evaluator.load(tensor, index), 0)
        sums.store(writer.plus(sums.load([lane]), zero_or_nan), [lane])
    slack = evaluator.storage.cell(name)
    with writer.loop(Var("lane"), 0, _LANES) as lane:
        total = sums.load([lane])
        with writer.only_if(writer.compare("uno", total, total)):
            slack.store(writer.index(_ANY_REMAINDER))
    return writer.define(Var(name), slack.load())
