"""The operators that onnxruntime's optimiser writes, as the standard ones that they stand for."""

from __future__ import annotations

import operator
from functools import partial

from tenfold.frontend.models.dtypes import FLOATS
from tenfold.frontend.onnx import elementwise, products
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.file import damaged
from tenfold.frontend.onnx.movement import transposed
from tenfold.language.te import Tensor, functions
from tenfold.operators import scalars
from tenfold.operators.levels import clipped

_ACTIVATIONS: dict[str, tuple[elementwise.Formula, int]] = {
    "Relu": (elementwise.relu, 0),
    "Tanh": (functions.tanh, 0),
    "Sigmoid": (scalars.sigmoid, 0),
    "LeakyRelu": (scalars.leaky_relu, 1),
    "HardSigmoid": (scalars.hard_sigmoid, 2),
    "Clip": (clipped, 2),
}
"""Those of a FusedConv, with the number of their parameters."""


def biased(formula: elementwise.Formula, call: Call) -> Tensor:
    data = call.input(0, FLOATS)
    return call.map(formula, elementwise.arithmetic(operator.add)(call) if call.has(1) else data)


def fused_matmul(call: Call) -> Tensor:
    """`transBatch` makes a side's first axis its rows. Then `trans` swaps its last two axes."""
    sides: list[Tensor] = []
    for number, letter in enumerate("AB"):
        order = list(range((side := call.input(number, FLOATS)).ndim))
        if call.integer(f"transBatch{letter}", 0) and side.ndim > 2:
            order.insert(-1, order.pop(0))
        if call.integer(f"trans{letter}", 0):
            order[-2:] = order[-2:][::-1]
        sides.append(transposed(call, side, order))
    product, alpha = products.matmul(call.on(*sides)), float(call.real("alpha", 1.0))
    return product if alpha == 1 else call.map(lambda x: x * alpha, product)


def fused_conv(call: Call) -> Tensor:
    """The fourth input is added before the activation."""
    result = products.conv(call.on(*map(call.optional, range(3))))
    if call.has(3):
        result = elementwise.combined(call, operator.add, result, call.input(3, [result.dtype]))
    if "activation" not in call.attributes:
        return result
    formula, count = _ACTIVATIONS[call.choice("activation", list(_ACTIVATIONS))]
    given = call.attributes.read("activation_params", ())
    if not isinstance(given, tuple) or list(map(type, given)) != [float] * count:
        raise damaged(f"its activation needs {count} parameters")
    return call.map(lambda x: formula(x, *given), result)


CONVERTERS: dict[str, Converter] = {
    "com.microsoft.BiasGelu": partial(biased, scalars.gelu),
    "com.microsoft.FastGelu": partial(biased, scalars.gelu_tanh),
    "com.microsoft.FusedConv": fused_conv,
    "com.microsoft.FusedMatMul": fused_matmul,
    "com.microsoft.Gelu": elementwise.activation(scalars.gelu),
    "com.microsoft.QuickGelu": elementwise.activation(scalars.swish, alpha=1.702),
}
