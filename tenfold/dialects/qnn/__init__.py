"""Quantised operators: integers that stand for `scale * (q - zero_point)`.

The ops on tensors stand among `te` ops in one function, and a schedule may name them. The three
ops in `lanes` are the arithmetic that they lower to. docs/fixed-point.md has every formula.
"""

from xdsl.ir import Dialect

from tenfold.dialects.operator import Shaped
from tenfold.dialects.qnn.base import QnnOp, Rounding
from tenfold.dialects.qnn.elementwise import (
    AddOp,
    BinaryOp,
    ConcatenateOp,
    DequantizeOp,
    FixedPointMultiplyOp,
    FixedPointMultiplyPerAxisOp,
    MulOp,
    QuantizeOp,
    RequantizeOp,
    SubtractOp,
)
from tenfold.dialects.qnn.lanes import DotOp, Packing, RescaleOp, SaturateOp, Ties
from tenfold.dialects.qnn.products import Conv2dOp, DenseOp, ProductOp
from tenfold.dialects.qnn.softmax import SoftmaxOp

Qnn = Dialect(
    "qnn",
    [
        FixedPointMultiplyOp,
        FixedPointMultiplyPerAxisOp,
        RequantizeOp,
        QuantizeOp,
        DequantizeOp,
        AddOp,
        SubtractOp,
        MulOp,
        ConcatenateOp,
        SoftmaxOp,
        DenseOp,
        Conv2dOp,
        RescaleOp,
        SaturateOp,
        DotOp,
    ],
)

__all__ = [
    "AddOp",
    "BinaryOp",
    "ConcatenateOp",
    "Conv2dOp",
    "DenseOp",
    "DequantizeOp",
    "DotOp",
    "FixedPointMultiplyOp",
    "FixedPointMultiplyPerAxisOp",
    "MulOp",
    "Packing",
    "ProductOp",
    "Qnn",
    "QnnOp",
    "QuantizeOp",
    "RequantizeOp",
    "RescaleOp",
    "Rounding",
    "SaturateOp",
    "Shaped",
    "SoftmaxOp",
    "SubtractOp",
    "Ties",
]
