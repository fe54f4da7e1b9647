"""The op that turns open sizes into data."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.irdl import irdl_op_definition

from tenfold.dialects.nn.base import NnOp, integers
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.te.base import require


@irdl_op_definition
class SizesOp(NnOp):
    """A vector of integers, some of which are open sizes: what a shape is when it is used as data.

    `%y = nn.sizes "y"() {values = #te.sizes<[1, "n"], n = 1 to 9>} : () -> tensor<2xi64>`
    """

    name = "nn.sizes"

    values = integers()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        counted(inputs, 0)
        one_of(dtype := out_dtype or "int64", ("int32", "int64"), "the result")
        require(options["values"], "it needs one or more values")
        return Shaped((len(options["values"]),), dtype)
