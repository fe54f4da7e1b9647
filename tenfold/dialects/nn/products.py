"""Sums of products. Integers wrap. Floats are summed as `te.sum` does, with fused multiply-adds."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence

from xdsl.dialects.builtin import Float64Type, FloatAttr, StringAttr, f64
from xdsl.irdl import irdl_op_definition, prop_def, traits_def

from tenfold.dialects.axes import ChannelsLast
from tenfold.dialects.nn.base import NnOp, checked_windows, constant_extents, integer, integers
from tenfold.dialects.operator import (
    SYNTAX,
    Options,
    Shaped,
    broadcast,
    counted,
    one_of,
    same_extent,
    same_shape,
)
from tenfold.dialects.te.base import require

SPATIAL_LETTERS = "DHW"
"""In a layout, those of up to three spatial axes. One axis is `W`, and two are `HW`."""


class ProductOp(NnOp, ABC):
    """The inputs are two factors of one dtype and, optionally, a bias for each output channel.

    The factors are converted to the result's dtype before they are multiplied.
    """

    @staticmethod
    def checked_result(inputs: Sequence[Shaped], result: Shaped, channel_axis: int) -> Shaped:
        one_of(inputs[1].dtype, [inputs[0].dtype], "the second factor, like the first,")
        require("bool" not in (inputs[0].dtype, result.dtype), "it needs numbers, not bools")
        for bias in inputs[2:]:
            one_of(bias.dtype, [result.dtype], "bias, like the result,")
            channels = result.shape[channel_axis]
            require(
                same_shape(bias.shape, [channels]),
                f"bias has shape {list(bias.shape)}, and there are {channels} channels",
            )
        return result


@irdl_op_definition
class ConvOp(ProductOp):
    """A convolution along one to three axes. The kernel is not flipped.

    The layouts name the axes in order: `N` the batch, `C` the channels, `O` and `I` the kernel's
    output and input channels, and `D`, `H` and `W` the spatial axes. `strides` and `dilation`
    follow the order `DHW`. `padding` has the zeros before each axis, and then those after each.
    The result has the data's layout. Only the batch may be symbolic.

    `%y = nn.conv "y"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW",
    strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>}
    : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>) -> tensor<1x4x8x8xf32>`
    """

    name = "nn.conv"

    data_layout = prop_def(StringAttr)
    kernel_layout = prop_def(StringAttr)
    strides = integers()
    dilation = integers()
    padding = integers()
    groups = integer(1)

    traits = traits_def(ChannelsLast(data=1, per_axis=("data_layout",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, weights, *_ = counted(inputs, 2, 3)
        shape = convolved_shape(data, weights, options)
        result = Shaped(shape, out_dtype or data.dtype)
        return cls.checked_result(inputs, result, options["data_layout"].index("C"))

    @classmethod
    def axis_names(cls, rank: int, options: Options) -> list[str]:
        return list(options["data_layout"].lower())

    @classmethod
    def reductions(cls, inputs: Sequence[Shaped], options: Options) -> list[tuple[str, int]]:
        kernel = dict(zip(options["kernel_layout"], inputs[1].shape, strict=True))
        taps = [(f"r{c.lower()}", kernel[c]) for c in SPATIAL_LETTERS if c in kernel]
        return [("rc", kernel["I"]), *taps]


def convolved_shape(data: Shaped, weights: Shaped, options: Options) -> tuple[object, ...]:
    """The result's shape, for the properties of `nn.conv`."""
    layout, kernel_layout, groups = (options[k] for k in ("data_layout", "kernel_layout", "groups"))
    rank = len(data.shape)
    require(3 <= rank <= 5, f"data must have 3 to 5 axes, and has shape {list(data.shape)}")
    spatial = SPATIAL_LETTERS[2 - rank :]
    for name, letters in (("data_layout", f"NC{spatial}"), ("kernel_layout", f"OI{spatial}")):
        require(
            sorted(options[name]) == sorted(letters),
            f"for data of shape {list(data.shape)}, {name} must be an order of {letters}, "
            f"not {options[name]}",
        )
    require(len(weights.shape) == rank, f"the kernel needs {rank} axes, not {list(weights.shape)}")
    channels, *sizes = constant_extents(data, [layout.index(c) for c in f"C{spatial}"])
    axes = [kernel_layout.index(c) for c in f"OI{spatial}"]
    outputs, depth, *taps = constant_extents(weights, axes)
    require(
        groups >= 1 and channels == depth * groups and outputs % groups == 0,
        f"with groups={groups}, the kernel needs I = {channels} / groups and an O that groups "
        f"divides; as {kernel_layout} it has I = {depth} and O = {outputs}",
    )
    positions = (window.positions for window in checked_windows(sizes, taps, options))
    extents = dict(zip(spatial, positions, strict=True))
    extents |= {"N": data.shape[layout.index("N")], "C": outputs}
    return tuple(extents[letter] for letter in layout)


@irdl_op_definition
class MatmulOp(ProductOp):
    """The product of the matrices in the last two axes. The other axes broadcast as in NumPy.

    Each element of a first factor of floats is multiplied by `alpha` before anything else.

    `%y = nn.matmul "y"(%a, %b) : (tensor<5x2x8xf32>, tensor<8x4xf32>) -> tensor<5x2x4xf32>`
    """

    name = "nn.matmul"

    alpha = prop_def(FloatAttr[Float64Type], default_value=FloatAttr(1.0, f64))

    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        lhs, rhs, *_ = counted(inputs, 2, 3)
        require(
            min(len(lhs.shape), len(rhs.shape)) >= 2 and same_extent(lhs.shape[-1], rhs.shape[-2]),
            f"it cannot multiply the shapes {list(lhs.shape)} and {list(rhs.shape)}; "
            "they must be [..., m, k] and [..., k, n]",
        )
        require(options["alpha"] == 1 or "float" in (out_dtype or lhs.dtype), "alpha needs floats")
        constant_extents(lhs, [len(lhs.shape) - 1])
        shape = (*broadcast(lhs.shape[:-2], rhs.shape[:-2]), lhs.shape[-2], rhs.shape[-1])
        return cls.checked_result(inputs, Shaped(shape, out_dtype or lhs.dtype), -1)

    @classmethod
    def reductions(cls, inputs: Sequence[Shaped], options: Options) -> list[tuple[str, int]]:
        return [("k", inputs[0].shape[-1])]
