"""The ops that find the best scores along an axis, and fetch them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from tenfold.dialects.nn.base import NnOp, check_axes, constant_extents, flag, integer
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of, same_shape
from tenfold.dialects.te.base import require


@irdl_op_definition
class TopKOp(NnOp):
    """The indices along `axis` of the `count` largest scores, or the smallest, with the best first.

    Among equal scores the first wins, or with `last_wins` the last. NaN is above every number. With
    `skips_nan` it is the best score in the first place of a line, and the worst elsewhere. The axis
    may be symbolic if `count` is 1. The time is in proportion to its length times `log(count)`.

    `%y = nn.top_k "y"(%x) {axis = 1, count = 3} : (tensor<2x10xf32>) -> tensor<2x3xi64>`
    """

    name = "nn.top_k"

    REDUCES: ClassVar[bool] = True

    axis = integer()
    count = integer(1)
    largest = flag(True)
    last_wins = flag()
    skips_nan = flag()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), axis, count = counted(inputs, 1), options["axis"], options["count"]
        check_axes([axis], len(data.shape))
        if count != 1 or isinstance(data.shape[axis], int):
            (size,) = constant_extents(data, [axis])
            require(0 <= count <= size, f"it cannot take {count} of {size} scores")
        return Shaped((*data.shape[:axis], count, *data.shape[axis + 1 :]), "int64")


@irdl_op_definition
class TakeAlongOp(NnOp):
    """Each element comes from the place along `axis` that its index gives, as in NumPy's
    `take_along_axis`. An index outside the axis is the program's error.

    `%y = nn.take_along "y"(%x, %indices) {axis = 1} : (tensor<2x10xf32>, tensor<2x3xi64>)
    -> tensor<2x3xf32>`
    """

    name = "nn.take_along"

    axis = integer()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data, indices), axis = counted(inputs, 2), options["axis"]
        one_of(indices.dtype, ("int32", "int64"), "the indices")
        check_axes([axis], len(data.shape))
        others = ((*each.shape[:axis], *each.shape[axis + 1 :]) for each in inputs)
        require(
            len(data.shape) == len(indices.shape) and same_shape(*others),
            f"the shapes {list(data.shape)} and {list(indices.shape)} differ outside axis {axis}",
        )
        return Shaped(indices.shape, data.dtype)
