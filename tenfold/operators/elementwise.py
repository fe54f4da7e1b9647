"""The operators whose every element depends on one element of each input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Region

from tenfold.dialects import nn
from tenfold.dialects.operator import broadcast, same_shape
from tenfold.language.operation import extents, known_elements
from tenfold.language.te import Expr, Tensor
from tenfold.language.te.nodes import DialectCall
from tenfold.operators.formula import broadcast_read, formula_of, stage


class RegionCall(DialectCall):
    """What the region of an `nn.elementwise` yields for these elements."""

    def __init__(self, region: Region, dtype: str, elements: Sequence[Expr]) -> None:
        super().__init__(dtype, "elementwise", elements)
        self.region, self.label = region, id(region)

    def emit(self, add: Callable[[Any], Any], operands: Sequence[Any]) -> Any:
        *body, last = self.region.ops
        values: dict[Any, Any] = dict(zip(self.region.block.args, operands, strict=True))
        for op in body:
            add(op.clone(values))
        return values[last.operands[0]]


@formula_of(nn.ElementwiseOp)
def elementwise(*data: Tensor, region: Region, out_dtype: str, name: str) -> Tensor:
    shape = broadcast(*map(extents, data))

    def read(x: Tensor, index: Sequence[Expr]) -> Expr:
        is_whole = same_shape(extents(x), shape) and known_elements(x) is None
        return x(*index) if is_whole else broadcast_read(x, index)

    return stage(shape, lambda *i: RegionCall(region, out_dtype, [read(x, i) for x in data]), name)


@formula_of(nn.LookupOp)
def lookup(data: Tensor, table: Tensor, *, name: str) -> Tensor:
    least = int(np.iinfo(data.dtype).min)
    return stage(data.shape, lambda *i: table(data(*i).astype("int32") - least), name)
