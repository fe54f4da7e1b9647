"""The operators whose every element depends on one element of each input."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tenfold.dialects.operator import same_shape
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.frontend.arguments import Values, as_tensor, axis_number
from tenfold.frontend.nn.movement import reshape
from tenfold.language import operation
from tenfold.language.te import Expr, Tensor, const, functions
from tenfold.language.te.dtypes import parse, scalar_dtype
from tenfold.language.te.expr import arithmetic, div
from tenfold.language.te.operators import extreme


def elementwise(
    function: Callable[..., Any], *tensors: Values, name: str = "elementwise"
) -> Tensor:
    """Applies a formula to one element of each tensor. The tensors broadcast as in NumPy.

    ```python
    y = nn.elementwise(lambda a, b: te.max(a, 0.1 * a) + b, x, skip)
    ```

    Args:
        function: Takes an expression for each tensor's element, and returns one. It reads no
            other tensor. No multiply-add in it is fused.
        *tensors: One or more tensors or arrays.
        name: The result's name.

    Returns:
        A tensor with the dtype of the function's result.
    """
    inputs = [as_tensor(each, f"{name}.{n}") for n, each in enumerate(tensors)]
    return operation.elementwise(function, inputs, name)


def _binary(verb: str, formula: Callable[..., Expr], summary: str) -> Callable[..., Tensor]:
    def binary(lhs: Values, rhs: Values, name: str = verb) -> Tensor:
        """{}

        Args:
            lhs: A tensor or an array. A number or a list takes the other side's dtype.
            rhs: Another, of the same dtype. The two broadcast as in NumPy.
            name: The result's name.

        Returns:
            A tensor of that dtype.
        """
        left = as_tensor(lhs, f"{name}.lhs", getattr(rhs, "dtype", None))
        right = as_tensor(rhs, f"{name}.rhs", left.dtype)
        if left.dtype != right.dtype:
            raise TenfoldTypeError(
                f"the operands must have one dtype, not {left.dtype} and {right.dtype}; "
                "cast one of them"
            )
        return elementwise(formula, left, right, name=name)

    binary.__name__ = binary.__qualname__ = verb
    binary.__doc__ = str(binary.__doc__).format(summary)
    return binary


add = _binary("add", partial(arithmetic, "+"), "The sum. Integers wrap.")
subtract = _binary("subtract", partial(arithmetic, "-"), "The difference. Integers wrap.")
multiply = _binary("multiply", partial(arithmetic, "*"), "The product. Integers wrap.")
divide = _binary("divide", div, "The quotient. That of integers rounds toward zero.")
maximum = _binary("maximum", partial(extreme, "max"), "The greater of two elements. A NaN wins.")
minimum = _binary("minimum", partial(extreme, "min"), "The lesser of two elements. A NaN wins.")


def _unary(verb: str, formula: Callable[[Expr], Expr], summary: str) -> Callable[..., Tensor]:
    def unary(data: Values, name: str = verb) -> Tensor:
        """{}

        Args:
            data: The tensor.
            name: The result's name.

        Returns:
            A tensor of the same shape and dtype.
        """
        return elementwise(formula, data, name=name)

    unary.__name__ = unary.__qualname__ = verb
    unary.__doc__ = str(unary.__doc__).format(summary)
    return unary


relu = _unary("relu", lambda x: arithmetic("max", const(0, x.dtype), x), "`max(x, 0)`. NaN stays.")
sigmoid = _unary("sigmoid", functions.sigmoid, "`1 / (1 + exp(-x))`, for floats.")
tanh = _unary("tanh", functions.tanh, "The hyperbolic tangent of floats.")
exp = _unary("exp", functions.exp, "e to the power of each float.")
sqrt = _unary("sqrt", functions.sqrt, "The square root of floats.")


def clip(data: Values, a_min: float, a_max: float, name: str = "clip") -> Tensor:
    """`max(min(x, a_max), a_min)`. NaN stays NaN.

    Args:
        data: The tensor.
        a_min: The least result. For integers, both bounds round toward zero and saturate.
        a_max: The greatest result.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """

    def clipped(x: Expr) -> Expr:
        low, high = _bound(a_min, x.dtype), _bound(a_max, x.dtype)
        return arithmetic("max", low, arithmetic("min", high, x))

    return elementwise(clipped, data, name=name)


def _bound(value: Any, dtype: str) -> Expr:
    if not isinstance(value, Real) or value != value:
        raise TenfoldTypeError(f"the bounds of clip must be numbers, not {value!r}")
    type_, number = parse(dtype), np.asarray(value).item()
    if type_.is_float:
        beyond = math.inf if number > 0 else -math.inf
        return const(float(number) if abs(number) <= type_.highest else beyond, dtype)
    return const(int(min(max(number, type_.lowest), type_.highest)), dtype)


def cast(data: Values, dtype: DTypeLike, name: str = "cast") -> Tensor:
    """Converts each element.

    Args:
        data: The tensor.
        dtype: The new dtype. Integers keep their low bits. A float becomes an integer toward zero,
            and saturates.
        name: The result's name.

    Returns:
        A tensor of the same shape.
    """
    return elementwise(lambda x: x.astype(scalar_dtype(dtype, "a tensor")), data, name=name)


def bias_add(data: Values, bias: Values, axis: int = 1, name: str = "bias_add") -> Tensor:
    """Adds a vector along one axis.

    Args:
        data: The tensor.
        bias: One number for each index of that axis, of the same dtype.
        axis: The axis.
        name: The result's name.

    Returns:
        A tensor of the same shape and dtype.
    """
    tensor = as_tensor(data, "data")
    vector, along = as_tensor(bias, f"{name}.bias", tensor.dtype), axis_number(axis, tensor.ndim)
    shape, found = operation.extents(tensor), operation.extents(vector)
    if not same_shape(found, wanted := (shape[along],)):
        raise TenfoldValueError(
            f"a bias for axis {axis} of shape {shape} must have shape {wanted}, not {found}"
        )
    column = reshape(vector, (*found, *[1] * (tensor.ndim - 1 - along)), f"{name}.column")
    return add(tensor, column, name)
