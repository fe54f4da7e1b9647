"""Sums, means and extremes along axes, and softmax."""

from __future__ import annotations

from collections.abc import Callable

from tenfold.dialects import nn
from tenfold.frontend.arguments import Sizes, Values, apply, as_tensor, axis_numbers
from tenfold.language.te import Tensor


def _reduction(kind: nn.Reduction, summary: str) -> Callable[..., Tensor]:
    def reduce(
        data: Values, axis: Sizes | None = None, keepdims: bool = False, name: str = kind.value
    ) -> Tensor:
        """{}

        Args:
            data: The tensor.
            axis: The axis or axes to reduce, which have constant sizes. The default is all.
            keepdims: Whether they stay, with size 1.
            name: The result's name.

        Returns:
            A tensor of the same dtype.
        """
        tensor = as_tensor(data, "data")
        axes = sorted(axis_numbers(axis, tensor.ndim))
        return apply(nn.ReduceOp, name, [tensor], None, kind=kind, axes=axes, keep_axes=keepdims)

    reduce.__name__ = reduce.__qualname__ = kind.value
    reduce.__doc__ = str(reduce.__doc__).format(summary)
    return reduce


sum = _reduction(nn.Reduction.SUM, "The sum. Integers wrap, and floats are added in float64.")
mean = _reduction(nn.Reduction.MEAN, "The mean of floats, which are added in float64.")
max = _reduction(nn.Reduction.MAX, "The greatest element. A NaN wins.")
min = _reduction(nn.Reduction.MIN, "The least element. A NaN wins.")


def softmax(data: Values, axis: Sizes = -1, name: str = "softmax") -> Tensor:
    """`exp(x) / sum(exp(x))`, computed so that large values do not overflow.

    Args:
        data: A tensor of floats.
        axis: The axis, or the axes, along which the results add up to 1.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor = as_tensor(data, "data")
    return apply(nn.SoftmaxOp, name, [tensor], None, axes=sorted(axis_numbers(axis, tensor.ndim)))
