"""The activation of binarised and few-bit networks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import NnOp, integer
from tenfold.dialects.operator import (
    SYNTAX,
    OperatorOp,
    Options,
    Shaped,
    broadcast,
    counted,
    one_of,
    same_shape,
)
from tenfold.dialects.te.base import require


class _TableAxes(AxisMap):
    """The thresholds and the signs follow the axes of the data."""

    def renumbered(self, op: OperatorOp, order: Sequence[int]) -> Options:
        def moved(array: NDArray[Any]) -> NDArray[Any]:
            whole = array.reshape((1,) * (len(order) - array.ndim) + array.shape)
            return whole.transpose(order) if array.ndim else array

        options = dict(op.options)
        options["thresholds"] = np.stack([moved(row) for row in options["thresholds"]])
        return options if options["signs"] is None else options | {"signs": moved(options["signs"])}


@irdl_op_definition
class ThresholdOp(NnOp):
    """`lowest`, plus one for each threshold that `x * sign` is at or above. NaN is above none.

    `thresholds` rises along its first axis. Its other axes, like those of `signs`, broadcast to the
    data. A single threshold may give a bool.

    `%y = nn.threshold "y"(%x) {thresholds = dense<[[0, 1], [4, 7]]> : tensor<2x2xi32>, lowest = -1}
    : (tensor<3x2xi32>) -> tensor<3x2xi8>`
    """

    name = "nn.threshold"

    thresholds = prop_def(DenseIntOrFPElementsAttr)
    signs = opt_prop_def(DenseIntOrFPElementsAttr)
    lowest = integer(0)

    traits = traits_def(_TableAxes())
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), table, lowest = counted(inputs, 1), options["thresholds"], options["lowest"]
        one_of(data.dtype, ("int32", "float32"), "data")
        one_of(out_dtype, ("bool", "int8", "uint8"), "out_dtype")
        require(
            table.ndim and table.size and (table[1:] >= table[:-1]).all(),
            "the thresholds must rise along their first axis",
        )
        for name, array in (("thresholds", table[0]), ("signs", options["signs"])):
            if array is not None:
                one_of(array.dtype.name, [data.dtype], f"{name}, like the data,")
                fits = same_shape(broadcast(array.shape, data.shape), data.shape)
                require(fits, f"{name} must broadcast to the data")
        least = 0 if out_dtype == "bool" else np.iinfo(str(out_dtype)).min
        require(
            least <= lowest and lowest + len(table) <= (1 if out_dtype == "bool" else least + 255),
            f"the levels {lowest} to {lowest + len(table)} do not fit {out_dtype}",
        )
        return Shaped(data.shape, str(out_dtype))
