"""Dynamic-range quantisation: floats become bytes by a scale that is found at run time.

A product of such bytes is written as an int32 one, which `nn-narrow-products` gives the int8
kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenfold.dialects import nn
from tenfold.language.operation import call, elementwise
from tenfold.language.te import Expr, Tensor, const, constant, functions
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.nodes import Select
from tenfold.operators.levels import centred, clipped


class Dynamic(NamedTuple):
    """Bytes that stand for `(integers - zero_point) * scale`. The parameters broadcast to them."""

    integers: Tensor
    scale: Tensor
    zero_point: Tensor | None = None

    def centred(self) -> Tensor:
        """The integers less the zero point, as int32."""
        zero = [] if self.zero_point is None else [self.zero_point]
        return elementwise(centred, [self.integers, *zero], f"{self.integers.name}.centred")


def quantize_symmetric(data: Tensor, axes: Sequence[int], name: str) -> Dynamic:
    """LiteRT's int8 without a zero point. The greatest magnitude along `axes` becomes 127."""
    magnitudes = elementwise(functions.abs, [data], f"{name}.magnitude")
    greatest = _extreme(magnitudes, "max", axes, True, name)
    scale = elementwise(lambda x: Select(x > 0, x / 127, x + 1), [greatest], f"{name}.scale")
    inverse = elementwise(lambda x: Select(x > 0, 127 / x, x), [greatest], f"{name}.inverse")

    def level(x: Expr, inverse: Expr) -> Expr:
        return clipped(functions.round(x * inverse), -127, 127).astype("int8")

    return Dynamic(elementwise(level, [data, inverse], name), scale)


def quantize_asymmetric(data: Tensor, axes: Sequence[int], name: str) -> Dynamic:
    """LiteRT's int8 with a zero point. The range along `axes`, with 0, becomes -128 to 127."""
    ends = [_extreme(data, kind, axes, True, name) for kind in ("min", "max")]

    def step(low: Expr, high: Expr) -> Expr:
        low, high = _with_zero(low, high)
        return Select(low.equal(high), const(1, "float64"), (high - low).astype("float64") / 255)

    def zero(low: Expr, high: Expr) -> Expr:
        below, above = (end.astype("float64") / step(low, high) for end in _with_zero(low, high))
        exact = Select(128 - below < 127 + above, -128 - below, 127 - above)
        return clipped(functions.round(exact), -128, 127).astype("int8")

    def level(x: Expr, inverse: Expr, zero: Expr) -> Expr:
        steps = functions.round(x * inverse) + zero.astype("float32")
        return clipped(steps, -128, 127).astype("int8")

    scale = elementwise(lambda *x: step(*x).astype("float32"), ends, f"{name}.scale")
    inverse = elementwise(lambda x: 1 / x, [scale], f"{name}.inverse")
    zero_point = elementwise(zero, ends, f"{name}.zero_point")
    return Dynamic(elementwise(level, [data, inverse, zero_point], name), scale, zero_point)


def quantize_unsigned(data: Tensor, name: str) -> Dynamic:
    """ONNX's DynamicQuantizeLinear. The range of the whole tensor, with 0, becomes 0 to 255."""
    ends = [_extreme(data, kind, range(data.ndim), False, name) for kind in ("min", "max")]

    def step(low: Expr, high: Expr) -> Expr:
        low, high = _with_zero(low, high)
        return Select(low.equal(high), const(1, "float32"), (high - low) / 255)

    def zero(low: Expr, scale: Expr) -> Expr:
        return functions.nearbyint(clipped(-low / scale, 0, 255)).astype("uint8")

    def level(x: Expr, scale: Expr, zero: Expr) -> Expr:
        steps = functions.nearbyint(x / scale) + zero.astype("float32")
        return clipped(steps, 0, 255).astype("uint8")

    scale = elementwise(step, ends, f"{name}.scale")
    zero_point = elementwise(zero, [ends[0], scale], f"{name}.zero_point")
    return Dynamic(elementwise(level, [data, scale, zero_point], name), scale, zero_point)


def _extreme(data: Tensor, kind: str, axes: Sequence[int], keep: bool, name: str) -> Tensor:
    return call(nn.ReduceOp, [data], f"{name}.{kind}", kind=kind, axes=tuple(axes), keep_axes=keep)


def _with_zero(low: Expr, high: Expr) -> tuple[Expr, Expr]:
    """The range, widened to hold 0. NaN stays NaN."""
    zero = const(0, low.dtype)
    return arithmetic("min", zero, low), arithmetic("max", zero, high)


def wide_weights(weights: NDArray[Any], name: str) -> Tensor:
    """Constant bytes as the int32 factor of a product."""
    return elementwise(centred, [constant(weights, f"{name}.weights")], f"{name}.weights.centred")


def real_sums(
    sums: Tensor,
    data_scale: Tensor,
    weight_scales: ArrayLike,
    bias: Tensor | None,
    name: str,
    formula: Callable[[Expr, Expr, Expr], Expr] = lambda total, x, w: total * (x * w),
) -> Tensor:
    """`formula(sums, data_scale, weight_scales) + bias` in float32. All four broadcast."""
    scales = constant(np.asarray(weight_scales, np.float32), f"{name}.scales")

    def real(total: Expr, x: Expr, w: Expr, *terms: Expr) -> Expr:
        value = formula(total.astype("float32"), x, w)
        return value + terms[0] if terms else value

    return elementwise(real, [sums, data_scale, scales, *([] if bias is None else [bias])], name)


def hybrid_dense(
    data: Tensor,
    weights: NDArray[np.int8],
    scales: ArrayLike,
    bias: Tensor | None = None,
    *,
    asymmetric: bool,
    name: str,
) -> Tensor:
    """LiteRT's product of floats and int8 weights, for which each row of the data is quantised.

    Args:
        data: A float32 tensor [..., rows, k].
        weights: [..., units, k]. The leading axes broadcast against the data's.
        scales: The weights' scale, or one for each unit.
        bias: A float32 tensor that broadcasts to the result.
        asymmetric: Whether each row gets a zero point.
        name: The result's name.

    Returns:
        A float32 tensor [..., rows, units].
    """
    quantize = quantize_asymmetric if asymmetric else quantize_symmetric
    rows = quantize(data, [data.ndim - 1], f"{name}.input")
    factors = [rows.centred(), wide_weights(weights.swapaxes(-1, -2), name)]
    return real_sums(call(nn.MatmulOp, factors, f"{name}.sum"), rows.scale, scales, bias, name)
