"""What a program starts from: placeholders, constant tensors and scalar variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenfold.dialects import te
from tenfold.dialects.conventions import dense_attribute
from tenfold.errors import TenfoldTypeError
from tenfold.language.arithmetic import Value
from tenfold.language.te.dtypes import scalar_dtype
from tenfold.language.te.expr import Expr, SizeVar, Var, const
from tenfold.language.te.graph import Graph, GraphOperation, tensor_type
from tenfold.language.te.tensor import Tensor, as_shape


class PlaceholderOp(GraphOperation):
    """An input of the program, or the state of a scan."""

    def __init__(self, name: str, shape: Any, dtype: Any) -> None:
        self.shape, self.dtype = as_shape(shape, name), scalar_dtype(dtype, f"tensor '{name}'")
        super().__init__(name, "", None, [(self.shape, self.dtype)])

    def emit(self, graph: Graph) -> Sequence[Value]:
        tensor = self.output(0)
        if tensor in graph.states:
            state = te.StateOp(self.name, graph.sizes(self.shape), tensor_type(tensor))
            return graph.append(state, self).results
        argument = graph.argument(tensor)
        if sizes := graph.sizes(self.shape):
            graph.append(te.ShapeOp(argument, sizes), self)
        return [argument]


class ConstantOp(GraphOperation):
    """A tensor that is known at compile time. `value` is a read-only copy of the array."""

    def __init__(self, name: str, array: ArrayLike) -> None:
        try:
            self.value: NDArray[Any] = np.array(array, order="C")
        except ValueError as error:
            raise TenfoldTypeError(f"constant '{name}' is not an array: {error}") from None
        self.value.flags.writeable = False
        dtype = scalar_dtype(self.value.dtype, f"constant '{name}'")
        super().__init__(name, "", None, [(as_shape(self.value.shape, name), dtype)])

    def emit(self, graph: Graph) -> Sequence[Value]:
        return graph.append(te.ConstantOp(self.name, dense_attribute(self.value)), self).results


def placeholder(shape: Any, dtype: Any = None, name: str = "placeholder") -> Tensor:
    """Declares an input of the program.

        A = te.placeholder((te.var("n"), 3), "int8", name="A")

    Args:
        shape: The extents: integers, or expressions of variables.
        dtype: The type of an element, by default float32.
        name: The tensor's name in the IR and in messages.

    Returns:
        The tensor.
    """
    return PlaceholderOp(name, shape, "float32" if dtype is None else dtype).output(0)


def constant(array: ArrayLike, name: str = "constant") -> Tensor:
    """Returns a tensor called `name` with a copy of `array`, compiled into the function."""
    return ConstantOp(name, array).output(0)


def var(name: str = "tindex", dtype: Any = "int32") -> Var:
    """Returns a scalar `name` of that `dtype`: a size, or an argument of the built function."""
    return Var(name, dtype)


def size_var(name: str = "size", dtype: Any = "int32") -> SizeVar:
    """Returns a variable like `var(name, dtype)` that is never negative."""
    return SizeVar(name, dtype)


def int32_const(value: Any, dtype: Any = None) -> Expr:
    """Returns `value` as a constant of `dtype`. Without one it is int32, and must be whole."""
    if dtype is None and isinstance(value, float | np.floating) and not float(value).is_integer():
        raise TenfoldTypeError(
            f"te.const({value}) would be an int32, which cannot hold it; "
            f"give a dtype, as in te.const({value}, 'float32')"
        )
    return const(value, "int32" if dtype is None else dtype)
