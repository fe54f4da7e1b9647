"""The op that chooses among a detector's boxes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr
from xdsl.irdl import irdl_op_definition, prop_def

from tenfold.dialects.nn.base import NnOp, constant_extents, integer
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of, same_shape
from tenfold.dialects.te.base import require

MOST_BOXES = 2**29


@irdl_op_definition
class SuppressOp(NnOp):
    """Non-maximum suppression: for each line of scores, the indices of up to `count` boxes.

    The inputs are n boxes, each as (top, left, bottom, right), and lines of n scores. The boxes
    whose score is at least `least_score` are taken in turn, from the best, and the first of equals
    first. One is passed over if its intersection over union with one that was kept exceeds
    `most_overlap`. A box with no area overlaps nothing. The rest of a line of the result is -1.

    `%y = nn.suppress "y"(%boxes, %scores) {count = 5, least_score = 0.5, most_overlap = 0.6}
    : (tensor<100x4xf32>, tensor<3x100xf32>) -> tensor<3x5xi32>`
    """

    name = "nn.suppress"
    REDUCES: ClassVar[bool] = True

    count = integer()
    least_score = prop_def(FloatAttr)
    most_overlap = prop_def(FloatAttr)

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        boxes, scores = counted(inputs, 2)
        one_of(boxes.dtype, ["float32"], "the boxes")
        one_of(scores.dtype, ["float32"], "the scores")
        (size,) = constant_extents(scores, [len(scores.shape) - 1])
        require(
            same_shape(boxes.shape, (size, 4)),
            f"lines of {size} scores need boxes of shape [{size}, 4], not {list(boxes.shape)}",
        )
        require(1 <= size <= MOST_BOXES, f"there must be from 1 to {MOST_BOXES:,} boxes")
        require(1 <= options["count"] <= MOST_BOXES, f"count must be from 1 to {MOST_BOXES:,}")
        return Shaped((*scores.shape[:-1], options["count"]), "int32")
