"""Integer expressions in a canonical form: a constant plus a weighted sum of atoms.

Arithmetic is exact. Division rounds down, as in Python, and is total: `x // 0` is 0 and `x % 0`
is `x`, so `x == y * (x // y) + x % y` always holds. The operators here apply only rules that are
true for all integers; those that need ranges are in `Facts.simplify`.

Compiled code has 64 bits. Sums and products may pass them on the way, since wrapping loses nothing
if the result fits. A dividend may not, so a rule gives a division another one only if that is
proved to fit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import count
from math import gcd, inf, prod
from operator import attrgetter
from typing import Any, ClassVar, TypeAlias

import numpy as np

from tenfold.errors import TenfoldValueError

IndexLike: TypeAlias = "IndexExpr | Var | int"

MAX_TERMS = 1000
MAX_STEPS, MAX_DEPTH = 10_000, 128
"""Of non-linear steps. Expressions are trees, so a shared step counts each time that it is used."""

INT64_MAX = 2**63 - 1
LARGEST_VALUE = 2**61
"""No index arithmetic of a program is larger as it is written, unless it has a full-width variable.
The builder and a check on entry see to that. The rest of 64 bits is room for rewriting."""
LARGEST_SIZE = 2**47
"""More than an address space has bytes, so no dimension or count of iterations reaches it."""

_MOST_CASES = 256
_LONGEST_CHAIN = 16


def _too_complex(excess: str) -> TenfoldValueError:
    return TenfoldValueError(
        f"an index, a bound or a size has {excess}; store a stage that is inlined, fuse and split "
        "less, or compute the index in a tensor of its own"
    )


def _check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise _too_complex(f"more than {MAX_TERMS:,} terms once it is multiplied out")


class Atom:
    """One term of a sum, without its weight: a variable, or a non-linear operation."""

    __slots__ = ("depth", "key", "magnitude", "variables")
    depth: int
    magnitude: int
    """A limit on its absolute value."""
    limits: tuple[float, float] = (-inf, inf)
    """The least and the greatest that it can be, whatever else is known."""

    key: tuple[Any, ...]
    """A total order, in which an atom comes after its parts and after all older variables."""
    variables: frozenset[Var]

    @property
    def expr(self) -> IndexExpr:
        return IndexExpr(((self, 1),), 0)


class Var(Atom):
    """An unknown integer, equal only to itself.

    Proofs eliminate the youngest variable first, so create a loop's after those around it.
    """

    __slots__ = ("name",)
    _serials = count()

    def __init__(self, name: str, magnitude: int = LARGEST_SIZE, key: tuple[Any, ...] = ()) -> None:
        self.name, self.magnitude = name, magnitude
        self.key, self.depth = key or (next(self._serials), 0), 0
        self.variables = frozenset((self,))

    @property
    def is_full_width(self) -> bool:
        """Whether it may be any int64, so that even adding 1 may overflow."""
        return self.magnitude > LARGEST_VALUE

    def __hash__(self) -> int:
        return self.key[0]

    def __repr__(self) -> str:
        return self.name


class Binary(Atom):
    """A non-linear operation. Build one through `make` or the operators, which canonicalise."""

    __slots__ = ("_hash", "lhs", "rhs")
    template: ClassVar[str]

    def __init__(self, lhs: IndexExpr, rhs: IndexExpr) -> None:
        self.lhs, self.rhs = lhs, rhs
        self.variables = lhs.variables | rhs.variables
        parts = [atom for side in (lhs, rhs) for atom, _ in side.terms]
        size = 1 + sum(atom.key[1] for atom in parts)
        self.depth = 1 + max(atom.depth for atom in parts)
        if size > MAX_STEPS or self.depth > MAX_DEPTH:
            raise _too_complex(
                f"more than {MAX_STEPS:,} divisions, products and extremes, or more than "
                f"{MAX_DEPTH} inside each other"
            )
        self.key = (max(atom.key[0] for atom in parts), size, self.template, lhs.key, rhs.key)
        self._hash = hash((self.template, lhs, rhs))
        self.magnitude = self._magnitude()

    def _magnitude(self) -> int:
        return max(self.lhs.magnitude, self.rhs.magnitude)

    def make(self, lhs: IndexExpr, rhs: IndexExpr) -> IndexExpr:
        """The same operation on other operands, in canonical form."""
        return _MAKERS[type(self)](lhs, rhs)

    @staticmethod
    def apply(lhs: Any, rhs: Any) -> Any:
        """The operation on integers or integer arrays."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is type(self)
            and isinstance(other, Binary)
            and self._hash == other._hash
            and self.lhs == other.lhs
            and self.rhs == other.rhs
        )

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return IndexExpr.format(self.expr)


class Product(Binary):
    """`lhs * rhs`, each a lone atom; `rhs` is the last factor in the order of atoms."""

    __slots__ = ()
    template = "{} * {}"

    def _magnitude(self) -> int:
        return min(self.lhs.magnitude * self.rhs.magnitude, INT64_MAX**2)

    @staticmethod
    def apply(lhs: Any, rhs: Any) -> Any:
        return lhs * rhs


class FloorDiv(Binary):
    __slots__ = ()
    template = "{} // {}"

    def _magnitude(self) -> int:
        return -(-self.lhs.magnitude // (self.rhs.value or 1))

    @staticmethod
    def apply(lhs: Any, rhs: Any) -> Any:
        return lhs // (rhs + (rhs == 0)) * (rhs != 0)


class Mod(Binary):
    __slots__ = ()
    template = "{} % {}"

    def _magnitude(self) -> int:
        return self.rhs.value or super()._magnitude()

    @staticmethod
    def apply(lhs: Any, rhs: Any) -> Any:
        return lhs - rhs * FloorDiv.apply(lhs, rhs)


class Min(Binary):
    __slots__ = ()
    template = "min({}, {})"

    @staticmethod
    def apply(lhs: Any, rhs: Any) -> Any:
        return min(lhs, rhs) if type(lhs) is type(rhs) is int else np.minimum(lhs, rhs)


class Max(Binary):
    __slots__ = ()
    template = "max({}, {})"

    @staticmethod
    def apply(lhs: Any, rhs: Any) -> Any:
        return max(lhs, rhs) if type(lhs) is type(rhs) is int else np.maximum(lhs, rhs)


class IndexExpr:
    """`constant + sum(weight * atom)`, immutable. `==` compares the form, also with an int."""

    __slots__ = ("_hash", "_variables", "constant", "terms")

    def __init__(self, terms: tuple[tuple[Atom, int], ...], constant: int) -> None:
        self.terms = terms
        """In the order of the atoms' keys, with no zero weight."""
        self.constant = constant
        self._hash = hash((terms, constant)) if terms else hash(constant)
        self._variables: frozenset[Var] | None = None

    @staticmethod
    def sum(parts: Iterable[tuple[IndexExpr, int]], constant: int = 0) -> IndexExpr:
        """`constant + sum(weight * part)`."""
        weights: dict[Atom, int] = {}
        for part, scale in parts:
            constant += part.constant * scale
            for atom, weight in part.terms:
                weights[atom] = weights.get(atom, 0) + weight * scale
        terms = [term for term in weights.items() if term[1]]
        if len(terms) > 1:
            _check_terms(len(terms))
            terms.sort(key=lambda term: term[0].key)
        return IndexExpr(tuple(terms), constant)

    @property
    def value(self) -> int | None:
        """The integer that this is, if it is a constant."""
        return None if self.terms else self.constant

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is nothing more."""
        if len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant:
            return self.terms[0][0]
        return None

    @property
    def variables(self) -> frozenset[Var]:
        if self._variables is None:
            self._variables = frozenset[Var]().union(*(atom.variables for atom, _ in self.terms))
        return self._variables

    @property
    def key(self) -> tuple[Any, ...]:
        return (tuple((atom.key, weight) for atom, weight in self.terms), self.constant)

    @property
    def size(self) -> int:
        """A measure of how much there is to compute."""
        return sum(1 + 2 * atom.key[1] for atom, _ in self.terms)

    @property
    def magnitude(self) -> int:
        """A limit on its absolute value, from those of its variables."""
        return abs(self.constant) + sum(abs(weight) * atom.magnitude for atom, weight in self.terms)

    @property
    def has_full_width(self) -> bool:
        return any(var.is_full_width for var in self.variables)

    @property
    def steps(self) -> int:
        """The number of non-linear operations."""
        return sum([atom.key[1] for atom, _ in self.terms])

    @property
    def is_affine(self) -> bool:
        """Whether it can be written as an affine map."""
        return all(
            isinstance(atom, Var)
            or (
                isinstance(atom, FloorDiv | Mod)
                and atom.rhs.value is not None
                and atom.lhs.is_affine
            )
            for atom, _ in self.terms
        )

    def weight(self, atom: Atom) -> int:
        return next((weight for other, weight in self.terms if other == atom), 0)

    def linear_in(self, var: Var) -> tuple[int, IndexExpr] | None:
        """`(weight, rest)` if this is `weight * var + rest` with `rest` free of `var`."""
        rest = IndexExpr(tuple(term for term in self.terms if term[0] is not var), self.constant)
        return None if var in rest.variables else (self.weight(var), rest)

    def cases(self, kind: type[Min | Max]) -> list[IndexExpr]:
        """Expressions of which this one is the minimum, or the maximum.

        Each extreme in a sum doubles their number. If they would be too many, this one stays whole.
        So it does if an operand that the extreme cuts off could overflow when it is scaled.
        """
        if not self.steps or not 1 < self._count_cases(kind is Min) <= _MOST_CASES:
            return [self]
        if isinstance(atom := self.atom, kind):
            return list(dict.fromkeys([*atom.lhs.cases(kind), *atom.rhs.cases(kind)]))
        scales = any(abs(weight) > 1 and isinstance(a, Min | Max) for a, weight in self.terms)
        if (scales or self.has_full_width) and self.magnitude > LARGEST_VALUE:
            return [self]
        return self._cases(kind)

    def _count_cases(self, of_minimum: bool) -> int:
        return prod(
            sum(side._count_cases(isinstance(atom, Min)) for side in (atom.lhs, atom.rhs))
            for atom, weight in self.terms
            if isinstance(atom, Min if of_minimum == (weight > 0) else Max)
        )

    def _cases(self, kind: type[Min | Max]) -> list[IndexExpr]:
        for atom, weight in self.terms:
            if isinstance(atom, Min | Max) and isinstance(atom, kind) == (weight > 0):
                rest = self - atom.expr * weight
                sides = (rest + side * weight for side in (atom.lhs, atom.rhs))
                return list(dict.fromkeys(case for side in sides for case in side.cases(kind)))
        return [self]

    def substitute(self, values: Mapping[Var, IndexExpr]) -> IndexExpr:
        if not any(var in values for var in self.variables):
            return self

        def replaced(atom: Atom) -> IndexExpr:
            if isinstance(atom, Binary):
                return atom.make(atom.lhs.substitute(values), atom.rhs.substitute(values))
            assert isinstance(atom, Var)
            return values.get(atom, atom.expr)

        return IndexExpr.sum(((replaced(atom), w) for atom, w in self.terms), self.constant)

    def evaluate(self, values: Mapping[Var, Any]) -> Any:
        """The value, given an integer or an integer array for each variable."""
        total: Any = self.constant
        for atom, weight in self.terms:
            if isinstance(atom, Binary):
                part = atom.apply(atom.lhs.evaluate(values), atom.rhs.evaluate(values))
            else:
                assert isinstance(atom, Var)
                part = values[atom]
            total = total + part * weight
        return total

    def __add__(self, other: IndexLike) -> IndexExpr:
        if isinstance(other, int):
            return IndexExpr(self.terms, self.constant + other)
        other = as_index(other)
        if not other.terms or not self.terms:
            return IndexExpr(self.terms or other.terms, self.constant + other.constant)
        return IndexExpr.sum(((self, 1), (other, 1)))

    __radd__ = __add__

    def __sub__(self, other: IndexLike) -> IndexExpr:
        if isinstance(other, int):
            return IndexExpr(self.terms, self.constant - other)
        other = as_index(other)
        if not other.terms:
            return IndexExpr(self.terms, self.constant - other.constant)
        return IndexExpr.sum(((self, 1), (other, -1)))

    def __rsub__(self, other: int) -> IndexExpr:
        return -self + other

    def __neg__(self) -> IndexExpr:
        return self * -1

    def __mul__(self, other: IndexLike) -> IndexExpr:
        if isinstance(other, int):
            if other == 1:
                return self
            terms = tuple((atom, weight * other) for atom, weight in self.terms) if other else ()
            return IndexExpr(terms, self.constant * other)
        other = as_index(other)
        if not other.terms:
            return self * other.constant
        if not self.terms:
            return other * self.constant
        _check_terms(len(self.terms) * len(other.terms))
        parts = [(_multiply([a, b]), v * w) for a, v in self.terms for b, w in other.terms]
        return IndexExpr.sum(
            [*parts, (self, other.constant), (other, self.constant)],
            -self.constant * other.constant,
        )

    __rmul__ = __mul__

    def split(self, divisor: IndexExpr) -> tuple[IndexExpr, IndexExpr]:
        """`(q, r)` with `self == q * divisor + r`, where `q` takes the terms that divide evenly."""
        if (size := divisor.value) is not None:
            whole = tuple((atom, w // size) for atom, w in self.terms if w % size == 0)
            rest = tuple(term for term in self.terms if term[1] % size)
            return IndexExpr(whole, self.constant // size), IndexExpr(rest, self.constant % size)
        lead, lead_weight = divisor.terms[-1]
        parts: list[tuple[IndexExpr, int]] = []
        for atom, weight in self.terms:
            if weight % lead_weight == 0 and (others := _without(atom, lead)) is not None:
                parts.append((others, weight // lead_weight))
        whole = IndexExpr.sum(parts)
        return whole, self - whole * divisor

    def __floordiv__(self, other: IndexLike) -> IndexExpr:
        return quotient(self, as_index(other))

    def __mod__(self, other: IndexLike) -> IndexExpr:
        return remainder(self, as_index(other))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, IndexExpr):
            return self.constant == other.constant and self.terms == other.terms
        return not self.terms and self.constant == other

    def __hash__(self) -> int:
        return self._hash

    def format(self, name: Callable[[Var], str] = repr) -> str:
        """As a Python expression."""

        def operand(side: IndexExpr) -> str:
            plain = isinstance(side.atom, Var | Min | Max) or (side.value or -1) > 0
            return side.format(name) if plain else f"({side.format(name)})"

        text = ""
        for atom, weight in self.terms:
            if isinstance(atom, Min | Max):
                part = atom.template.format(atom.lhs.format(name), atom.rhs.format(name))
            elif isinstance(atom, Binary):
                part = atom.template.format(operand(atom.lhs), operand(atom.rhs))
                part = f"({part})" if weight < 0 else part
            else:
                assert isinstance(atom, Var)
                part = name(atom)
            part = part if abs(weight) == 1 else f"{part} * {abs(weight)}"
            text += (" - " if weight < 0 else " + ") + part
        if self.constant or not text:
            text += (" - " if self.constant < 0 else " + ") + str(abs(self.constant))
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def __repr__(self) -> str:
        return self.format()


Measure: TypeAlias = Callable[[IndexExpr], float]
"""Gives a limit on the absolute value of an expression."""
_MAGNITUDE: Measure = attrgetter("magnitude")


def _may_replace(old: IndexExpr, new: IndexExpr, measure: Measure) -> bool:
    """Whether `new` fits 64 bits, given that the dividend `old` does."""
    if new == old or measure(new) <= LARGEST_VALUE:
        return True
    return not old.has_full_width and measure(new - old) <= LARGEST_VALUE // 16


def quotient(lhs: IndexExpr, rhs: IndexExpr, measure: Measure = _MAGNITUDE) -> IndexExpr:
    """`lhs // rhs`. A closer `measure` allows more rules."""
    size = rhs.value
    if size == 0 or lhs == 0:
        return as_index(0)
    if size is None:
        return FloorDiv(lhs, rhs).expr
    if size < 0:
        return quotient(-lhs, -rhs, measure)
    whole, rest = lhs.split(rhs)
    if not rest.terms:
        return whole
    if not _may_replace(lhs, rest, measure):
        return FloorDiv(lhs, rhs).expr
    if (common := gcd(size, *(weight for _, weight in rest.terms))) > 1:
        return whole + quotient(rest // common, rhs // common, measure)
    inner, weight = rest.terms[-1]
    if isinstance(inner, FloorDiv) and inner.rhs.value and weight == 1:
        # (x // a + y) // b == (x + a * y) // (a * b)
        merged, divisor = inner.lhs + (rest - inner.expr) * inner.rhs, inner.rhs * size
        if divisor.constant <= LARGEST_VALUE and _may_replace(inner.lhs, merged, measure):
            return whole + quotient(merged, divisor, measure)
    return whole + FloorDiv(rest, rhs).expr


def remainder(lhs: IndexExpr, rhs: IndexExpr, measure: Measure = _MAGNITUDE) -> IndexExpr:
    """`lhs % rhs`. A closer `measure` allows more rules."""
    size = rhs.value
    if size == 0 or lhs == 0:
        return lhs
    if size is None:
        return Mod(lhs, rhs).expr
    if size < 0:
        return -remainder(-lhs, -rhs, measure)
    _, rest = lhs.split(rhs)
    if not rest.terms:
        return rest
    if not _may_replace(lhs, rest, measure):
        return Mod(lhs, rhs).expr
    if (common := gcd(size, *(weight for _, weight in rest.terms))) > 1:
        return remainder(rest // common, rhs // common, measure) * common + rest.constant % common
    for inner, weight in rest.terms:
        if isinstance(inner, Mod) and inner.rhs.value and inner.rhs.value * weight % size == 0:
            # (x % a * w + y) % b == (x * w + y) % b, if b divides a * w
            merged = rest + (inner.lhs - inner.expr) * weight
            if _may_replace(inner.lhs, merged, measure):
                return remainder(merged, rhs, measure)
    return Mod(rest, rhs).expr


def as_index(value: Any) -> IndexExpr:
    """An integer, a variable or an open size as an expression."""
    if isinstance(value, IndexExpr):
        return value
    return getattr(value, "expr", None) or IndexExpr((), int(value))


def product(factors: Iterable[IndexLike]) -> IndexExpr:
    return reduce(IndexExpr.__mul__, factors, as_index(1))


def ceildiv(lhs: IndexLike, rhs: IndexLike) -> IndexExpr:
    """The quotient rounded up, for a positive `rhs`."""
    return (as_index(lhs) + rhs - 1) // rhs


def minimum(first: IndexLike, *others: IndexLike) -> IndexExpr:
    return _extremum(Min, 1, (first, *others))


def maximum(first: IndexLike, *others: IndexLike) -> IndexExpr:
    return _extremum(Max, -1, (first, *others))


_MAKERS: dict[type[Binary], Callable[[IndexExpr, IndexExpr], IndexExpr]] = {
    Product: IndexExpr.__mul__,
    FloorDiv: quotient,
    Mod: remainder,
    Min: minimum,
    Max: maximum,
}


def _extremum(kind: type[Min | Max], sign: int, operands: Sequence[IndexLike]) -> IndexExpr:
    """Of operands that differ by a constant, only one matters."""
    if len(operands) == 1 and not (only := as_index(operands[0])).steps:
        return only
    best: dict[tuple[tuple[Atom, int], ...], IndexExpr] = {}
    for operand in operands:
        for case in as_index(operand).cases(kind):
            known = best.setdefault(case.terms, case)
            if case.constant * sign < known.constant * sign:
                best[case.terms] = case
    return _joined(kind, sorted(best.values(), key=lambda case: case.key))


def _joined(kind: type[Min | Max], cases: list[IndexExpr]) -> IndexExpr:
    """A long list is halved, to keep the tree shallow."""
    if len(cases) > _LONGEST_CHAIN:
        half = len(cases) // 2
        return kind(_joined(kind, cases[:half]), _joined(kind, cases[half:])).expr
    return reduce(lambda lhs, rhs: kind(lhs, rhs).expr, cases)


def _factors(atom: Atom) -> list[Atom]:
    if isinstance(atom, Product):
        return [*_factors(atom.lhs.terms[0][0]), atom.rhs.terms[0][0]]
    return [atom]


def _multiply(atoms: Iterable[Atom]) -> IndexExpr:
    factors = sorted((f for atom in atoms for f in _factors(atom)), key=lambda atom: atom.key)
    if not factors:
        return as_index(1)
    return reduce(lambda lhs, rhs: Product(lhs, rhs).expr, [factor.expr for factor in factors])


def _without(atom: Atom, divisor: Atom) -> IndexExpr | None:
    """`atom / divisor`, if `atom` has all of `divisor`'s factors."""
    factors = _factors(atom)
    for factor in _factors(divisor):
        if factor not in factors:
            return None
        factors.remove(factor)
    return _multiply(factors)
