"""What the importer knows about a tensor of the file.

Most float tensors of a quantised model never need to exist. So an `Activation` is stored numbers
and a recipe from those to the file's values, and each operator decides how much of it to run.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects.model_attributes import Quantization
from tenfold.frontend.models.checks import BYTES
from tenfold.frontend.onnx.formulas import Expressions, Formula, Math, Numbers, Step
from tenfold.frontend.onnx.view import View
from tenfold.frontend.qnn import operators as qnn
from tenfold.language.te import Expr, Tensor, const, constant
from tenfold.language.te.nodes import Select
from tenfold.operators.common import shape_of, stage

_MOST_STEPS = 32
"""A longer recipe is run, so that a chain of any length takes time in proportion."""


class Codes(NamedTuple):
    """A constant as `(integers - zero_point) * scale`. All three have its shape."""

    integers: NDArray[Any]
    scale: NDArray[Any]
    zero_point: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Constant:
    array: NDArray[Any]
    codes: Codes | None = None
    in_lists: bool = False
    """See `Grid`."""

    @staticmethod
    def coded(integers: NDArray[Any], scale: NDArray[Any], zero_point: NDArray[Any]) -> Constant:
        array = np.subtract(integers, zero_point, dtype=np.float32) * scale.astype(np.float32)
        return Constant(np.asarray(array), Codes(*np.broadcast_arrays(integers, scale, zero_point)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> str:
        return self.array.dtype.name

    def moved(self, move: Callable[[NDArray[Any]], NDArray[Any]]) -> Constant:
        return Constant(move(self.array), self.codes and Codes(*map(move, self.codes)))

    def activation(self, name: str) -> Activation:
        if self.codes is None or self.codes.integers.dtype.name not in BYTES:
            return Activation(View.of(constant(self.array, name)))
        integers, scale, zero_point = self.codes
        view = View.of(constant(integers, name))
        low, high = int(integers.min()), int(integers.max())
        return Activation(view, Coding(view.spread(scale), view.spread(zero_point), low, high))


@dataclass(frozen=True, eq=False)
class Coding:
    """A stored q, from `low` to `high`, stands for `(q - zero_point) * scale`.

    A stored bool is -1 or +1. The arrays broadcast to the stored tensor.
    """

    scale: NDArray[Any]
    zero_point: NDArray[Any]
    low: int
    high: int

    @staticmethod
    def identity(low: int, high: int) -> Coding:
        return Coding(np.array(1.0), np.array(0), low, high)

    @property
    def quantization(self) -> Quantization | None:
        """If it is one scale and one whole zero point."""
        if self.scale.size > 1 or self.zero_point.size > 1:
            return None
        scale, zero_point = float(np.float32(self.scale.item())), self.zero_point.item()
        whole = zero_point % 1 == 0 and abs(zero_point) < 2**31
        return Quantization(scale, int(zero_point)) if whole else None


class Grid(NamedTuple):
    """What a QuantizeLinear rounds to, and the part of it that a Relu or Clip before it leaves."""

    scale: float
    zero_point: int
    dtype: str
    clip: tuple[int, int] | None = None
    in_lists: bool = False
    """Whether the file gives the scale or the zero point as a list, and not as a scalar."""


@dataclass(frozen=True, eq=False)
class Activation:
    """A tensor that is known at run time: the stored numbers, decoded, then through `steps`."""

    view: View
    coding: Coding | None = None
    steps: tuple[Step, ...] = ()

    origin: str = ""
    """The operator that wrote the stored numbers."""
    fused: Callable[[Grid, str], Tensor | None] | None = None
    """The integer kernel, if any, for that operator and a QuantizeLinear, in the stored shape."""
    limits: tuple[float, float] | None = None
    """What the Relu and Clip steps between those two come to."""
    signed_sums: Callable[[NDArray[np.int64]], Tensor] | None = None
    """On the result of a `bnn.matvec`: the same, with each channel's weights times a sign."""
    declared: str = ""
    """On stored floats: the FINN datatype that says which values they take."""
    quantization: Quantization | None = None
    """On the file's own integers: what they stand for."""
    in_lists: bool = False
    """On the result of a DequantizeLinear: see `Grid`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.shape

    @property
    def dtype(self) -> str:
        """In the file."""
        return self.view.stored.dtype if self.is_stored else "float32"

    @property
    def is_stored(self) -> bool:
        """Whether the stored numbers are the file's own."""
        return self.coding is None and not self.steps

    @property
    def holds_sums(self) -> bool:
        return self.coding is not None and self.view.stored.dtype == "int32"

    @property
    def constants(self) -> list[NDArray[Any]]:
        """All those of the recipe."""
        coding = [self.coding.scale, self.coding.zero_point] if self.coding else []
        return coding + [each for step in self.steps for each in step.constants]

    @property
    def is_uniform(self) -> bool:
        """Whether the recipe is the same for all elements."""
        return all(each.size == 1 for each in self.constants)

    @property
    def byte_quantization(self) -> Quantization | None:
        """If it is just bytes under one scale and zero point, as from a DequantizeLinear."""
        simple = not self.steps and self.view.stored.dtype in BYTES
        return self.coding.quantization if self.coding and simple else None

    def then(self, formula: Formula, *constants: Any, monotonic: bool = True) -> Activation:
        """One more step. Its constants broadcast to the file's shape."""
        source = self.evaluated() if len(self.steps) >= _MOST_STEPS else self
        spread = tuple(self.view.spread(np.asarray(each)) for each in constants)
        steps = (*source.steps, Step(formula, spread, monotonic))
        return replace(source, steps=steps, fused=None, limits=None)

    def moved(self, view: View) -> Activation:
        """Other stored numbers under the same recipe."""
        return replace(self, view=view, fused=None, limits=None, signed_sums=None)

    def movable(self) -> Activation:
        """The same values, with a recipe that holds wherever an element goes."""
        return self if self.is_uniform else self.evaluated()

    def without_bits(self) -> Activation:
        """The same values, with stored bits as int8."""
        bits = self.view.stored
        if bits.dtype != "bool" or self.coding is None:
            return self
        signs = stage(shape_of(bits), lambda *i: _sign(bits(*i), "int8"), f"{bits.name}.signs")
        return self.moved(replace(self.view, stored=signs))

    def value(self, math: Math, stored: Any) -> Any:
        """The file's value for a stored number that is already a float."""
        if self.coding is not None:
            if self.coding.zero_point.any():
                stored = stored - math.load(self.coding.zero_point)
            if (self.coding.scale != 1).any():
                stored = stored * math.load(self.coding.scale)
        for step in self.steps:
            stored = step(math, stored)
        return stored

    def at(self, stored: Any, dtype: str = "float64") -> NDArray[Any]:
        """`value`, worked out now."""
        numbers = Numbers(dtype)
        return np.asarray(self.value(numbers, numbers.load(stored)))

    def mapped(self, last: Callable[[Expressions, Expr], Expr], name: str) -> View:
        """A stage that runs the recipe, and stores `last` of each value."""
        stored = self.view.stored

        def element(*index: Expr) -> Expr:
            math, x = Expressions(index, name), stored(*index)
            x = _sign(x, "float32") if stored.dtype == "bool" else x.astype("float32")
            return last(math, self.value(math, x))

        return replace(self.view, stored=stage(shape_of(stored), element, name))

    def evaluated(self, name: str = "") -> Activation:
        """The same values, stored as they are in the file."""
        if self.is_stored:
            return self
        name = name or f"{self.view.stored.name}.real"
        if given := self.byte_quantization:
            real = qnn.dequantize(self.view.stored, given.scale, given.zero_point, name=name)
            return Activation(replace(self.view, stored=real), origin=self.origin)
        return Activation(self.mapped(lambda _, x: x, name), origin=self.origin)


Value = Constant | Activation


def _sign(bit: Expr, dtype: str) -> Expr:
    return Select(bit, const(1, dtype), const(-1, dtype))
