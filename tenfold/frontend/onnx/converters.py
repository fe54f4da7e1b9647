"""The supported operators, by `Node.kind`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tenfold.frontend.onnx import (
    elementwise,
    folding,
    linear,
    movement,
    pooling,
    products,
    qoperators,
    quantisers,
    scores,
)
from tenfold.frontend.onnx.call import Call
from tenfold.frontend.onnx.values import Value

Converter = Callable[[Call], Value | Sequence[Value]]

_add = partial(elementwise.binary, elementwise.ADD)
_mul = partial(elementwise.binary, elementwise.MUL)

CONVERTERS: dict[str, Converter] = {
    "Add": _add,
    "ArgMax": scores.arg_max,
    "AveragePool": pooling.average_pool,
    "BatchNormalization": elementwise.batch_normalization,
    "Cast": elementwise.cast,
    "Clip": elementwise.clip,
    "Concat": movement.concat,
    "Conv": products.conv,
    "ConvInteger": partial(qoperators.integer_product, products.conv, 0),
    "DequantizeLinear": linear.dequantize_linear,
    "Div": partial(elementwise.binary, elementwise.DIV),
    "Dropout": movement.dropout,
    "Flatten": movement.flatten,
    "Gemm": products.gemm,
    "GlobalAveragePool": pooling.global_average_pool,
    "GlobalMaxPool": pooling.max_pool,
    "HardSigmoid": elementwise.hard_sigmoid,
    "HardSwish": elementwise.hard_swish,
    "Identity": movement.identity,
    "LeakyRelu": elementwise.leaky_relu,
    "MatMul": products.matmul,
    "MatMulInteger": partial(qoperators.integer_product, products.matmul, -1),
    "MaxPool": pooling.max_pool,
    "Mul": _mul,
    "PRelu": elementwise.prelu,
    "Pad": movement.pad,
    "QLinearConv": qoperators.conv,
    "QLinearMatMul": qoperators.matmul,
    "QuantizeLinear": linear.quantize_linear,
    "ReduceMean": pooling.reduce_mean,
    "Relu": elementwise.relu,
    "Reshape": movement.reshape,
    "Shape": folding.shape,
    "Sigmoid": elementwise.sigmoid,
    "Slice": movement.slice_,
    "Softmax": scores.softmax,
    "Split": movement.split,
    "Squeeze": movement.squeeze,
    "Sub": partial(elementwise.binary, elementwise.SUB),
    "Tanh": elementwise.tanh,
    "TopK": scores.top_k,
    "Transpose": movement.transpose,
    "Unsqueeze": movement.unsqueeze,
    "com.microsoft.DequantizeLinear": linear.dequantize_linear,
    "com.microsoft.QGemm": qoperators.gemm,
    "com.microsoft.QLinearAdd": partial(qoperators.binary, _add),
    "com.microsoft.QLinearAveragePool": partial(
        qoperators.unary, partial(pooling.average_pool, counts_overhang=True)
    ),
    "com.microsoft.QLinearConcat": qoperators.concat,
    "com.microsoft.QLinearGlobalAveragePool": partial(
        qoperators.unary, pooling.global_average_pool
    ),
    "com.microsoft.QLinearLeakyRelu": partial(qoperators.unary, elementwise.leaky_relu),
    "com.microsoft.QLinearMul": partial(qoperators.binary, _mul),
    "com.microsoft.QLinearSigmoid": partial(qoperators.unary, elementwise.sigmoid),
    "com.microsoft.QLinearSoftmax": partial(qoperators.unary, scores.softmax),
    "com.microsoft.QuantizeLinear": linear.quantize_linear,
    "qonnx.BipolarQuant": quantisers.bipolar_quant,
    "qonnx.IntQuant": quantisers.quant,
    "qonnx.MultiThreshold": quantisers.multi_threshold,
    "qonnx.Quant": quantisers.quant,
}

FOLDERS: dict[str, Converter] = {
    "Abs": partial(folding.elementwise, function=np.abs, count=1),
    "Ceil": partial(folding.elementwise, function=np.ceil, count=1),
    "Constant": folding.constant,
    "ConstantOfShape": folding.constant_of_shape,
    "Equal": partial(folding.elementwise, function=np.equal, count=2),
    "Expand": folding.expand,
    "Floor": partial(folding.elementwise, function=np.floor, count=1),
    "Gather": folding.gather,
    "Neg": partial(folding.elementwise, function=np.negative, count=1),
    "Pow": partial(folding.elementwise, function=folding.power, count=2),
    "Reciprocal": partial(folding.elementwise, function=np.reciprocal, count=1),
    "Round": partial(folding.elementwise, function=np.rint, count=1),
    "Sign": partial(folding.elementwise, function=np.sign, count=1),
    "Sqrt": partial(folding.elementwise, function=np.sqrt, count=1),
    "Where": partial(folding.elementwise, function=np.where, count=3),
}
"""These are supported only where all their inputs are constants."""
