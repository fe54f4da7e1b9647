"""Extents that are known only at each call of a model, but lie within known limits.

A `Size` computes like an `int`, so code for fixed shapes also serves open ones. Where that code
needs the number itself, it gets an `OpenSizeError`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from math import gcd, prod
from numbers import Integral, Real
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.symbolic.expr import (
    LARGEST_VALUE,
    IndexExpr,
    Var,
    as_index,
    maximum,
    minimum,
)
from tenfold.symbolic.facts import Facts
from tenfold.symbolic.parsing import parse_expression
from tenfold.symbolic.periodic import by_steps

Extent: TypeAlias = "int | Size"

LONGEST_AXIS = 2**31 - 1
_MOST_TRIED = 2**18
"""With no more combinations of sizes than this, the limits of an expression are found exactly."""


class OpenAxis(Var):
    """An axis whose size is one of `sizes`. Make it with `open_axis`.

    As a variable it counts the steps of that range, so that what divides the step is known to
    divide the size.
    """

    __slots__ = ("limits", "sizes")

    def __init__(self, name: str, sizes: range) -> None:
        self.sizes, self.limits = sizes, (sizes[0] // sizes.step, sizes[-1] // sizes.step)
        # Older than all other variables, and in an order that no history changes.
        super().__init__(name, self.limits[1], (-1, 0, name, sizes[0], sizes[-1], sizes.step))

    @property
    def size(self) -> Size:
        return Size(self.expr * self.sizes.step + self.sizes[0] % self.sizes.step)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_axis, (self.name, self.sizes)

    def __repr__(self) -> str:
        return self.name if self.sizes.step == 1 else f"({self.name} // {self.sizes.step})"


@cache
def open_axis(name: str, sizes: range) -> OpenAxis:
    """The one axis with that name and those sizes."""
    if not (sizes.step > 0 and 1 <= sizes.start < sizes.stop - sizes.step):
        raise TenfoldValueError(f"axis {name!r} needs two or more sizes, rising from 1 or more")
    if sizes[-1] > LONGEST_AXIS:
        raise TenfoldValueError(f"axis {name!r} can be at most {LONGEST_AXIS:,} long")
    return OpenAxis(name, range(sizes[0], sizes[-1] + 1, sizes.step))


def range_text(sizes: range) -> str:
    return f"{sizes[0]} to {sizes[-1]}" + f" in steps of {sizes.step}" * (sizes.step > 1)


class OpenSizeError(TenfoldValueError):
    """Something needs to know more of a size than its limits tell."""

    def __init__(self, need: str, axes: Iterable[OpenAxis] = ()) -> None:
        self.need, self.axes = need, tuple(axes)
        names = " and ".join(repr(axis.name) for axis in self.axes)
        super().__init__(f"{need}; give the open axis {names} a fixed size in shapes=")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.need, self.axes), {**self.__dict__, "args": self.args}


def _arithmetic(step: Callable[[Any, Any], IndexExpr], reflected: bool = False) -> Any:
    def method(self: Size, other: Any) -> Any:
        if isinstance(other, Integral | Size):
            sides = self.expr, as_index(other)
            return as_extent(step(*(sides[::-1] if reflected else sides)))
        return self.refuse() if isinstance(other, Real | np.ndarray) else NotImplemented

    return method


def _comparison(symbol: str, margin: Callable[[IndexExpr], IndexExpr]) -> Any:
    def method(self: Size, other: Any) -> Any:
        if not isinstance(other, Integral | Size):
            return self.refuse() if isinstance(other, Real | np.ndarray) else NotImplemented
        gap = margin(self.expr - as_index(other))
        if (truth := _is_non_negative(gap)) is None:
            raise OpenSizeError(
                f"it must know whether {self} {symbol} {other}, which holds for only some sizes "
                "of the range",
                axes_of([self, other]),
            )
        return truth

    return method


class Size:
    """An extent that is an expression in open axes. A result that is constant is an `int`.

    `==` says whether two are the same at every call. An ordering is answered if the limits of the
    axes decide it.
    """

    __slots__ = ("expr",)
    __array_ufunc__ = None

    def __init__(self, expr: IndexExpr) -> None:
        self.expr = expr

    @property
    def values(self) -> range:
        """A range that holds all that it can be."""
        low, high = _limits(self.expr)
        return range(low, high + 1, gcd(*(weight for _, weight in self.expr.terms)))

    def at(self, sizes: Mapping[str, int]) -> int:
        """Its value, given the size of each axis by name."""
        steps = {axis: sizes[axis.name] // axis.sizes.step for axis in axes_of([self])}
        return int(self.expr.evaluate(dict[Var, int](steps.items())))

    def refuse(self, *_: object) -> NoReturn:
        """Raises the error for code that needs the number."""
        raise OpenSizeError(f"it must know the size {self} while compiling", axes_of([self]))

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)
    __ge__, __gt__ = _comparison(">=", lambda gap: gap), _comparison(">", lambda gap: gap - 1)
    __le__, __lt__ = _comparison("<=", lambda gap: -gap), _comparison("<", lambda gap: -gap - 1)
    __index__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = refuse

    def __neg__(self) -> Size:
        return Size(-self.expr)

    def __abs__(self) -> Extent:
        return greater(self, -self)

    def __divmod__(self, other: Extent) -> tuple[Extent, Extent]:
        return self // other, self % other

    def __bool__(self) -> bool:
        return self < 0 or self > 0

    def __eq__(self, other: object) -> Any:
        return self.expr == other.expr if isinstance(other, Size) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.expr)

    def __reduce__(self) -> tuple[Any, ...]:
        """As text, since the hashes that an expression keeps hold for one process only."""
        return parse_extent, (repr(self), axes_of([self]))

    def __repr__(self) -> str:
        """As a Python expression in the names of the axes."""
        shown = self.expr
        for atom, weight in self.expr.terms:
            if isinstance(atom, OpenAxis) and atom.sizes.step > 1 and not weight % atom.sizes.step:
                shown += (Var(atom.name).expr - atom.size.expr) * (weight // atom.sizes.step)
        return shown.format()

    def __format__(self, _: str) -> str:
        return repr(self)


def is_extent(expr: IndexExpr) -> bool:
    """Whether it has no variables but open axes."""
    return all(isinstance(var, OpenAxis) for var in expr.variables)


def as_extent(expr: IndexExpr) -> Extent:
    """An expression for which `is_extent` holds, in its simplest form."""
    if expr.steps:
        expr = by_steps(expr if expr.is_affine else Facts().simplify(expr))
        if (limits := _limits(expr))[0] == limits[1]:
            return limits[0]
    return Size(expr) if expr.terms else expr.constant


def parse_extent(text: str, axes: Iterable[OpenAxis]) -> Extent:
    """The extent that prints as `text`."""
    return as_extent(parse_expression(text, {axis.name: axis.size.expr for axis in axes}))


def axes_of(extents: Iterable[object]) -> list[OpenAxis]:
    """The open axes that any of these depends on, by name."""
    found = {var for each in extents if isinstance(each, Size) for var in each.expr.variables}
    return sorted((var for var in found if isinstance(var, OpenAxis)), key=lambda axis: axis.key)


def smallest(extent: Extent) -> int:
    """A number that the extent is never below."""
    return _limits(extent.expr)[0] if isinstance(extent, Size) else extent


def largest(extent: Extent) -> int:
    """A number that the extent is never above."""
    return _limits(extent.expr)[1] if isinstance(extent, Size) else extent


def lesser(a: Any, b: Any) -> Any:
    """`min` of two extents, also where each call decides which that is."""
    if not isinstance(a, Size) and not isinstance(b, Size):
        return min(a, b)
    for first, second in ((a, b), (b, a)):
        if _is_non_negative(as_index(second) - as_index(first)):
            return first
    return as_extent(minimum(as_index(a), as_index(b)))


def greater(a: Any, b: Any) -> Any:
    """`max` of two extents, also where each call decides which that is."""
    if not isinstance(a, Size) and not isinstance(b, Size):
        return max(a, b)
    for first, second in ((a, b), (b, a)):
        if _is_non_negative(as_index(first) - as_index(second)):
            return first
    return as_extent(maximum(as_index(a), as_index(b)))


def _is_non_negative(expr: IndexExpr) -> bool | None:
    """`None` if that differs between calls, or cannot be proved."""
    facts = Facts()
    if facts.proves(expr) or facts.refutes(expr):
        return facts.proves(expr)
    low, high = _limits(expr)
    return low >= 0 if low >= 0 or high < 0 else None


@lru_cache(maxsize=4096)
def _limits(expr: IndexExpr) -> tuple[int, int]:
    axes = axes_of([Size(expr)])
    if expr.steps and prod(len(axis.sizes) for axis in axes) <= _MOST_TRIED:
        steps = np.ix_(*(np.arange(axis.limits[0], axis.limits[1] + 1) for axis in axes))
        if expr.magnitude <= LARGEST_VALUE:
            values = expr.evaluate(dict(zip(axes, steps, strict=True)))
            return int(values.min()), int(values.max())
    low, high = Facts().bounds(expr)
    return int(max(low, -expr.magnitude)), int(min(high, expr.magnitude))
