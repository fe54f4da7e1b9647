"""Element-wise float steps, written once for two uses: as compiled code, and while compiling.

A formula takes a `Math` and its operands. With `Expressions` it builds float32 code; with
`Numbers` it folds constants, fills tables and finds thresholds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.analysis.fixed_point import fused_multiply_add
from tenfold.language.te import Expr, const, constant, functions
from tenfold.language.te.expr import arithmetic
from tenfold.language.te.nodes import Select

# fmt: off
_SIGMOID = (
    (4.37031012579801e-11, 1.15627324459942e-07, 6.08574864600143e-05, 8.51377133304701e-03,
     2.48287947061529e-01),
    (6.10247389755681e-13, 5.76102136993427e-09, 6.29106785017040e-06, 1.70198817374094e-03,
     1.16817656904453e-01, 9.93151921023180e-01),
)
_TANH = (
    (-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08,
     1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03),
    (1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03),
)
# fmt: on


def _rational(x: Any, bound: int, polynomials: Sequence[Sequence[float]]) -> Any:
    """`x * p(x^2) / q(x^2)` for x within the bound, as onnxruntime approximates a function."""
    x = np.clip(np.asarray(x, np.float32), -bound, bound)

    def polynomial(coefficients: Sequence[Any]) -> Any:
        return reduce(lambda total, term: fused_multiply_add(total, x * x, term), coefficients)

    p, q = map(polynomial, polynomials)
    return x * p / q


class Numbers:
    """NumPy, in one float type. In float32, `sigmoid` and `tanh` have onnxruntime's bits."""

    def __init__(self, dtype: str) -> None:
        self._dtype = dtype
        self.where, self.minimum, self.maximum = np.where, np.minimum, np.maximum
        self.floor, self.ceil, self.even, self.abs = np.floor, np.ceil, np.rint, np.abs
        self.sqrt = np.sqrt

    def sigmoid(self, x: Any) -> Any:
        if self._dtype != "float32":
            return 1 / (1 + np.exp(-x))
        return np.maximum(_rational(x, 18, _SIGMOID) + np.float32(0.5), 0)

    def tanh(self, x: Any) -> Any:
        return _rational(x, 9, _TANH) if self._dtype == "float32" else np.tanh(x)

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
        self.tanh, self.sqrt = functions.tanh, functions.sqrt

    def sigmoid(self, x: Expr) -> Expr:
        return 1 / (1 + functions.exp(-x))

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
    """NaN stays NaN: of two operands that are not ordered, `Expressions` takes the second."""
    return math.minimum(high, math.maximum(low, x))


def add(_: Any, x: Any, y: Any) -> Any:
    return x + y
