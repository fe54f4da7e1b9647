"""Inverts the index map of `transform_layout`.

A map is invertible here if each of its results is a number in a mixed radix, whose digits are
pieces `(x // a) % b` of the indices, perhaps reversed, offset, or skewed by indices that other
results determine. That covers transposing, tiling, flattening and padding.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.analysis.index import (
    Atom,
    Binary,
    Facts,
    FloorDiv,
    IndexExpr,
    Interval,
    Mod,
    Product,
    Var,
    as_index,
    relax,
)
from tenfold.analysis.schedule.axes import Axis


def invert(
    forward: Sequence[IndexExpr], parents: Sequence[Axis], images: Sequence[Var], facts: Facts
) -> list[IndexExpr] | None:
    """The parents' values in terms of `images`, or `None` if the map cannot be inverted."""
    for axis in parents:
        facts = facts.within(axis.var, 0, axis.extent)
    if not all(facts.proves(expr) for expr in forward):
        return None
    solver = _Solver(parents, facts)
    for expr, image in zip(forward, images, strict=True):
        solver.equations[expr] = image.expr
    while solver.read_digits() or solver.join_digits():
        pass
    if any(axis.var not in solver.known for axis in parents):
        return None
    return [solver.known[axis.var] for axis in parents]


class _Solver:
    def __init__(self, parents: Sequence[Axis], facts: Facts) -> None:
        self.facts = facts
        self.ranges = {axis.var: Interval(as_index(0), axis.extent - 1) for axis in parents}
        self.equations: dict[IndexExpr, IndexExpr] = {}
        """Expressions in the parents, each with its value in terms of the images."""
        self.known: dict[Atom, IndexExpr] = {a.var: as_index(0) for a in parents if a.extent == 1}

    def read_digits(self) -> bool:
        """Solve one equation for its unknown atoms, if they do not overlap."""
        for expr, value in self.equations.items():
            digits: dict[Atom, IndexExpr] = {}
            value -= expr.constant
            for term, weight in expr.terms:
                atom, scale = self._digit(term, weight)
                if atom in self.known or not atom.variables & self.ranges.keys():
                    value -= self.known.get(atom, atom.expr) * scale
                else:
                    digits[atom] = digits.get(atom, as_index(0)) + scale
            if (solved := self._positional(digits, value)) is not None:
                self.known.update(solved)
                del self.equations[expr]
                return True
        return False

    def _digit(self, term: Atom, weight: int) -> tuple[Atom, IndexExpr]:
        """A term as an atom and its place value, which may be a symbolic size."""
        if isinstance(term, Product) and not term.lhs.variables & self.ranges.keys():
            return term.rhs.terms[0][0], term.lhs * weight
        return term, as_index(weight)

    def _positional(
        self, digits: dict[Atom, IndexExpr], value: IndexExpr
    ) -> dict[Atom, IndexExpr] | None:
        places: list[tuple[IndexExpr, Atom, IndexExpr, int, IndexExpr]] = []
        for atom, scale in digits.items():
            low, high = relax(atom.expr, self.ranges, self.facts)
            if low is None or high is None:
                return None
            sign, origin = (1, low) if self.facts.proves(scale) else (-1, high)
            value -= origin * scale
            places.append((scale * sign, atom, origin, sign, high - low))
        places.sort(key=lambda place: (place[0].size, self.facts.bounds(place[0])[0]))
        reach = as_index(0)
        for scale, _, _, _, span in places:
            if not self.facts.proves(scale - 1 - reach):
                return None
            reach += scale * span
        solved: dict[Atom, IndexExpr] = {}
        for scale, atom, origin, sign, _ in reversed(places):
            solved[atom], value = origin + value // scale * sign, value % scale
        return solved

    def join_digits(self) -> bool:
        """From a quotient and its remainder, learn the dividend."""
        for atom in list(self.known):
            if not isinstance(atom, FloorDiv | Mod) or atom.rhs.variables & self.ranges.keys():
                continue
            parts = [self._value(part) for part in (atom.lhs // atom.rhs, atom.lhs % atom.rhs)]
            if parts[0] is None or parts[1] is None or self._value(atom.lhs) is not None:
                continue
            if atom.lhs not in self.equations:
                self.equations[atom.lhs] = parts[0] * atom.rhs + parts[1]
                return True
        return self._join_nested()

    def _join_nested(self) -> bool:
        """`x % 16 // 4` and `x // 16` give `x // 4`, as `x // 4 % 4` would."""
        for atom, value in list(self.known.items()):
            inner = atom.lhs.atom if isinstance(atom, FloorDiv) else None
            if isinstance(atom, Binary) and isinstance(inner, Mod) and inner.rhs % atom.rhs == 0:
                same = (inner.lhs // atom.rhs % (inner.rhs // atom.rhs)).atom
                if same is not None and same not in self.known:
                    self.known[same] = value
                    return True
        return False

    def _value(self, expr: IndexExpr) -> IndexExpr | None:
        parts: list[tuple[IndexExpr, int]] = []
        for atom, weight in expr.terms:
            value = self.known.get(atom, self.facts.simplify(atom.expr))
            if value.variables & self.ranges.keys():
                return None
            parts.append((value, weight))
        return IndexExpr.sum(parts, expr.constant)
