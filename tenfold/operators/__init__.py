"""The plain operators of neural networks, from te tensors to te tensors.

Every graph frontend builds on these. Shapes are constant, integers wrap, and float steps are exact
as written: none is fused with another.
"""

from tenfold.operators import mapping, movement, pool, products, quantised_softmax, reductions
from tenfold.operators.elementwise import (
    add,
    bias_add,
    cast,
    clip,
    copy,
    maximum,
    minimum,
    multiply,
    relu,
    subtract,
)
from tenfold.operators.formula import FORMULAS, lower_operator
from tenfold.operators.pooling import avg_pool2d, max_pool2d
from tenfold.operators.shapes import batch_flatten, reshape, transpose

__all__ = [
    "FORMULAS",
    "add",
    "avg_pool2d",
    "batch_flatten",
    "bias_add",
    "cast",
    "clip",
    "copy",
    "lower_operator",
    "mapping",
    "max_pool2d",
    "maximum",
    "minimum",
    "movement",
    "multiply",
    "pool",
    "products",
    "quantised_softmax",
    "reductions",
    "relu",
    "reshape",
    "subtract",
    "transpose",
]
