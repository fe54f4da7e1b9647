"""The functions of int16 that interpolate a table."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr, i16
from xdsl.irdl import irdl_op_definition, prop_def, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import integer
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.qnn.base import QnnOp, elements
from tenfold.dialects.te.base import require

SEGMENTS = 512
"""The straight pieces of a `qnn.interpolate`."""


@irdl_op_definition
class InterpolateOp(QnnOp):
    """A function from int16 to int16, given by its values at every 128th number from -32768 up.

    Between two of the 513 samples it is a straight line, with halves going up. The slope and the
    result keep their low 16 bits.

    `%y = qnn.interpolate "y"(%x) {table = dense<...> : tensor<513xi16>}
    : (tensor<4xi16>) -> tensor<4xi16>`
    """

    name = "qnn.interpolate"

    table = prop_def(elements(i16))

    traits = traits_def(AxisMap())
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), shape = counted(inputs, 1), options["table"].shape
        one_of(data.dtype, ["int16"], "data")
        require(shape == (SEGMENTS + 1,), f"the table has shape {list(shape)}, not [513]")
        return data


@irdl_op_definition
class SigmoidOp(QnnOp):
    """TFLite's `logistic` or `tanh` of `x * multiplier / (3 * 2^(12 + shift))`, for int16.

    The result has 15 fraction bits. The product with `multiplier` keeps its low 32 bits.

    `%y = qnn.sigmoid "y"(%x) {function = "tanh"} : (tensor<4xi16>) -> tensor<4xi16>`
    """

    name = "qnn.sigmoid"

    function = prop_def(StringAttr)
    multiplier = integer(3)
    shift = integer(0)

    traits = traits_def(AxisMap())
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ["int16"], "data")
        one_of(options["function"], ("logistic", "tanh"), "function")
        require(0 <= options["multiplier"] < 2**31, "multiplier must be from 0 to 2^31 - 1")
        require(0 <= options["shift"] < 32, "shift must be from 0 to 31")
        return data
