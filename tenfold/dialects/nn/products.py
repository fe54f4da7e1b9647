"""Sums of products.

Integers wrap. Each float result is one chain of multiply-adds that starts from the bias, or from 0,
and takes the terms in the order of the op's reduction axes. Every target that can fuses them.
"""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def

from tenfold.dialects.axes import ChannelsLast
from tenfold.dialects.nn.base import (
    NnOp,
    check_list,
    checked_windows,
    constant_extents,
    integer,
    integers,
    is_float,
    real,
)
from tenfold.dialects.operator import (
    SYNTAX,
    OperatorOp,
    Options,
    Shaped,
    broadcast,
    counted,
    one_of,
    same_extent,
    same_shape,
)
from tenfold.dialects.te.base import require
from tenfold.dialects.windows import Window

SPATIAL_LETTERS = "DHW"
"""In a layout, those of up to three spatial axes. One axis is `W`, and two are `HW`."""
_TYPICAL_LANES = 16
"""The floats in a vector. It stands for all targets, since a layout is chosen without one."""

_WIDEST_STRIDE = 4
"""The greatest stride at which lanes may still run along a row."""

_TRANSPOSE = 3
"""What a transpose costs for each element, in multiply-adds of whole registers."""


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


@dataclass(frozen=True)
class WidestAxisLast(ChannelsLast):
    """Vector lanes run along the last axis. That is the channels, unless a float convolution has
    so few that lanes along its rows save more than its two transposes cost."""

    def preferred_order(self, op: OperatorOp) -> tuple[int, ...]:
        options, (data, kernel, *_) = op.options, map(Shaped.of, op.inputs)
        layout, strides = options["data_layout"], options["strides"]
        result, channels = dict(zip(layout, op.result.shape, strict=True)), layout.index("C")
        outputs, row = result["C"], result["W"]
        is_long = not isinstance(row, int) or row >= _TYPICAL_LANES
        if is_float(data.dtype) and outputs and is_long and strides[-1] <= _WIDEST_STRIDE:
            # For one position, in multiply-adds of whole registers. A load counts as one too.
            terms = math.prod(kernel.shape) // outputs
            along_rows = max(outputs, 2 * strides[-1] * options["groups"]) / _TYPICAL_LANES
            moved = data.shape[channels] * math.prod(strides) + outputs
            if terms * (1 - along_rows) > _TRANSPOSE * moved:
                return tuple(sorted(range(len(layout)), key=lambda n: "NCDHW".index(layout[n])))
        return super().preferred_order(op)


class ConvolutionOp(ProductOp, ABC):
    """The properties that a convolution and its transpose share."""

    data_layout = prop_def(StringAttr)
    kernel_layout = prop_def(StringAttr)
    strides = integers()
    dilation = integers()
    padding = integers()
    groups = integer(1)

    @classmethod
    def axis_names(cls, rank: int, options: Options) -> list[str]:
        return list(options["data_layout"].lower())


@irdl_op_definition
class ConvOp(ConvolutionOp):
    """A convolution along one to three axes. The kernel is not flipped.

    The layouts name the axes in order: `N` the batch, `C` the channels, `O` and `I` the kernel's
    output and input channels, and `D`, `H` and `W` the spatial axes. `strides` and `dilation`
    follow the order `DHW`. `padding` has the zeros before each axis, and then those after each.
    The result has the data's layout. Only the batch may be symbolic. Whatever the layouts, a sum
    takes the taps in the order `DHW`, with the input channels running fastest.

    With `winograd = 2` or `4`, constant weights take Winograd's algorithm with tiles of that size,
    which rounds differently. That needs float32, NHWC, and 3 by 3 taps with nothing between them.

    `%y = nn.conv "y"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW",
    strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>}
    : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>) -> tensor<1x4x8x8xf32>`
    """

    name = "nn.conv"

    winograd = opt_prop_def(IntegerAttr[I64])

    traits = traits_def(WidestAxisLast(data=1, per_axis=("data_layout",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, weights, *_ = counted(inputs, 2, 3)
        shape = convolved_shape(data, weights, options)
        result = Shaped(shape, out_dtype or data.dtype)
        if (tile := options.get("winograd")) is not None:
            require(
                tile in (2, 4) and suits_winograd(inputs, options, result),
                "winograd must be 2 or 4, on a plain 3x3 convolution of float32 in NHWC",
            )
        return cls.checked_result(inputs, result, options["data_layout"].index("C"))

    @classmethod
    def reductions(cls, inputs: Sequence[Shaped], options: Options) -> list[tuple[str, int]]:
        kernel = dict(zip(options["kernel_layout"], inputs[1].shape, strict=True))
        taps = [(f"r{c.lower()}", kernel[c]) for c in SPATIAL_LETTERS if c in kernel]
        return [*taps, ("rc", kernel["I"])]


def suits_winograd(inputs: Sequence[Shaped], options: Options, result: Shaped) -> bool:
    kernel = dict(zip(options["kernel_layout"], inputs[1].shape, strict=True))
    steps = {*options["strides"], *options["dilation"], options["groups"]}
    is_plain = options["data_layout"] == "NHWC" and steps == {1} and kernel["H"] == kernel["W"] == 3
    return is_plain and inputs[0].dtype == result.dtype == "float32" and 0 not in result.shape


def _spatial_letters(data: Shaped, weights: Shaped, options: Options) -> str:
    """Those of a convolution, whose layouts must fit its factors."""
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
    return spatial


def convolved_shape(data: Shaped, weights: Shaped, options: Options) -> tuple[object, ...]:
    """The result's shape, for the properties of `nn.conv`."""
    layout, kernel_layout, groups = (options[k] for k in ("data_layout", "kernel_layout", "groups"))
    spatial = _spatial_letters(data, weights, options)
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
class ConvTransposeOp(ConvolutionOp):
    """The transpose of `nn.conv`: each position of the data adds its product with the kernel to
    the result, `strides` after the last. In the kernel, `I` is all the input channels, and `O` is
    the output channels of one group.

    The whole result has `(size - 1) * stride + (taps - 1) * dilation + 1` cells along an axis.
    `padding` has the cells that are cut off before each axis, and then those after each. A negative
    number adds cells, which hold the bias. A sum takes the positions of the data that reach it in
    the order `DHW`, with the input channels running fastest.

    `%y = nn.conv_transpose "y"(%x, %w) {data_layout = "NCW", kernel_layout = "IOW",
    strides = array<i64: 2>, dilation = array<i64: 1>, padding = array<i64: 1, 0>}
    : (tensor<1x3x8xf32>, tensor<3x4x3xf32>) -> tensor<1x4x16xf32>`
    """

    name = "nn.conv_transpose"
    REDUCES: ClassVar[bool] = True

    traits = traits_def(ChannelsLast(data=1, per_axis=("data_layout",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, weights, *_ = counted(inputs, 2, 3)
        layout, groups = options["data_layout"], options["groups"]
        windows = transposed_windows(data, weights, options)
        (channels,) = constant_extents(data, [layout.index("C")])
        depth, outputs = constant_extents(weights, list(map(options["kernel_layout"].index, "IO")))
        require(
            groups >= 1 and channels == depth and depth % groups == 0,
            f"the kernel needs I = {channels}, which groups={groups} must divide; "
            f"as {options['kernel_layout']} it has I = {depth}",
        )
        extents = {letter: window.size for letter, window in windows.items()}
        extents |= {"N": data.shape[layout.index("N")], "C": outputs * groups}
        result = Shaped(tuple(extents[letter] for letter in layout), out_dtype or data.dtype)
        return cls.checked_result(inputs, result, layout.index("C"))


def transposed_windows(data: Shaped, weights: Shaped, options: Options) -> dict[str, Window]:
    """For each spatial letter of `nn.conv_transpose`, the window that slides over its result and
    has a position for each cell of its data."""
    spatial, padding = _spatial_letters(data, weights, options), options["padding"]
    sizes = constant_extents(data, list(map(options["data_layout"].index, spatial)))
    taps = constant_extents(weights, list(map(options["kernel_layout"].index, spatial)))
    count, windows = len(spatial), dict[str, Window]()
    check_list(options, "strides", count, 1)
    check_list(options, "dilation", count, 1)
    check_list(options, "padding", 2 * count, -(2**31))
    for n, letter in enumerate(spatial):
        require(sizes[n] >= 1 and taps[n] >= 1, f"the data or the kernel is empty along {letter}")
        stride, dilation, cuts = options["strides"][n], options["dilation"][n], padding[n::count]
        whole = (sizes[n] - 1) * stride + (taps[n] - 1) * dilation + 1
        require(
            whole > sum(cuts),
            f"padding of {list(cuts)} leaves nothing of an axis of {whole}; use less padding",
        )
        windows[letter] = Window(whole - sum(cuts), taps[n], stride, dilation, *cuts)
    return windows


@irdl_op_definition
class MatmulOp(ProductOp):
    """The product of the matrices in the last two axes. The other axes broadcast as in NumPy.

    Each element of a first factor of floats is multiplied by `alpha` before anything else.

    `%y = nn.matmul "y"(%a, %b) : (tensor<5x2x8xf32>, tensor<8x4xf32>) -> tensor<5x2x4xf32>`
    """

    name = "nn.matmul"

    alpha = real(1.0)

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
