"""The reduction that rounds at every step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from tenfold.dialects.nn.base import constant_extents, integer
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.qnn.base import QnnOp
from tenfold.dialects.te.base import require


@irdl_op_definition
class ReduceProdOp(QnnOp):
    """The product along the last axis of int32, in order, with one factor for each element.

    The factor is `multiplier / 2^shift`. It is applied to each partial product, and once more to
    the last. Halves go up, and each result keeps its low 32 bits.

    `%y = qnn.reduce_prod "y"(%x) {multiplier = 16384, shift = 20}
    : (tensor<2x4xi32>) -> tensor<2xi32>`
    """

    name = "qnn.reduce_prod"
    REDUCES: ClassVar[bool] = True

    multiplier = integer()
    shift = integer()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ["int32"], "data")
        require(all(constant_extents(data, [len(data.shape) - 1])), "its axis must not be empty")
        require(0 <= options["multiplier"] < 2**15, "multiplier must be from 0 to 32767")
        require(1 <= options["shift"] <= 62, "shift must be from 1 to 62")
        return Shaped(data.shape[:-1], "int32")
