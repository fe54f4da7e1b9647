"""Element-wise float steps, written once for two uses: as compiled code, and while compiling.

A formula takes a `Math` and its operands. With `Expressions` it builds float32 code; with
`Numbers` it folds constants, fills tables and finds thresholds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenfold.frontend.te import Expr, const, constant, functions
from tenfold.frontend.te.nodes import Select
from tenfold.frontend.te.operators import arithmetic


class Numbers:
    """NumPy, in one float type."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self.where, self.minimum, self.maximum = np.where, np.minimum, np.maximum
        self.floor, self.ceil, self.even, self.abs = np.floor, np.ceil, np.rint, np.abs
        self.exp, self.tanh, self.sqrt = np.exp, np.tanh, np.sqrt

    def load(self, array: Any) -> NDArray[Any]:
        return np.asarray(array, self._dtype)


class Expressions:
    """float32 expressions for the element at `index`."""

    def __init__(self, index: Sequence[Expr], name: str) -> None:
        self.index, self.name = index, name
        self.where = Select
        self.minimum, self.maximum = partial(arithmetic, "min"), partial(arithmetic, "max")
        self.floor, self.ceil = functions.floor, functions.ceil
        self.even, self.abs = functions.nearbyint, functions.abs
        self.exp, self.tanh, self.sqrt = functions.exp, functions.tanh, functions.sqrt

    def load(self, array: Any) -> Expr:
        return self.element(np.asarray(array, np.float32))

    def element(self, array: NDArray[Any]) -> Expr:
        """Of an array that is a scalar or broadcasts at full rank."""
        if array.size == 1:
            return const(array.item(), array.dtype.name)
        return constant(array.squeeze(), f"{self.name}.table")(*self.along(array.shape))

    def along(self, shape: Sequence[int]) -> list[Expr]:
        """The indices on the axes where `shape` is longer than 1."""
        return [self.index[axis] for axis, size in enumerate(shape) if size > 1]


Math = Numbers | Expressions
Formula = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Step:
    """`formula(math, x, *constants)`. The constants broadcast to the stored tensor."""

    formula: Formula
    constants: tuple[NDArray[Any], ...] = ()
    monotonic: bool = True

    def __call__(self, math: Math, x: Any) -> Any:
        return self.formula(math, x, *map(math.load, self.constants))


def clip(math: Any, x: Any, low: Any, high: Any) -> Any:
    return math.minimum(math.maximum(x, low), high)


def add(_: Any, x: Any, y: Any) -> Any:
    return x + y
