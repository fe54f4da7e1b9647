"""`qnn.conv2d` and `qnn.dense` as they are defined, each in one compute.

`qnn-to-te` uses these for the products that `qnn-pack-products` has left. They are not in
`FORMULAS`, since `nn-to-te` must leave the products for that pass.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import qnn
from tenfold.dialects.operator import OperatorOp
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const, constant
from tenfold.operators.formula import Formula
from tenfold.operators.movement import bordered
from tenfold.operators.products import convolution, matrix_product, padding_by_axis


def conv2d(
    data: Tensor,
    kernel: Tensor,
    bias: Tensor | None = None,
    *,
    input_zero_point: NDArray[Any],
    kernel_zero_point: NDArray[Any],
    out_dtype: str,
    name: str,
    **geometry: Any,
) -> Tensor:
    """`geometry` holds the properties that `nn.conv` has too."""
    pixel = _centred(data, input_zero_point, 0, out_dtype, name)
    padded = bordered(pixel, extents(data), *padding_by_axis(geometry), fill=const(0, out_dtype))
    axis = geometry["kernel_layout"].index("O")
    weight = _centred(kernel, kernel_zero_point, axis, out_dtype, name)
    return convolution(qnn.Conv2dOp, data, kernel, padded, weight, bias, geometry, name)


def dense(
    data: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    input_zero_point: NDArray[Any],
    kernel_zero_point: NDArray[Any],
    out_dtype: str,
    name: str,
) -> Tensor:
    (*rows, _), (units, depth) = extents(data), extents(weights)
    row = _centred(data, input_zero_point, 0, out_dtype, name)
    weight = _centred(weights, kernel_zero_point, 0, out_dtype, name)

    def term(i: Sequence[Expr], k: Any) -> Expr:
        return row(*i[:-1], k) * weight(i[-1], k)

    return matrix_product((*rows, units), depth, term, bias, name)


def _centred(
    factor: Tensor, zero_points: NDArray[Any], axis: int, dtype: str, name: str
) -> Callable[..., Expr]:
    """Reads an element in `dtype`, less its zero point. Those may differ along `axis`."""
    distinct = np.unique(zero_points).astype(dtype)
    if len(distinct) < 2:
        return lambda *i: factor(*i).astype(dtype) - const(int(distinct.sum()), dtype)
    table = constant(zero_points.astype(dtype), f"{name}.kernel_zero_point")
    return lambda *i: factor(*i).astype(dtype) - table(i[axis])


PLAIN_PRODUCTS: dict[type[OperatorOp], Formula] = {qnn.Conv2dOp: conv2d, qnn.DenseOp: dense}
