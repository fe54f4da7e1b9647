"""The supported operators, by `Node.kind`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

from tenfold.frontend.onnx import (
    constants,
    elementwise,
    movement,
    pooling,
    products,
    qonnx,
    qoperators,
    quantization,
    resize,
    scores,
)
from tenfold.frontend.onnx.call import Call
from tenfold.frontend.onnx.elementwise import activation, arithmetic, mapped
from tenfold.language.te import Tensor, functions
from tenfold.language.te.expr import div
from tenfold.language.te.nodes import Select

Converter = Callable[[Call], Tensor | Sequence[Tensor]]

CONVERTERS: dict[str, Converter] = {
    "Add": arithmetic(operator.add),
    "ArgMax": scores.arg_max,
    "AveragePool": pooling.average_pool,
    "BatchNormalization": elementwise.batch_normalization,
    "Cast": elementwise.cast,
    "Clip": elementwise.clip,
    "Concat": movement.concat,
    "Conv": products.conv,
    "ConvInteger": partial(qoperators.integer_product, products.conv, 0),
    "DequantizeLinear": quantization.dequantize_linear,
    "Div": arithmetic(div),
    "Dropout": movement.dropout,
    "Flatten": movement.flatten,
    "Gemm": products.gemm,
    "GlobalAveragePool": pooling.global_average_pool,
    "GlobalMaxPool": pooling.max_pool,
    "HardSigmoid": elementwise.hard_sigmoid,
    "HardSwish": activation(lambda x: x * elementwise.ramp(x, 1 / 6, 0.5)),
    "Identity": lambda call: call.input(0),
    "LeakyRelu": elementwise.leaky_relu,
    "MatMul": products.matmul,
    "MatMulInteger": partial(qoperators.integer_product, products.matmul, -1),
    "MaxPool": pooling.max_pool,
    "Mul": arithmetic(operator.mul),
    "PRelu": elementwise.prelu,
    "Pad": movement.pad,
    "QLinearConv": qoperators.conv,
    "QLinearMatMul": qoperators.matmul,
    "QuantizeLinear": quantization.quantize_linear,
    "ReduceMean": pooling.reduce_mean,
    "Relu": elementwise.relu,
    "Reshape": movement.reshape,
    "Resize": resize.resize,
    "Shape": constants.shape,
    "Sigmoid": activation(functions.sigmoid),
    "Slice": movement.slice_,
    "Softmax": scores.softmax,
    "Split": movement.split,
    "Squeeze": movement.squeeze,
    "Sub": arithmetic(operator.sub),
    "Tanh": activation(functions.tanh),
    "TopK": scores.top_k,
    "Transpose": movement.transpose,
    "Unsqueeze": movement.unsqueeze,
    "Upsample": resize.resize,
    "com.microsoft.DequantizeLinear": quantization.dequantize_linear,
    "com.microsoft.QGemm": qoperators.gemm,
    "com.microsoft.QLinearAdd": partial(qoperators.binary, arithmetic(operator.add)),
    "com.microsoft.QLinearAveragePool": partial(
        qoperators.unary, partial(pooling.average_pool, counts_overhang=True)
    ),
    "com.microsoft.QLinearConcat": qoperators.concat,
    "com.microsoft.QLinearGlobalAveragePool": partial(
        qoperators.unary, pooling.global_average_pool
    ),
    "com.microsoft.QLinearLeakyRelu": partial(qoperators.unary, elementwise.leaky_relu),
    "com.microsoft.QLinearMul": partial(qoperators.binary, arithmetic(operator.mul)),
    "com.microsoft.QLinearSigmoid": partial(qoperators.unary, activation(functions.sigmoid)),
    "com.microsoft.QLinearSoftmax": partial(qoperators.unary, scores.softmax),
    "com.microsoft.QuantizeLinear": quantization.quantize_linear,
    "qonnx.BipolarQuant": qonnx.bipolar_quant,
    "qonnx.IntQuant": qonnx.quant,
    "qonnx.MultiThreshold": qonnx.multi_threshold,
    "qonnx.Quant": qonnx.quant,
}

ON_CONSTANTS: dict[str, Converter] = {
    "Abs": mapped(functions.abs),
    "Ceil": mapped(functions.ceil),
    "Constant": constants.constant,
    "ConstantOfShape": constants.constant_of_shape,
    "Equal": mapped(operator.eq, 2),
    "Expand": movement.expand,
    "Floor": mapped(functions.floor),
    "Gather": movement.gather,
    "Neg": mapped(operator.neg),
    "Pow": mapped(elementwise.power, 2),
    "Reciprocal": mapped(lambda x: 1 / x),
    "Round": mapped(functions.nearbyint),
    "Sign": mapped(elementwise.sign),
    "Sqrt": mapped(functions.sqrt),
    "Where": mapped(Select, 3),
}
"""These are supported only where all their inputs are constants."""
