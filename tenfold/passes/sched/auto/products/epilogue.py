"""The rule for which stage is computed on each tile of a product, as it leaves the registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tenfold.analysis.schedule import Access, Axis, Stage
from tenfold.passes.sched.auto.survey import Survey


def epilogue(
    survey: Survey, stage: Stage, readers: Mapping[Stage, Sequence[Access]]
) -> Stage | None:
    """The only reader of `stage`, if that is element-wise and nothing needs `stage` stored."""
    if stage in survey.outputs or len(readers) != 1:
        return None
    ((reader, accesses),) = readers.items()
    if reader not in survey.free or reader in survey.recurrent:
        return None
    is_aligned = all(is_pointwise(access, reader.axes) for access in accesses)
    return reader if is_aligned and reader.formula and not reader.formula.reduces else None


def is_pointwise(access: Access, axes: Sequence[Axis]) -> bool:
    """Whether it reads a tensor of the axes' shape at the axes themselves."""
    return access.tensor.shape == tuple(axis.extent for axis in axes) and all(
        index == axis.var.expr or (axis.extent == 1 and index == 0)
        for index, axis in zip(access.subscripts, axes, strict=True)
    )
