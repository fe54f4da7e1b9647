"""Fixed-point and quantised operators on te tensors. See docs/fixed-point.md."""

from tenfold.analysis.fixed_point import to_fixed_point
from tenfold.frontend.qnn.intrinsics import dot_intrinsic
from tenfold.frontend.qnn.operators import (
    add,
    concatenate,
    conv2d,
    dense,
    dequantize,
    fixed_point_multiply,
    fixed_point_multiply_per_axis,
    mul,
    quantize,
    requantize,
    softmax,
    subtract,
)
from tenfold.language.fixed_point import q_multiply_shift, q_multiply_shift_per_axis

__all__ = [
    "add",
    "concatenate",
    "conv2d",
    "dense",
    "dequantize",
    "dot_intrinsic",
    "fixed_point_multiply",
    "fixed_point_multiply_per_axis",
    "mul",
    "q_multiply_shift",
    "q_multiply_shift_per_axis",
    "quantize",
    "requantize",
    "softmax",
    "subtract",
    "to_fixed_point",
]
