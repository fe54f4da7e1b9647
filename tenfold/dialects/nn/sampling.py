"""The ops that read images at positions that are computed at run time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from tenfold.dialects.nn.base import NnOp, check_list, choice, flag, integer, integers, real
from tenfold.dialects.nn.pooling import Pooling
from tenfold.dialects.nn.resize import MAX_EXTENT, Method
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of, same_extent
from tenfold.dialects.te.base import require

_REALS = ("float32", "float64")


class Outside(StrEnum):
    """What lies beyond the edge of an image."""

    ZEROS = auto()
    BORDER = auto()
    REFLECTION = auto()


def _check_images(data: Shaped) -> None:
    sizes = data.shape[2:]
    require(
        all(not isinstance(size, int) or 1 <= size <= MAX_EXTENT for size in sizes),
        f"the spatial axes {list(sizes)} must each have 1 to {MAX_EXTENT:,} elements",
    )


@irdl_op_definition
class GridSampleOp(NnOp):
    """Reads images [N, C, ...] at the points of a grid [N, ..., rank], as ONNX's GridSample does.

    A point has its coordinates in reverse order, x first. They run from -1 to 1 between the outer
    edges of the image, or with `align_corners` between the centres of its outer elements. One that
    is NaN lies before the first edge. As in PyTorch, `outside` applies to each tap. The taps are
    added in row-major order, and nothing is fused.

    `%y = nn.grid_sample "y"(%x, %grid) {method = "linear"}
    : (tensor<1x3x4x4xf32>, tensor<1x6x5x2xf32>) -> tensor<1x3x6x5xf32>`
    """

    name = "nn.grid_sample"
    REDUCES: ClassVar[bool] = True

    method = choice(Method)
    outside = choice(Outside, Outside.ZEROS)
    align_corners = flag()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, grid = counted(inputs, 2)
        one_of(options["method"], Method, "method")
        one_of(options["outside"], Outside, "outside")
        one_of(grid.dtype, _REALS, "the grid")
        if options["method"] != Method.NEAREST:
            one_of(data.dtype, [grid.dtype], "to interpolate, data")
        require(
            len(data.shape) == len(grid.shape) >= 3
            and same_extent(data.shape[0], grid.shape[0])
            and same_extent(grid.shape[-1], len(data.shape) - 2),
            f"a grid of shape {list(grid.shape)} does not fit images of shape {list(data.shape)}",
        )
        _check_images(data)
        return Shaped((*data.shape[:2], *grid.shape[1:-1]), data.dtype)


@irdl_op_definition
class RoiAlignOp(NnOp):
    """Pools boxes of images [N, C, H, W] to `counts` cells each, as ONNX's RoiAlign does.

    It takes the images, the boxes as (x1, y1, x2, y2), and the number of each box's image, which
    is checked. A cell has `samples` points along each axis, or for 0 one for each element that it
    covers. The time is bounded by the size of the image, however large a box is. With `half_pixel`
    a box moves back by half an element, and otherwise it is at least one element wide. The boxes
    are multiplied by `factor` first.

    `%y = nn.roi_align "y"(%x, %boxes, %images) {kind = "average", counts = array<i64: 2, 2>}
    : (tensor<1x3x8x8xf32>, tensor<5x4xf32>, tensor<5xi64>) -> tensor<5x3x2x2xf32>`
    """

    name = "nn.roi_align"
    REDUCES: ClassVar[bool] = True

    kind = choice(Pooling)
    counts = integers()
    samples = integer(0)
    factor = real(1.0)
    half_pixel = flag()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, boxes, images = counted(inputs, 3)
        one_of(options["kind"], (Pooling.MAX, Pooling.AVERAGE), "kind")
        one_of(data.dtype, _REALS, "data")
        one_of(boxes.dtype, [data.dtype], "the boxes")
        one_of(images.dtype, ("int32", "int64"), "the numbers of the images")
        check_list(options, "counts", 2, 1)
        require(0 <= options["samples"] < 2**15, "samples must be from 0 to 32,767")
        require(math.isfinite(options["factor"]), "factor must be finite")
        require(
            (len(data.shape), len(boxes.shape), len(images.shape)) == (4, 2, 1)
            and same_extent(boxes.shape[1], 4)
            and same_extent(boxes.shape[0], images.shape[0]),
            "it needs the shapes [N, C, H, W], [R, 4] and [R], not "
            + ", ".join(str(list(each.shape)) for each in inputs),
        )
        _check_images(data)
        return Shaped((boxes.shape[0], data.shape[1], *options["counts"]), data.dtype)
