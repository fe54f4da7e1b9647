"""One form for the expressions that divide a single variable by constants.

Such an expression rises by a pattern of steps that repeats. That pattern decides its form, so
`-(-n // 2)`, `(n + 1) // 2` and `n - n // 2` all become the same, and a padding that depends on a
size cancels against it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import pairwise
from math import lcm

from tenfold.symbolic.expr import Binary, IndexExpr, Var

_LONGEST_PERIOD = 4096
_MOST_QUOTIENTS = 8


def by_steps(expr: IndexExpr) -> IndexExpr:
    """An equal expression, in which the terms of that kind are in that form for each variable."""
    groups = defaultdict[Var | None, list[tuple[IndexExpr, int]]](list)
    for atom, weight in expr.terms:
        is_periodic = len(atom.variables) == 1 and atom.expr.is_affine
        groups[next(iter(atom.variables)) if is_periodic else None].append((atom.expr, weight))
    sums = {var: IndexExpr.sum(terms) for var, terms in groups.items()}
    parts = (part if var is None else _in_steps(part, var) for var, part in sums.items())
    return IndexExpr.sum(((part, 1) for part in parts), expr.constant)


@lru_cache(maxsize=1024)
def _in_steps(expr: IndexExpr, var: Var) -> IndexExpr:
    """A multiple of `var` for the usual step, and a quotient for each other one of a period."""
    if not expr.steps or (period := _period(expr)) > _LONGEST_PERIOD:
        return expr
    values = [expr.evaluate({var: at}) for at in range(period + 1)]
    steps = [after - before for before, after in pairwise(values)]
    divisors = (n for n in range(1, period + 1) if not period % n)
    period = next(n for n in divisors if steps[:n] * (period // n) == steps)
    counts = Counter(steps := steps[:period])
    usual = min(counts, key=lambda step: (-counts[step], abs(step), step))
    if period - counts[usual] > _MOST_QUOTIENTS:
        return expr
    others = ((at, step - usual) for at, step in enumerate(steps) if step != usual)
    quotients = (((var.expr + period - 1 - at) // period, more) for at, more in others)
    return IndexExpr.sum([(var.expr, usual), *quotients], values[0])


def _period(expr: IndexExpr) -> int:
    """A number after which its steps repeat."""
    divisions = (atom for atom, _ in expr.terms if isinstance(atom, Binary))
    return lcm(*(abs(atom.rhs.constant) * _period(atom.lhs) for atom in divisions))
