"""The softmax of quantised values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import irdl_op_definition, prop_def, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import constant_extents, integers
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.qnn.base import SCALES, ZERO_POINTS, QnnOp, Rounding, check_parameters
from tenfold.dialects.te.base import require


@irdl_op_definition
class SoftmaxOp(QnnOp):
    """The softmax of `x * input_scale` along `axes`, for bytes. Their zero point plays no part.

    `TFLITE_DOUBLE` is the fixed-point arithmetic of TFLite's reference kernels. Its result may be
    int16 too, and fills its type: the least value stands for 0, and the range for 1. `ONNX` is
    onnxruntime's QLinearSoftmax, which adds float32 powers in the order of `axes`.

    `%y = qnn.softmax "y"(%x) {input_scale = dense<0.5> : tensor<f32>, output_scale = ...,
    output_zero_point = ..., axes = array<i64: 1>, rounding = "ONNX"}
    : (tensor<2x10xi8>) -> tensor<2x10xi8>`
    """

    name = "qnn.softmax"
    REDUCES: ClassVar[bool] = True

    input_scale = prop_def(SCALES)
    output_scale = prop_def(SCALES)
    output_zero_point = prop_def(ZERO_POINTS)
    axes = integers()
    rounding = prop_def(StringAttr)

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ("int8", "uint8"), "data")
        one_of(options["rounding"], (Rounding.TFLITE_DOUBLE, Rounding.ONNX), "rounding")
        check_parameters(options, ("input_scale", "output_scale", "output_zero_point"))
        require(all(constant_extents(data, options["axes"])), "its axes must not be empty")
        dtype = out_dtype or data.dtype
        step, scale = options["input_scale"], options["output_scale"]
        if options["rounding"] == Rounding.ONNX:
            one_of(dtype, [data.dtype], "under ONNX, out_dtype")
            require(step > 0 and np.float32(scale), "input_scale must be above 0, and no scale 0")
            return data
        one_of(dtype, (data.dtype, "int16"), "out_dtype")
        limits, zero_point = np.iinfo(dtype), options["output_zero_point"]
        require(
            zero_point == limits.min and math.isclose(scale * 2**limits.bits, 1, rel_tol=1e-3),
            f"its output must have the scale 1/{2**limits.bits} and the zero point {limits.min}, "
            f"not {scale:g} and {zero_point}",
        )
        require(
            step > 2**-26,
            f"beta times the input's scale is {step:g}, and the runtimes need more than 2^-26",
        )
        return Shaped(data.shape, dtype)
