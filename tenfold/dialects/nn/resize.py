"""Resizing by the nearest element, or by linear or cubic interpolation."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum, auto

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import NnOp, choice, constant_extents, flag, integers, real
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.te.base import require

MAX_EXTENT = 2**24
"""Of an axis that is resized. Positions are worked out in binary32."""


class Method(StrEnum):
    NEAREST = auto()
    LINEAR = auto()
    CUBIC = auto()


class Coordinates(StrEnum):
    """Where index i of the result lies in the data. All but the last are as ONNX defines them."""

    HALF_PIXEL = auto()
    HALF_PIXEL_SYMMETRIC = auto()
    PYTORCH_HALF_PIXEL = auto()
    ALIGN_CORNERS = auto()
    ASYMMETRIC = auto()
    TF_HALF_PIXEL_FOR_NN = auto()
    TF_CROP_AND_RESIZE = auto()
    ALIGNED_HALF_PIXEL = auto()
    """TFLite's nearest neighbour with both of its flags: `align_corners` for i + 1/2."""


class Nearest(StrEnum):
    """How a position is rounded to an index."""

    ROUND_PREFER_FLOOR = auto()
    ROUND_PREFER_CEIL = auto()
    FLOOR = auto()
    CEIL = auto()
    CEIL_IF_SMALLER = auto()
    """Up along an axis that shrinks, and else down, as in ONNX before operator set 11."""


class Arithmetic(StrEnum):
    """Whose positions, weights and rounding to reproduce."""

    ONNX = auto()
    """onnxruntime, in binary32. An integer result rounds toward zero."""
    ONNX_FIXED_POINT = auto()
    """onnxruntime for bytes with the channels last: weights of 10 bits, and toward zero."""
    TFLITE = auto()
    """TFLite's reference kernels: weights of 10 bits for signed integers, and else binary32."""


@irdl_op_definition
class ResizeOp(NnOp):
    """Gives each of `axes` the extent in `counts`, from the nearest element or by interpolation.

    `coordinates` says where an element of the result lies in the data. It uses `scales`, one for
    each axis, which default to the new extent over the old. A position outside the data takes the
    edge. Integers are taken as they are stored, and no multiply-add is fused.

    With `tf_crop_and_resize`, `roi` has the start and the end along each axis, from 0 to 1, and
    a position outside the data gives `extrapolation`. `cubic_coefficient`, `antialias` and
    `exclude_outside` are as in ONNX. A cubic or antialiased resize, and a linear one of a kind that
    the runtime lacks, filters one axis after another, the last first, and rounds integers to the
    nearest.

    `%y = nn.resize "y"(%x) {axes = array<i64: 1, 2>, counts = array<i64: 6, 5>, method = "linear"}
    : (tensor<1x3x4x8xf32>) -> tensor<1x6x5x8xf32>`
    """

    name = "nn.resize"

    axes = integers()
    counts = integers()
    scales = opt_prop_def(DenseIntOrFPElementsAttr)
    method = choice(Method)
    coordinates = choice(Coordinates, Coordinates.HALF_PIXEL)
    nearest = choice(Nearest, Nearest.ROUND_PREFER_FLOOR)
    arithmetic = choice(Arithmetic, Arithmetic.ONNX)
    roi = opt_prop_def(DenseIntOrFPElementsAttr)
    extrapolation = real(0.0)
    cubic_coefficient = real(-0.75)
    antialias = flag()
    exclude_outside = flag()

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,), axes, counts = counted(inputs, 1), options["axes"], options["counts"]
        sizes, scales = constant_extents(data, axes), options["scales"]
        for name, kind in ("method", Method), ("coordinates", Coordinates), ("nearest", Nearest):
            one_of(options[name], kind, name)
        require(
            len(counts) == len(axes) and all(1 <= n <= MAX_EXTENT for n in (*sizes, *counts)),
            f"it cannot resize {sizes} to {list(counts)}; each axis needs an old and a new extent "
            f"from 1 to {MAX_EXTENT:,}",
        )
        if scales is not None:
            is_usable = scales.dtype == np.float32 and ((scales > 0) & np.isfinite(scales)).all()
            require(
                is_usable and scales.shape == (len(axes),), "each axis needs a float32 scale > 0"
            )
        if (regions := options["roi"]) is not None:
            is_usable = regions.dtype == np.float32 and np.isfinite(regions).all()
            require(
                is_usable and regions.shape == (len(axes), 2),
                "each axis needs a region of two finite float32 numbers",
            )
        if options["arithmetic"] == Arithmetic.TFLITE:
            allowed = (c for c in Coordinates if c not in _ONLY_ONNX)
            one_of(options["coordinates"], allowed, "in TFLite, coordinates")
            require(scales is None, "TFLite takes no scales")
        else:
            allowed = (c for c in Coordinates if c != Coordinates.ALIGNED_HALF_PIXEL)
            one_of(options["coordinates"], allowed, "in ONNX, coordinates")
        if options["method"] != Method.NEAREST:
            require(data.dtype != "bool", "bools cannot be interpolated")
            if options["arithmetic"] != Arithmetic.ONNX:
                one_of(data.dtype, _LINEAR_DTYPES[options["arithmetic"]], "to interpolate, data")
                require(
                    uses_corners(data.dtype, options),
                    "it interpolates linearly along one to three axes",
                )
        resized = dict(zip(axes, counts, strict=True))
        return Shaped(tuple(resized.get(n, size) for n, size in enumerate(data.shape)), data.dtype)

    @classmethod
    def only_selects(cls, options: Options) -> bool:
        crops = options["coordinates"] == Coordinates.TF_CROP_AND_RESIZE
        return options["method"] == Method.NEAREST and not crops


def uses_corners(dtype: str, options: Options) -> bool:
    """Whether it is linear interpolation for which `arithmetic` has a kernel."""
    is_plain = options["method"] == Method.LINEAR and not options["antialias"]
    has_kernel = dtype in _LINEAR_DTYPES[options["arithmetic"]]
    return is_plain and has_kernel and 1 <= len(options["axes"]) <= 3


_ONLY_ONNX = (
    Coordinates.HALF_PIXEL_SYMMETRIC,
    Coordinates.PYTORCH_HALF_PIXEL,
    Coordinates.TF_CROP_AND_RESIZE,
)
_LINEAR_DTYPES = {
    Arithmetic.ONNX: ("float32", "int8", "uint8", "int32"),
    Arithmetic.ONNX_FIXED_POINT: ("int8", "uint8"),
    Arithmetic.TFLITE: ("float32", "int8", "uint8", "int16"),
}
