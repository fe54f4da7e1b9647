"""The ops that combine elements along axes. Their floats are the same on every target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import ClassVar

from xdsl.dialects.builtin import Float64Type, FloatAttr
from xdsl.irdl import irdl_op_definition, prop_def, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import NnOp, check_axes, choice, flag, integer, integers, is_float
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.te.base import require


class Reduction(StrEnum):
    SUM = auto()
    MEAN = auto()
    PROD = auto()
    MAX = auto()
    MIN = auto()
    ANY = auto()
    ALL = auto()


class Norm(StrEnum):
    """What is made of each element x of a line."""

    STANDARD = auto()
    """`(x - mean) / sqrt(variance + epsilon)`."""
    RMS = auto()
    """`x / sqrt(mean(x * x) + epsilon)`."""
    L2 = auto()
    """`x / max(sqrt(sum(x * x)), epsilon)`."""
    L1 = auto()
    """`x / max(sum(abs(x)), epsilon)`."""


@irdl_op_definition
class ReduceOp(NnOp):
    """Combines the elements along `axes`, which stay with an extent of 1 under `keep_axes`.

    Integers are summed and multiplied in the result's dtype, and wrap. Their mean is a sum in 64
    bits, divided toward zero. Floats are combined in binary64 and rounded once: an element joins
    the one of 16 partial results that its index along the last of `axes` gives modulo 16, and those
    are folded by halves. In a maximum or minimum a NaN wins, and that of no elements is the dtype's
    least or greatest value. The mean of none is NaN, or 0. `any` and `all` take bools.

    `%y = nn.reduce "y"(%x) {kind = "sum", axes = array<i64: 1>}
    : (tensor<2x4xi8>) -> tensor<2xi32>`
    """

    name = "nn.reduce"
    REDUCES: ClassVar[bool] = True

    kind = choice(Reduction)
    axes = integers()
    keep_axes = flag()

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), kind, axes = counted(inputs, 1), options["kind"], options["axes"]
        one_of(kind, Reduction, "kind")
        check_axes(axes, len(data.shape))
        dtype = out_dtype or data.dtype
        widens = kind == Reduction.SUM and "int" in dtype and not is_float(data.dtype)
        require(widens or dtype == data.dtype, f"its result must be {data.dtype}, like the data")
        if dtype == "bool":
            require(kind != Reduction.SUM, "a sum of bools needs an integer result")
            require(kind not in (Reduction.MEAN, Reduction.PROD), f"bools have no {kind}")
        else:
            require(kind not in (Reduction.ANY, Reduction.ALL), f"{kind} takes bools, not {dtype}")
        kept = [n for n in range(len(data.shape)) if options["keep_axes"] or n not in axes]
        return Shaped(tuple(1 if n in axes else data.shape[n] for n in kept), dtype)


@irdl_op_definition
class CumulateOp(NnOp):
    """The running sum or product along `axis`, from the front, or with `reverse` from the back.

    With `exclusive`, an element does not count toward its own result. Integers wrap. Floats are
    combined one after another in binary64, and each result is rounded from that.

    `%y = nn.cumulate "y"(%x) {kind = "sum", axis = 1} : (tensor<2x4xf32>) -> tensor<2x4xf32>`
    """

    name = "nn.cumulate"
    REDUCES: ClassVar[bool] = True

    kind = choice(Reduction)
    axis = integer()
    exclusive = flag()
    reverse = flag()

    traits = traits_def(AxisMap(axes=("axis",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(options["kind"], (Reduction.SUM, Reduction.PROD), "kind")
        check_axes([options["axis"]], len(data.shape))
        require(data.dtype != "bool", "it needs numbers, not bools")
        return data


def _float_lines(inputs: Sequence[Shaped], options: Options) -> Shaped:
    (data,) = counted(inputs, 1)
    require(is_float(data.dtype), f"it needs floats, not {data.dtype}")
    check_axes(options["axes"], len(data.shape))
    return data


@irdl_op_definition
class SoftmaxOp(NnOp):
    """`exp(x - m) * (1 / sum(exp(x - m)))`, where `m` is the greatest element along `axes`.

    The sum runs along `axes` too, as in `nn.reduce`. A NaN makes all of its line NaN.

    `%y = nn.softmax "y"(%x) {axes = array<i64: 1>} : (tensor<2x10xf32>) -> tensor<2x10xf32>`
    """

    name = "nn.softmax"
    REDUCES: ClassVar[bool] = True

    axes = integers()

    # No `AxisMap`: across a few channels, it is quickest with the channels outermost.
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        return _float_lines(inputs, options)


@irdl_op_definition
class LogSoftmaxOp(NnOp):
    """`(x - m) - log(sum(exp(x - m)))`, with `m` and the sum as in `nn.softmax`.

    `%y = nn.log_softmax "y"(%x) {axes = array<i64: 1>} : (tensor<2x10xf32>) -> tensor<2x10xf32>`
    """

    name = "nn.log_softmax"
    REDUCES: ClassVar[bool] = True

    axes = integers()

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        return _float_lines(inputs, options)


@irdl_op_definition
class NormOp(NnOp):
    """Normalises each line along `axes`, as its `kind` says. It has no scale or bias of its own.

    The sums are those of `nn.reduce`, and the variance is the mean of the squared distances from
    the mean. Each element is multiplied by the reciprocal of the divisor, which is worked out in
    binary64, and rounded unless the kind is `l1` or `l2`. For those, a line of zeros stays.

    `%y = nn.norm "y"(%x) {kind = "standard", axes = array<i64: 1>, epsilon = 1.0e-5 : f64}
    : (tensor<2x10xf32>) -> tensor<2x10xf32>`
    """

    name = "nn.norm"
    REDUCES: ClassVar[bool] = True

    kind = choice(Norm)
    axes = integers()
    epsilon = prop_def(FloatAttr[Float64Type])

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        one_of(options["kind"], Norm, "kind")
        epsilon = options["epsilon"]
        require(0 <= epsilon < math.inf, f"epsilon must be finite and not negative, not {epsilon}")
        return _float_lines(inputs, options)
