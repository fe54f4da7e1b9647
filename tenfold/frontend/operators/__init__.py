"""The plain operators of neural networks, from te tensors to te tensors.

Every graph frontend builds on these. Shapes are constant, integers wrap, and float steps are exact
as written: none is fused with another.
"""

from tenfold.frontend.operators.elementwise import (
    add,
    bias_add,
    cast,
    clip,
    copy,
    multiply,
    relu,
    subtract,
)
from tenfold.frontend.operators.pooling import avg_pool2d, max_pool2d
from tenfold.frontend.operators.shapes import reshape, transpose

__all__ = [
    "add",
    "avg_pool2d",
    "bias_add",
    "cast",
    "clip",
    "copy",
    "max_pool2d",
    "multiply",
    "relu",
    "reshape",
    "subtract",
    "transpose",
]
