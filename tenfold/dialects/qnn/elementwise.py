"""The ops in which an element of the result comes from one element of each input.

A scale or zero point of rank 0 holds for the whole tensor; one of rank 1 runs along `axis`. `clip`
narrows the range that a result saturates to.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, i64
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def

from tenfold.dialects.axes import AxisMap, ParameterAxes
from tenfold.dialects.nn.base import integer, integers
from tenfold.dialects.nn.movement import joined
from tenfold.dialects.operator import (
    SYNTAX,
    Options,
    Shaped,
    broadcast,
    checked_axis,
    counted,
    one_of,
    same_shape,
)
from tenfold.dialects.qnn.base import (
    SCALES,
    ZERO_POINTS,
    QnnOp,
    Rounding,
    check_finite,
    check_parameters,
)
from tenfold.dialects.te.base import require

_QUANTISED = ("int8", "uint8", "int16", "int32")
_STORED = ("int8", "uint8", "int16", "uint16", "int32")
_INPUT = ("input_scale", "input_zero_point")
_SIDES = (("lhs_scale", "lhs_zero_point"), ("rhs_scale", "rhs_zero_point"))
_OUTPUT = ("output_scale", "output_zero_point")
_UPWARD = StringAttr("UPWARD")
_INT64 = StringAttr("int64")


@irdl_op_definition
class FixedPointMultiplyOp(QnnOp):
    """`round(x * multiplier * 2^(shift - 31))` on int32. A result beyond int32 keeps its low bits.

    `%y = qnn.fixed_point_multiply "y"(%x) {multiplier = 1288490189, shift = -2}
    : (tensor<4xi32>) -> tensor<4xi32>`
    """

    name = "qnn.fixed_point_multiply"

    multiplier = integer()
    shift = integer()
    rounding = prop_def(StringAttr, default_value=_UPWARD)

    traits = traits_def(AxisMap())
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ["int32"], "data")
        for name in ("multiplier", "shift"):
            require(-(2**31) <= options[name] < 2**31, f"{name} {options[name]} must fit int32")
        others = (Rounding.TFLITE_FLOAT, Rounding.TFLITE_WIDE, Rounding.ONNX)
        one_of(options["rounding"], (r for r in Rounding if r not in others), "rounding")
        require(
            options["multiplier"] >= 0 or options["rounding"] != Rounding.TFLITE_DOUBLE,
            "TFLITE_DOUBLE needs a multiplier that is not negative",
        )
        return data


@irdl_op_definition
class FixedPointMultiplyPerAxisOp(QnnOp):
    """`round(x * m[p] * 2^(left[p] - right[p] - 31))`, where `p` is the index along `axes`.

    The inputs are x, m, right and, optionally, left; all are int32. Halves go up, and a result
    beyond int32 keeps its low bits.

    `%y = qnn.fixed_point_multiply_per_axis "y"(%x, %m, %right) {axes = array<i64: 1>}
    : (tensor<2x4xi32>, tensor<4xi32>, tensor<4xi32>) -> tensor<2x4xi32>`
    """

    name = "qnn.fixed_point_multiply_per_axis"

    axes = integers()

    traits = traits_def(AxisMap(data=1, axes=("axes",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        data, *tables = counted(inputs, 3, 4)
        one_of(data.dtype, ["int32"], "data")
        shape = [data.shape[checked_axis(axis, len(data.shape))] for axis in options["axes"]]
        for name, table in zip(("multiplier", "right_shift", "left_shift"), tables, strict=False):
            one_of(table.dtype, ["int32"], name)
            require(
                same_shape(table.shape, shape),
                f"{name} has shape {list(table.shape)}, and the data along axes "
                f"{list(options['axes'])} has {shape}",
            )
        return data


class _RescalingOp(QnnOp, ABC):
    """An op that brings its inputs to the scale and zero point of its output."""

    output_scale = prop_def(SCALES)
    output_zero_point = prop_def(ZERO_POINTS)
    rounding = prop_def(StringAttr, default_value=_UPWARD)
    compute_dtype = prop_def(StringAttr, default_value=_INT64)
    clip = opt_prop_def(DenseArrayBase.constr(i64))

    @classmethod
    def check_output(cls, options: Options, dtype: str) -> None:
        check_parameters(options, _OUTPUT)
        require(np.float32(options["output_scale"]), "output_scale must not be zero")
        one_of(options["rounding"], Rounding, "rounding")
        one_of(options["compute_dtype"], ("int64", "float32", "float64"), "compute_dtype")
        rounding = Rounding(options["rounding"])
        require(
            options["compute_dtype"] == "int64" or rounding in ("UPWARD", "TONEAREST"),
            f"{rounding} fixes its own arithmetic; leave compute_dtype out",
        )
        declared = cls.get_irdl_definition().properties.items()
        scales = (options[name] for name, each in declared if each.constr is SCALES)
        require(
            not rounding.is_tflite or all((values >= 0).all() for values in scales),
            f"{rounding} needs scales that are not negative",
        )
        if (clip := options.get("clip")) is not None:
            limits = np.iinfo(dtype)
            require(
                len(clip) == 2 and limits.min <= clip[0] <= clip[1] <= limits.max,
                f"clip must be (low, high), in order and within {dtype}, not {clip}",
            )


@irdl_op_definition
class RequantizeOp(_RescalingOp):
    """`round((x - input_zero_point) * input_scale / output_scale) + output_zero_point`.

    An 8- or 16-bit result saturates. An int32 result with no `clip` keeps its low bits.

    `%y = qnn.requantize "y"(%x) {input_scale = dense<0.5> : tensor<f32>, input_zero_point = ...,
    output_scale = ..., output_zero_point = ...} : (tensor<4xi32>) -> tensor<4xi8>`
    """

    name = "qnn.requantize"

    input_scale = prop_def(SCALES)
    input_zero_point = prop_def(ZERO_POINTS)
    axis = integer(-1)

    traits = traits_def(ParameterAxes(axes=("axis",), parameters=(_INPUT,)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, (*_QUANTISED, "int64"), "data")
        one_of(out_dtype, _QUANTISED, "out_dtype")
        check_parameters(options, _INPUT, data, options["axis"])
        cls.check_output(options, str(out_dtype))
        return Shaped(data.shape, str(out_dtype))


@irdl_op_definition
class QuantizeOp(QnnOp):
    """`round(x / output_scale) + output_zero_point`, saturated.

    NaN gives the zero point, or under the `ONNX` rounding the least value, as in onnxruntime.

    `%y = qnn.quantize "y"(%x) {output_scale = dense<0.5> : tensor<f32>,
    output_zero_point = dense<3> : tensor<i32>} : (tensor<4xf32>) -> tensor<4xi8>`
    """

    name = "qnn.quantize"

    output_scale = prop_def(SCALES)
    output_zero_point = prop_def(ZERO_POINTS)
    axis = integer(-1)
    rounding = prop_def(StringAttr, default_value=StringAttr("TONEAREST"))

    traits = traits_def(ParameterAxes(axes=("axis",), parameters=(_OUTPUT,)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, ["float32"], "data")
        one_of(out_dtype, _STORED, "out_dtype")
        one_of(options["rounding"], (r for r in Rounding if r is not Rounding.UPWARD), "rounding")
        check_parameters(options, _OUTPUT, data, options["axis"])
        require(options["output_scale"].astype(np.float32).all(), "output_scale must not be zero")
        return Shaped(data.shape, str(out_dtype))


@irdl_op_definition
class DequantizeOp(QnnOp):
    """`(x - input_zero_point) * input_scale` in float32. A float16 result saturates.

    `%y = qnn.dequantize "y"(%x) {input_scale = dense<0.5> : tensor<f32>,
    input_zero_point = dense<3> : tensor<i32>} : (tensor<4xi8>) -> tensor<4xf32>`
    """

    name = "qnn.dequantize"

    input_scale = prop_def(SCALES)
    input_zero_point = prop_def(ZERO_POINTS)
    axis = integer(-1)

    traits = traits_def(ParameterAxes(axes=("axis",), parameters=(_INPUT,)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        (data,) = counted(inputs, 1)
        one_of(data.dtype, _STORED, "data")
        one_of(out_dtype, ("float32", "float16"), "out_dtype")
        check_parameters(options, _INPUT, data, options["axis"])
        return Shaped(data.shape, str(out_dtype))

    @property
    def options(self) -> Options:
        """A parameter for a single channel is one number, so the op can move to another shape."""
        options = super().options
        return {
            **options,
            **{k: options[k].reshape(()) for k in _INPUT if options[k].shape == (1,)},
        }


class BinaryOp(_RescalingOp, ABC):
    """Two tensors of one dtype, which is the result's too. They broadcast as in NumPy."""

    lhs_scale = prop_def(SCALES)
    lhs_zero_point = prop_def(ZERO_POINTS)
    rhs_scale = prop_def(SCALES)
    rhs_zero_point = prop_def(ZERO_POINTS)
    lhs_axis = integer(-1)
    rhs_axis = integer(-1)

    traits = traits_def(ParameterAxes(axes=("lhs_axis", "rhs_axis"), parameters=_SIDES))

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        lhs, rhs = counted(inputs, 2)
        one_of(lhs.dtype, _QUANTISED, "lhs")
        one_of(rhs.dtype, [lhs.dtype], "rhs, like lhs,")
        for side, data in (("lhs", lhs), ("rhs", rhs)):
            names = (f"{side}_scale", f"{side}_zero_point")
            check_parameters(options, names, data, options[f"{side}_axis"])
        cls.check_output(options, lhs.dtype)
        return Shaped(broadcast(lhs.shape, rhs.shape), lhs.dtype)


class _SumOp(BinaryOp, ABC):
    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        result = super().infer(inputs, options, out_dtype)
        if (rounding := Rounding(options["rounding"])).is_tflite:
            one_of(rounding, ("TFLITE_DOUBLE", "TFLITE_SINGLE"), "TFLite's rounding of a sum")
            one_of(result.dtype, ("int8", "uint8", "int16"), f"under {rounding}, lhs")
            scales = (options["lhs_scale"], options["rhs_scale"])
            require(
                all(scale.ndim == 0 and scale > 0 for scale in scales),
                f"under {rounding}, lhs_scale and rhs_scale must be single positive numbers",
            )
        return result


@irdl_op_definition
class AddOp(_SumOp):
    """The sum, saturated. Under TVM's roundings, each side is rounded to the output's scale first.

    The `ONNX` rounding of bytes is QLinearAdd's, in which the order of the sides can decide a tie.

    `%y = qnn.add "y"(%a, %b) {lhs_scale = ..., lhs_zero_point = ..., rhs_scale = ..., ...}
    : (tensor<2x4xi8>, tensor<4xi8>) -> tensor<2x4xi8>`
    """

    name = "qnn.add"
    assembly_format = SYNTAX


@irdl_op_definition
class SubtractOp(_SumOp):
    """The difference, as in `qnn.add`. The `ONNX` rounding subtracts dequantised values.

    `%y = qnn.subtract "y"(%a, %b) {...} : (tensor<4xi8>, tensor<4xi8>) -> tensor<4xi8>`
    """

    name = "qnn.subtract"
    assembly_format = SYNTAX


@irdl_op_definition
class MulOp(BinaryOp):
    """The int32 product of both sides less their zero points, requantized.

    The `ONNX` rounding adds the output's zero point before it rounds, as QLinearMul does.

    `%y = qnn.mul "y"(%a, %b) {...} : (tensor<4xi8>, tensor<4xi8>) -> tensor<4xi8>`
    """

    name = "qnn.mul"
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        result = super().infer(inputs, options, out_dtype)
        from_end = {
            options[f"{side}_axis"] % len(data.shape) - len(data.shape)
            for side, data in zip(("lhs", "rhs"), inputs, strict=True)
            if options[f"{side}_scale"].ndim
        }
        require(len(from_end) < 2, "the scales of lhs and rhs must run along the same axis")
        return result


@irdl_op_definition
class ConcatenateOp(_RescalingOp):
    """Joins tensors along `axis`, requantizing those whose scale or zero point differs.

    `%y = qnn.concatenate "y"(%a, %b) {input_scales = dense<[0.5, 0.25]> : tensor<2xf32>, ...,
    axis = 0} : (tensor<4xi8>, tensor<2xi8>) -> tensor<6xi8>`
    """

    name = "qnn.concatenate"

    input_scales = prop_def(SCALES)
    input_zero_points = prop_def(ZERO_POINTS)
    axis = integer()

    traits = traits_def(AxisMap(axes=("axis",)))
    assembly_format = SYNTAX

    @classmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        require(inputs, "there must be one or more tensors to join")
        first = inputs[0]
        one_of(first.dtype, _QUANTISED, "data")
        axis = checked_axis(options["axis"], len(first.shape))
        for name in ("input_scales", "input_zero_points"):
            check_finite(name, options[name])
            require(options[name].shape == (len(inputs),), f"{name} needs one number per tensor")
        cls.check_output(options, first.dtype)
        return joined(inputs, axis)
