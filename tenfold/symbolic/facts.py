"""What is known about index variables at one point of a program, and what follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd, inf

from tenfold.symbolic.expr import (
    Atom,
    Binary,
    FloorDiv,
    IndexExpr,
    IndexLike,
    Max,
    Min,
    Mod,
    Product,
    Var,
    as_index,
    maximum,
    quotient,
    remainder,
)

Bounds = tuple[float, float]
"""Inclusive limits: integers, or infinities where there is none."""

_PROOF_STEPS = 48
"""A proof is abandoned after this many eliminations, which costs speed and never an answer."""


class Facts:
    """An immutable set of inequalities `e >= 0`.

    Answers are sound and incomplete: `proves` may miss a truth, and `bounds` may be wide.
    """

    def __init__(self) -> None:
        self._limits: dict[Atom, Bounds] = {}
        self._relations: dict[Atom, tuple[IndexExpr, ...]] = {}
        """Inequalities between several atoms, filed under the last one."""
        self._bounds: dict[Atom, Bounds] = {}
        self._proofs: dict[IndexExpr, bool] = {}
        self._simplified: dict[Atom, IndexExpr] = {}
        self._earlier: Facts | None = None
        self._oldest_change: float = inf
        """The age of the oldest atom about which these facts say more than `_earlier`. A question
        about older atoms goes to `_earlier`, whose caches may have the answer."""

    def assuming(self, *non_negative: IndexExpr) -> Facts:
        """These facts, and that each expression is at least zero."""
        facts = Facts()
        facts._limits, facts._relations = dict(self._limits), dict(self._relations)
        for expr in non_negative:
            for case in expr.cases(Min):
                facts._record(case)
        facts._earlier = self._about(facts._oldest_change - 1)
        return facts

    def _about(self, age: float) -> Facts:
        """The earliest facts that say as much as these about the atoms up to that age."""
        facts = self
        while facts._earlier is not None and age < facts._oldest_change:
            facts = facts._earlier
        return facts

    def within(self, var: Var, start: IndexLike, stop: IndexLike) -> Facts:
        """These facts, and `start <= var < stop`."""
        return self.assuming(var.expr - start, as_index(stop) - var - 1)

    def _record(self, fact: IndexExpr) -> None:
        if not fact.terms:
            return
        if (common := gcd(*(weight for _, weight in fact.terms))) > 1:
            fact = fact // common
        for position, (atom, weight) in enumerate(fact.terms):
            others = fact.terms[:position] + fact.terms[position + 1 :]
            slack = self.bounds(IndexExpr(others, fact.constant))[1]
            if slack != inf:
                low, high = self._limits.get(atom, atom.limits)
                reach = int(slack) // abs(weight)
                closer = (max(low, -reach), high) if weight > 0 else (low, min(high, reach))
                if closer != (low, high):
                    self._limits[atom] = closer
                    self._oldest_change = min(self._oldest_change, atom.key[0])
                    self._bounds.clear()
        last, weight = fact.terms[-1]
        if len(fact.terms) > 1 and fact not in (known := self._relations.get(last, ())):
            self._relations[last] = (fact, *known)
            self._oldest_change = min(self._oldest_change, last.key[0])
        if isinstance(last, FloorDiv) and last.rhs.value and abs(weight) == 1:
            # Without the division: x // c >= y is x >= c * y, and x // c <= y is x < c * (y + 1).
            rest, size = fact - last.expr * weight, last.rhs.value
            self._record(last.lhs * weight + rest * size + (0 if weight > 0 else size - 1))

    def bounds(self, expr: IndexExpr) -> Bounds:
        """Constant limits of `expr`."""
        low: float = expr.constant
        high: float = expr.constant
        for atom, weight in expr.terms:
            least, most = self._bounds.get(atom) or self._atom_bounds(atom)
            low += weight * (least if weight > 0 else most)
            high += weight * (most if weight > 0 else least)
        return low, high

    def magnitude(self, expr: IndexExpr) -> float:
        """A limit on the absolute value of `expr`."""
        low, high = self.bounds(expr)
        return min(max(-low, high), expr.magnitude)

    def _atom_bounds(self, atom: Atom) -> Bounds:
        low, high = self._limits.get(atom, atom.limits)
        if isinstance(atom, Binary):
            least, most = _combine(atom, self.bounds(atom.lhs), self.bounds(atom.rhs))
            low, high = max(low, least), min(high, most)
        self._bounds[atom] = (low, high)
        return low, high

    def proves(self, expr: IndexExpr) -> bool:
        """Whether `expr >= 0` follows."""
        if not expr.terms:
            return expr.constant >= 0
        facts = self._about(expr.terms[-1][0].key[0])
        if (known := facts._proofs.get(expr)) is None:
            facts._proofs[expr] = False  # A proof may not lean on itself.
            known = facts._proofs[expr] = facts._prove(expr, [_PROOF_STEPS])
        return known

    def refutes(self, expr: IndexExpr) -> bool:
        """Whether `expr < 0` follows."""
        return self.proves(-1 - expr)

    def _prove(self, expr: IndexExpr, steps: list[int]) -> bool:
        """Eliminate the last atom with an inequality about it, as Fourier and Motzkin do."""
        low, high = self.bounds(expr)
        if low >= 0 or high < 0:
            return low >= 0
        if steps[0] <= 0:
            return False
        if all(isinstance(atom, Var) and atom not in self._relations for atom, _ in expr.terms):
            return False
        steps[0] -= 1
        atom, weight = expr.terms[-1]
        if isinstance(atom, Min | Max) and isinstance(atom, Min) == (weight > 0):
            rest = expr - atom.expr * weight
            if all(self._prove(rest + side * weight, steps) for side in (atom.lhs, atom.rhs)):
                return True
        for fact in self._inequalities(atom, weight > 0):
            scale = fact.weight(atom)
            if scale * weight > 0:
                # |scale| * expr >= rest, and an integer above -1 is at least 0.
                rest = IndexExpr.sum(((expr, abs(scale)), (fact, -abs(weight))), abs(scale) - 1)
                if self._prove(rest, steps):
                    return True
        return False

    def _inequalities(self, atom: Atom, from_below: bool) -> Iterator[IndexExpr]:
        """Non-negative expressions that may bound `atom` on that side."""
        yield from self._relations.get(atom, ())
        this = atom.expr
        match atom:
            case Min():
                yield from (atom.lhs - this, atom.rhs - this)
            case Max():
                yield from (this - atom.lhs, this - atom.rhs)
            case FloorDiv() if atom.rhs.value:
                rest = atom.lhs - this * atom.rhs
                yield atom.rhs - 1 - rest if from_below else rest
            case Mod() if not from_below and atom.rhs.terms and self.proves(atom.rhs - 1):
                yield atom.rhs - 1 - this
            case Product() if self.bounds(atom.lhs)[0] >= 0:
                for fact in self._inequalities(atom.rhs.terms[0][0], from_below):
                    yield fact * atom.lhs
            case _:
                pass
        low, high = self.bounds(this)
        if from_below and low != -inf:
            yield this - int(low)
        elif not from_below and high != inf:
            yield int(high) - this

    def simplify(self, expr: IndexExpr) -> IndexExpr:
        """An expression that equals `expr` wherever these facts hold."""
        parts = [(self._simplify_atom(atom), weight) for atom, weight in expr.terms]
        if any(new.atom != old for (new, _), (old, _) in zip(parts, expr.terms, strict=True)):
            expr = IndexExpr.sum(parts, expr.constant)
        return rejoin(expr)

    def non_negative(self, expr: IndexExpr) -> IndexExpr:
        """`max(expr, 0)`, simplified."""
        return self.simplify(maximum(expr, 0))

    def upper_limit(self, expr: IndexExpr, at_most: int) -> int | None:
        """The least constant in `0..at_most` that provably bounds `expr` from above."""
        low, high = 0, int(max(min(self.bounds(expr)[1], at_most), 0))
        if not self.proves(high - expr):
            return None
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.proves(middle - expr) else (middle + 1, high)
        return high

    def _simplify_atom(self, atom: Atom) -> IndexExpr:
        facts = self._about(atom.key[0])
        if (known := facts._simplified.get(atom)) is None:
            known = facts._simplified[atom] = facts._reduce(atom)
        return known

    def _reduce(self, atom: Atom) -> IndexExpr:
        low, high = self.bounds(atom.expr)
        if low == high:
            return as_index(int(low))
        if not isinstance(atom, Binary):
            return atom.expr
        lhs, rhs = self.simplify(atom.lhs), self.simplify(atom.rhs)
        if isinstance(atom, Min | Max):
            for small, large in ((lhs, rhs), (rhs, lhs)):
                if self.proves(large - small):
                    return small if isinstance(atom, Min) else large
        elif isinstance(atom, FloorDiv | Mod):
            if division := self._divide(lhs, rhs):
                return division[isinstance(atom, Mod)]
            return (remainder if isinstance(atom, Mod) else quotient)(lhs, rhs, self.magnitude)
        return atom.make(lhs, rhs)

    def _divide(self, lhs: IndexExpr, rhs: IndexExpr) -> tuple[IndexExpr, IndexExpr] | None:
        """A simpler quotient and remainder, if the ranges allow one."""
        size = rhs.value
        if size is None:
            for whole, rest in (lhs.split(rhs), (as_index(0), lhs)):
                if self.proves(rest) and self.proves(rhs - 1 - rest):
                    return whole, rest
            return None
        if size <= 0:
            return None
        # Write lhs as step * whole + rest with 0 <= rest < step, for a step that divides size.
        # Then rest never carries into the quotient.
        steps = {size} | {gcd(size, weight) for _, weight in lhs.terms}
        for step in sorted(steps - {1}, reverse=True):
            whole, rest = lhs.split(as_index(step))
            low, high = self.bounds(rest)
            if rest.terms and low != -inf and high < (int(low) // step + 1) * step:
                carry = int(low) // step
                whole, rest = whole + carry, rest - carry * step
                times, left = whole // (size // step), whole % (size // step)
                return self.simplify(times), self.simplify(left) * step + rest
        return None


def rejoin(expr: IndexExpr) -> IndexExpr:
    """Turn `c * (x // c) + x % c` back into `x`, and `x - c * (x // c)` into `x % c`."""
    for atom, weight in expr.terms:
        if isinstance(atom, Var) or len(expr.terms) == 1:
            continue
        for part in (atom, *(_sides(atom) if isinstance(atom, Product) else ())):
            if not isinstance(part, FloorDiv | Mod):
                continue
            lhs, rhs = part.lhs, part.rhs
            zero = lhs - (lhs // rhs) * rhs - lhs % rhs
            scale, rest = (atom.expr * weight).split(part.expr)
            if isinstance(part, FloorDiv):
                scale, rest = scale.split(rhs)
            if rest == 0 and (joined := expr + zero * scale).size < expr.size:
                return rejoin(joined)
    return expr


def _sides(atom: Product) -> tuple[Atom, Atom]:
    return atom.lhs.terms[0][0], atom.rhs.terms[0][0]


def _combine(atom: Binary, lhs: Bounds, rhs: Bounds) -> Bounds:
    """The limits of `atom`, from those of its operands."""
    if isinstance(atom, Min):
        return min(lhs[0], rhs[0]), min(lhs[1], rhs[1])
    if isinstance(atom, Max):
        return max(lhs[0], rhs[0]), max(lhs[1], rhs[1])
    if isinstance(atom, Product):
        corners = [a * b if a and b else 0 for a in lhs for b in rhs]
        return min(corners), max(corners)
    if isinstance(atom, Mod):
        if rhs[0] > 0:
            return 0, min(rhs[1] - 1, lhs[1] if lhs[0] >= 0 else inf)
        return (0, lhs[1]) if rhs[0] == 0 and lhs[0] >= 0 else (-inf, inf)
    if rhs[0] < 0:
        return -inf, inf
    corners = [_quotient(a, max(b, 1)) for a in lhs for b in rhs] + [0] * (rhs[0] == 0)
    return min(corners), max(corners)


def _quotient(lhs: float, rhs: float) -> float:
    if abs(lhs) == inf:
        return lhs
    return (0 if lhs >= 0 else -1) if rhs == inf else lhs // rhs
