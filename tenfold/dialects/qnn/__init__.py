"""Quantised operators: integers that stand for `scale * (q - zero_point)`.

The ops on tensors stand among `te` ops in one function, and a schedule may name them. The four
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
from tenfold.dialects.qnn.lanes import DotOp, Packing, PackOp, RescaleOp, SaturateOp, Ties
from tenfold.dialects.qnn.products import Conv2dOp, DenseOp, ProductOp
from tenfold.dialects.qnn.reductions import ReduceProdOp
from tenfold.dialects.qnn.softmax import LogSoftmaxOp, SoftmaxOp
from tenfold.dialects.qnn.tables import InterpolateOp, SigmoidOp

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
        InterpolateOp,
        SigmoidOp,
        SoftmaxOp,
        LogSoftmaxOp,
        ReduceProdOp,
        DenseOp,
        Conv2dOp,
        RescaleOp,
        SaturateOp,
        DotOp,
        PackOp,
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
    "InterpolateOp",
    "LogSoftmaxOp",
    "MulOp",
    "PackOp",
    "Packing",
    "ProductOp",
    "Qnn",
    "QnnOp",
    "QuantizeOp",
    "ReduceProdOp",
    "RequantizeOp",
    "RescaleOp",
    "Rounding",
    "SaturateOp",
    "Shaped",
    "SigmoidOp",
    "SoftmaxOp",
    "SubtractOp",
    "Ties",
]
