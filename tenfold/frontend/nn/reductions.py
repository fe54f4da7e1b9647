"""Sums, means, products and extremes along axes, and running sums and products."""

from __future__ import annotations

from collections.abc import Callable

from tenfold.dialects import nn
from tenfold.frontend.arguments import Sizes, Values, apply, as_tensor, axis_number, axis_numbers
from tenfold.language.te import Tensor


def _reduction(kind: nn.Reduction, summary: str) -> Callable[..., Tensor]:
    def reduce(
        data: Values, axis: Sizes | None = None, keepdims: bool = False, name: str = kind.value
    ) -> Tensor:
        """{}

        Args:
            data: The tensor.
            axis: The axis or axes to reduce. The default is all.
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
mean = _reduction(nn.Reduction.MEAN, "The mean. That of integers rounds toward zero.")
prod = _reduction(nn.Reduction.PROD, "The product. Integers wrap; floats multiply in float64.")
max = _reduction(nn.Reduction.MAX, "The greatest element. A NaN wins.")
min = _reduction(nn.Reduction.MIN, "The least element. A NaN wins.")
any = _reduction(nn.Reduction.ANY, "Whether any of the bools is true.")
all = _reduction(nn.Reduction.ALL, "Whether all the bools are true.")


def _running(kind: nn.Reduction, summary: str) -> Callable[..., Tensor]:
    def running(
        data: Values,
        axis: int = -1,
        exclusive: bool = False,
        reverse: bool = False,
        name: str = f"cum{kind}",
    ) -> Tensor:
        """{} Integers wrap, and floats are combined in float64.

        Args:
            data: A tensor of numbers.
            axis: The axis to run along.
            exclusive: Whether each element is left out of its own result.
            reverse: Whether to start from the end of the axis.
            name: The result's name.

        Returns:
            A tensor of the same shape and dtype.
        """
        tensor = as_tensor(data, "data")
        options = {"axis": axis_number(axis, tensor.ndim), "exclusive": exclusive}
        return apply(nn.CumulateOp, name, [tensor], None, kind=kind, reverse=reverse, **options)

    running.__name__ = running.__qualname__ = f"cum{kind}"
    running.__doc__ = str(running.__doc__).format(summary)
    return running


cumsum = _running(nn.Reduction.SUM, "The running sum.")
cumprod = _running(nn.Reduction.PROD, "The running product.")
