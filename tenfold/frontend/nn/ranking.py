"""The best elements along an axis, and their indices."""

from __future__ import annotations

from collections.abc import Callable

from tenfold.dialects import nn
from tenfold.frontend.arguments import Values, apply, as_tensor, axis_number
from tenfold.language.operation import elementwise
from tenfold.language.te import Expr, Tensor


def _reversed(x: Expr) -> Expr:
    return -x if x.type.is_float else ~x


def _arg_extreme(verb: str, largest: bool, summary: str) -> Callable[..., Tensor]:
    def arg_extreme(
        data: Values, axis: int = -1, keepdims: bool = False, last: bool = False, name: str = verb
    ) -> Tensor:
        """{}

        Args:
            data: The tensor.
            axis: The axis to search, which has one or more elements.
            keepdims: Whether it stays, with size 1.
            last: Whether the last of equal elements wins, and not the first.
            name: The result's name.

        Returns:
            A tensor of int64.
        """
        tensor = as_tensor(data, "data")
        along, label = axis_number(axis, tensor.ndim), name if keepdims else f"{name}.place"
        if not largest:  # `nn.top_k` would put a NaN last.
            tensor = elementwise(_reversed, [tensor], f"{name}.reversed")
        place = apply(nn.TopKOp, label, [tensor], None, axis=along, last_wins=last)
        return place if keepdims else without_axis(place, along, name)

    arg_extreme.__name__ = arg_extreme.__qualname__ = verb
    arg_extreme.__doc__ = str(arg_extreme.__doc__).format(summary)
    return arg_extreme


argmax = _arg_extreme("argmax", True, "The index of the greatest element. A NaN wins.")
argmin = _arg_extreme("argmin", False, "The index of the least element. A NaN wins.")


def without_axis(places: Tensor, axis: int, name: str) -> Tensor:
    """Drops an axis of size 1, whatever other axes are symbolic."""
    return apply(nn.ReduceOp, name, [places], None, kind=nn.Reduction.MAX, axes=[axis])


def top_k(
    data: Values, k: int, axis: int = -1, largest: bool = True, name: str = "top_k"
) -> tuple[Tensor, Tensor]:
    """The `k` best elements, the best first. A `k` of the axis's size sorts it.

    Of equal elements the first comes first, and NaN is above all numbers. A line of n elements
    takes a time in proportion to `n * log(k)` at worst.

    Args:
        data: The tensor.
        k: How many to take.
        axis: The axis to search, which has a constant size.
        largest: Whether the greatest elements are the best, or the least.
        name: The name of the values.

    Returns:
        The values, and their indices as int64. In both, the axis has size `k`.
    """
    tensor = as_tensor(data, "data")
    along = axis_number(axis, tensor.ndim)
    places = apply(
        nn.TopKOp, f"{name}.indices", [tensor], None, axis=along, count=k, largest=largest
    )
    return apply(nn.TakeAlongOp, name, [tensor, places], None, axis=along), places
