"""The ops that read or write a tensor at computed places."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum

from xdsl.irdl import irdl_op_definition, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import (
    NnOp,
    check_axes,
    check_list,
    choice,
    constant_extents,
    integer,
    integers,
)
from tenfold.dialects.operator import (
    SYNTAX,
    Options,
    Shaped,
    broadcast,
    counted,
    one_of,
    same_shape,
)
from tenfold.dialects.te.base import require

INDICES = ("int32", "int64")


class Border(StrEnum):
    """What lies before and after `a b c`."""

    REFLECT = "reflect"
    """`c b | a b c | b a`"""
    SYMMETRIC = "symmetric"
    """`b a | a b c | c b`"""
    EDGE = "edge"
    """`a a | a b c | c c`"""
    WRAP = "wrap"
    """`b c | a b c | a b`"""


class Update(StrEnum):
    """How a scatter combines an update with the element that is there."""

    NONE = "none"
    ADD = "add"
    MUL = "mul"
    MAX = "max"
    MIN = "min"


@irdl_op_definition
class IotaOp(NnOp):
    """The numbers 0, 1, 2 and so on. `shape` has one entry, their count.

    `%y = nn.iota "y"() {shape = array<i64: 5>} : () -> tensor<5xi64>`
    """

    name = "nn.iota"

    shape = integers()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        counted(inputs, 0)
        check_list(options, "shape", 1, 0)
        return Shaped(options["shape"], "int64")


@irdl_op_definition
class ExtendOp(NnOp):
    """The data in a border of its own elements, with so many cells `before` and `after` each axis.

    `mode` is `reflect`, `symmetric`, `edge` or `wrap`, as in NumPy's `pad`. A border may be wider
    than the data.

    `%y = nn.extend "y"(%x) {mode = "reflect", before = array<i64: 1>, after = array<i64: 2>}
    : (tensor<4xi8>) -> tensor<7xi8>`
    """

    name = "nn.extend"

    mode = choice(Border)
    before = integers()
    after = integers()

    traits = traits_def(AxisMap(per_axis=("before", "after")))
    assembly_format = SYNTAX

    @classmethod
    def only_selects(cls, options: Options) -> bool:
        return True

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), shape = counted(inputs, 1), list[int]()
        one_of(options["mode"], Border, "mode")
        for name in ("before", "after"):
            check_list(options, name, len(data.shape), 0)
        borders = zip(options["before"], options["after"], strict=True)
        for size, (before, after) in zip(data.shape, borders, strict=True):
            if cells := before + after:
                (length,) = constant_extents(data, [len(shape)])
                require(length != 0, "an empty axis has nothing to repeat")
            shape.append(size + cells if cells else size)
        return Shaped(tuple(shape), data.dtype)


def _addressed(data: Shaped, indices: Shaped, batch_dims: int) -> tuple[int, ...]:
    """The shape of the slices of `data` that the rows of `indices` address, all together."""
    one_of(indices.dtype, INDICES, "the indices")
    require(
        0 <= batch_dims < min(len(data.shape), len(indices.shape))
        and same_shape(data.shape[:batch_dims], indices.shape[:batch_dims]),
        f"the shapes {list(data.shape)} and {list(indices.shape)} must share their first "
        f"{batch_dims} axes, and have more",
    )
    depth, most = indices.shape[-1], len(data.shape) - batch_dims
    require(
        isinstance(depth, int) and depth <= most,
        f"a row of indices has {depth} coordinates, and the data has {most} axes for them",
    )
    return (*indices.shape[:-1], *data.shape[batch_dims + depth :])


@irdl_op_definition
class GatherNdOp(NnOp):
    """Takes the slice of the data at each row of coordinates, the last axis of the indices.

    The first `batch_dims` axes are common to both, and the coordinates start after them. A negative
    one counts from the end. One outside its axis is the program's error.

    `%y = nn.gather_nd "y"(%x, %indices) : (tensor<8x6x4xf32>, tensor<3x2xi64>) -> tensor<3x4xf32>`
    """

    name = "nn.gather_nd"

    batch_dims = integer(0)

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, indices = counted(inputs, 2)
        return Shaped(_addressed(data, indices, options["batch_dims"]), data.dtype)


@irdl_op_definition
class ScatterNdOp(NnOp):
    """The data, with updates written to the slices that `nn.gather_nd` would take.

    They are written in row-major order. `reduction` is `none`, where the last one wins, or `add`,
    `mul`, `max` or `min`.

    `%y = nn.scatter_nd "y"(%x, %indices, %updates) {reduction = "add"}
    : (tensor<8x4xf32>, tensor<3x1xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>`
    """

    name = "nn.scatter_nd"

    reduction = choice(Update, Update.NONE)

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, indices, updates = counted(inputs, 3)
        one_of(options["reduction"], Update, "reduction")
        one_of(updates.dtype, [data.dtype], "the updates")
        shape = _addressed(data, indices, 0)
        require(
            same_shape(updates.shape, shape),
            f"the updates have the shape {list(updates.shape)}, and must have {list(shape)}",
        )
        return data


@irdl_op_definition
class ScatterAlongOp(NnOp):
    """The data, with each update written to the place along `axis` that its index gives.

    Along the other axes an update keeps its place, and there may be fewer of them than the data
    has. The indices broadcast to the updates. All else is as in `nn.scatter_nd`.

    `%y = nn.scatter_along "y"(%x, %indices, %updates) {axis = 1}
    : (tensor<2x8xf32>, tensor<2x3xi64>, tensor<2x3xf32>) -> tensor<2x8xf32>`
    """

    name = "nn.scatter_along"

    axis = integer()
    reduction = choice(Update, Update.NONE)

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data, indices, updates), axis = counted(inputs, 3), options["axis"]
        one_of(options["reduction"], Update, "reduction")
        one_of(indices.dtype, INDICES, "the indices")
        one_of(updates.dtype, [data.dtype], "the updates")
        check_axes([axis], len(data.shape))
        pairs = enumerate(zip(updates.shape, data.shape, strict=False))
        require(
            len(data.shape) == len(updates.shape)
            and same_shape(broadcast(indices.shape, updates.shape), updates.shape)
            and all(n == axis or _fits(part, whole) for n, (part, whole) in pairs),
            f"updates of shape {list(updates.shape)} do not fit indices of {list(indices.shape)} "
            f"and data of {list(data.shape)}",
        )
        return data


def _fits(part: int, whole: int) -> bool:
    """A `te.var` fits only itself."""
    are_known = isinstance(part, int) and isinstance(whole, int)
    return part <= whole if are_known else same_shape([part], [whole])
