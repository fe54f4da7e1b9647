"""The op that combines the elements of a sliding window."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import ClassVar

from xdsl.irdl import irdl_op_definition, opt_prop_def, traits_def

from tenfold.dialects.axes import ChannelsLast
from tenfold.dialects.nn.base import (
    INTEGERS,
    NnOp,
    check_list,
    checked_windows,
    choice,
    constant_extents,
    flag,
    integers,
)
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.te.base import require
from tenfold.dialects.windows import Window


class Pooling(StrEnum):
    MAX = auto()
    AVERAGE = auto()
    SUM = auto()


class Division(StrEnum):
    """How the quotient of two integers is rounded."""

    TOWARD_ZERO = auto()
    NEAREST = auto()
    """Halves go away from zero."""


@irdl_op_definition
class PoolOp(NnOp):
    """The greatest element, the average or the sum of a window that slides along `axes`.

    `padding` has the cells before each of those axes, and then the cells after each. `overhang`
    adds more after each, as a `ceil_mode` does. In a maximum a NaN wins, and padding never does:
    a window of padding alone gives the dtype's least value. An average counts the cells inside the
    data, and with `count_padding` the padding too, but never the overhang. Floats are added row by
    row, float16 in float32. A sum of integers wraps, and their average rounds by `division`.

    `%y = nn.pool "y"(%x) {kind = "max", axes = array<i64: 1, 2>, window = array<i64: 2, 2>,
    strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>}
    : (tensor<1x8x8x3xi8>) -> tensor<1x4x4x3xi8>`
    """

    name = "nn.pool"
    REDUCES: ClassVar[bool] = True

    kind = choice(Pooling)
    axes = integers()
    window = integers()
    strides = integers()
    dilation = integers()
    padding = integers()
    overhang = opt_prop_def(INTEGERS)
    count_padding = flag()
    division = choice(Division, Division.TOWARD_ZERO)

    traits = traits_def(ChannelsLast(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(options["kind"], Pooling, "kind")
        require(options["axes"], "it needs one or more axes to slide along")
        require(data.dtype != "bool" or options["kind"] == Pooling.MAX, "bools have no sum")
        windows = pool_windows(data, options)
        shape = (windows[n].positions if n in windows else s for n, s in enumerate(data.shape))
        return Shaped(tuple(shape), data.dtype)

    @property
    def is_max_of_data(self) -> bool:
        """Whether it is a maximum in which each window holds an element of the data."""
        windows = pool_windows(Shaped.of(self.inputs[0]), self.options).values()
        return self.kind.data == Pooling.MAX and all(each.always_meets_data for each in windows)


def pool_windows(data: Shaped, options: Options) -> dict[int, Window]:
    """The window of an `nn.pool` along each of its axes, with the overhang as padding."""
    axes = options["axes"]
    count, overhang = len(axes), options["overhang"] or (0,) * len(axes)
    check_list(options, "window", count, 1)
    check_list(options, "padding", 2 * count, 0)
    check_list({"overhang": overhang}, "overhang", count, 0)
    more = (0,) * count + tuple(overhang)
    padding = [cells + extra for cells, extra in zip(options["padding"], more, strict=True)]
    sizes, padded = constant_extents(data, axes), {**options, "padding": padding}
    return dict(zip(axes, checked_windows(sizes, options["window"], padded), strict=True))
