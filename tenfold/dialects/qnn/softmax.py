"""The softmax of quantised values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def

from tenfold.dialects.axes import AxisMap
from tenfold.dialects.nn.base import constant_extents, integers
from tenfold.dialects.operator import SYNTAX, Options, Shaped, counted, one_of
from tenfold.dialects.qnn.base import SCALES, ZERO_POINTS, QnnOp, Rounding, check_parameters
from tenfold.dialects.te.base import require


@irdl_op_definition
class SoftmaxOp(QnnOp):
    """The softmax of `x * input_scale` along `axes`. The zero point of x plays no part.

    `TFLITE_DOUBLE` is the fixed-point arithmetic of TFLite's reference kernels. For bytes its
    result may be int16 too, and fills its type: the least value stands for 0, and the range for 1.
    For int16 it has 15 fraction bits, and comes from tables that are worked out in `table_dtype`.
    `ONNX` is onnxruntime's QLinearSoftmax of bytes, which adds float32 powers in the order of
    `axes`.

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
    table_dtype = opt_prop_def(StringAttr)

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ("int8", "uint8", "int16"), "data")
        one_of(options["table_dtype"] or "float64", ("float32", "float64"), "table_dtype")
        one_of(options["rounding"], (Rounding.TFLITE_DOUBLE, Rounding.ONNX), "rounding")
        check_parameters(options, ("input_scale", "output_scale", "output_zero_point"))
        require(all(constant_extents(data, options["axes"])), "its axes must not be empty")
        dtype = out_dtype or data.dtype
        step, scale = options["input_scale"], options["output_scale"]
        if options["rounding"] == Rounding.ONNX:
            one_of(data.dtype, ("int8", "uint8"), "under ONNX, data")
            one_of(dtype, [data.dtype], "under ONNX, out_dtype")
            require(step > 0 and np.float32(scale), "input_scale must be above 0, and no scale 0")
            return data
        one_of(dtype, dict.fromkeys((data.dtype, "int16")), "out_dtype")
        limits, zero_point = np.iinfo(dtype), options["output_zero_point"]
        steps, zero = (2**15, 0) if data.dtype == "int16" else (2**limits.bits, limits.min)
        require(
            zero_point == zero and math.isclose(scale * steps, 1, rel_tol=1e-3),
            f"its output must have the scale 1/{steps} and the zero point {zero}, "
            f"not {scale:g} and {zero_point}",
        )
        _check_step(step)
        return Shaped(data.shape, dtype)


@irdl_op_definition
class LogSoftmaxOp(QnnOp):
    """The logarithm of the softmax of `x * input_scale` along `axes`, as TFLite has it for bytes.

    The result has the scale 1/16, and its greatest value stands for 0.

    `%y = qnn.log_softmax "y"(%x) {input_scale = dense<0.5> : tensor<f32>, axes = array<i64: 1>}
    : (tensor<2x10xi8>) -> tensor<2x10xi8>`
    """

    name = "qnn.log_softmax"
    REDUCES: ClassVar[bool] = True

    input_scale = prop_def(SCALES)
    axes = integers()

    traits = traits_def(AxisMap(axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ("int8", "uint8"), "data")
        check_parameters(options, ["input_scale"])
        require(all(constant_extents(data, options["axes"])), "its axes must not be empty")
        _check_step(options["input_scale"])
        return data


def _check_step(step: float) -> None:
    require(
        step > 2**-26,
        f"beta times the input's scale is {step:g}, and the runtimes need more than 2^-26",
    )
