"""The operator that turns open sizes into data."""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.dialects import nn
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.nodes import Select
from tenfold.operators.formula import formula_of, stage
from tenfold.operators.movement import among_parts
from tenfold.symbolic.sizes import Extent


@formula_of(nn.SizesOp)
def sizes(*, values: Sequence[Extent], out_dtype: str, name: str) -> Tensor:
    def element(i: Expr) -> Expr:
        return among_parts(
            [1] * len(values),
            lambda n, _: const(values[n], out_dtype),
            lambda start, early, late: Select(i < start, early(), late()),
        )

    return stage([len(values)], element, name)
