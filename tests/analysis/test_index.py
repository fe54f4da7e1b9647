"""Index arithmetic against brute force, on random expressions under random loop nests."""

import itertools
import random

import pytest

from tenfold.analysis.index import (
    INT64_MAX,
    LARGEST_VALUE,
    Binary,
    Facts,
    Interval,
    Var,
    as_index,
    ceildiv,
    maximum,
    minimum,
    relax,
)

RULES = [
    (lambda a, b: a + b, lambda a, b: a + b),
    (lambda a, b: a - b, lambda a, b: a - b),
    (lambda a, b: a * b, lambda a, b: a * b),
    (lambda a, b: a // b, lambda a, b: a // b if b else 0),
    (lambda a, b: a % b, lambda a, b: a % b if b else a),
    (minimum, min),
    (maximum, max),
]


def random_expression(rng, variables, depth):
    """An expression, and a plain Python function that computes the same."""
    if depth == 0:
        if variables and rng.random() < 0.75:
            var, scale = rng.choice(variables), rng.choice([1, 1, 1, 2, 4, 8, -1, 3])
            return var.expr * scale, lambda point: point[var] * scale
        value = rng.choice([-3, -1, 0, 1, 2, 3, 4, 8, 16])
        return as_index(value), lambda point: value
    build, compute = rng.choices(RULES, [5, 3, 1, 3, 3, 1, 1])[0]
    lhs, left = random_expression(rng, variables, depth - 1)
    rhs, right = random_expression(rng, variables * rng.randrange(2), rng.randrange(depth))
    return build(lhs, rhs), lambda point: compute(left(point), right(point))


def random_nest(rng):
    """Three loops whose bounds may depend on outer ones, with every point that they visit."""
    facts, ranges, points = Facts(), {}, [{}]
    for name in "ijk":
        start, stop = as_index(rng.choice([0, 0, -2, 1])), as_index(rng.randint(2, 8))
        if ranges and rng.random() < 0.5:
            stop = minimum(stop, random_expression(rng, list(ranges), 1)[0] + 2)
        if ranges and rng.random() < 0.2:
            start = maximum(start, random_expression(rng, list(ranges), 1)[0])
        var = Var(name)
        facts, ranges[var] = facts.within(var, start, stop), Interval(start, stop - 1)
        points = [{**p, var: v} for p in points for v in range(start.evaluate(p), stop.evaluate(p))]
    if rng.random() < 0.4:
        guard, _ = random_expression(rng, list(ranges), 2)
        facts, points = facts.assuming(guard), [p for p in points if guard.evaluate(p) >= 0]
    return facts, ranges, points


@pytest.mark.parametrize("seed", range(8))
def test_every_answer_holds_at_every_point(seed):
    rng = random.Random(seed)
    for _ in range(150):
        facts, ranges, points = random_nest(rng)
        expr, compute = random_expression(rng, list(ranges), rng.randint(1, 4))
        simple, (low, high) = facts.simplify(expr), facts.bounds(expr)
        inner = dict(itertools.islice(ranges.items(), rng.randrange(3), None))
        limits = relax(expr, inner, facts)
        assert all(end is None or not end.variables & inner.keys() for end in limits)
        values = [compute(point) for point in points]
        for point, value in zip(points, values, strict=True):
            assert expr.evaluate(point) == simple.evaluate(point) == value, (expr, simple)
            assert low <= value <= high, expr
            assert limits.low is None or limits.low.evaluate(point) <= value, expr
            assert limits.high is None or limits.high.evaluate(point) >= value, expr
        if points:
            assert not facts.proves(expr - min(values) - 1), expr
            assert not facts.refutes(expr - max(values)), expr
            names = {var.name: value for var, value in points[0].items()}
            if not any(divisor in str(expr) for divisor in ("//", "%")):
                assert eval(str(expr), names) == values[0]


LARGE = [3, 7, 1009, 44100, 65536, 100_003, 2**20, 1103515245, 2654435761, 2**40, 2**45 + 1]


def large_expression(rng, points):
    """A chain of steps that stays in range as it is written, with its value at each point."""
    variables = list(points[0])
    known = [(var.expr, [point[var] for point in points]) for var in variables]
    modulus = rng.choice(LARGE)
    for _ in range(rng.randint(4, 16)):
        build, compute = rng.choices(RULES, [3, 1, 5, 3, 5, 1, 1])[0]
        constant = rng.choice([modulus, rng.choice(LARGE)])
        (lhs, left), (rhs, right) = known[-1], rng.choice(known)
        if rng.random() < 0.7:
            rhs, right = as_index(constant), [constant] * len(points)
        values = list(map(compute, left, right))
        if max(map(abs, values)) <= LARGEST_VALUE and lhs.size * rhs.size < 400:
            known.append((build(lhs, rhs), values))
    return known[-1]


def in_64_bits(expr, point):
    """The value as compiled code finds it, with every step wrapping."""
    total = expr.constant
    for atom, weight in expr.terms:
        if isinstance(atom, Binary):
            total += weight * atom.apply(in_64_bits(atom.lhs, point), in_64_bits(atom.rhs, point))
        else:
            total += weight * point[atom]
    return (total + 2**63) % 2**64 - 2**63


@pytest.mark.parametrize("seed", range(4))
def test_what_fits_as_written_fits_when_it_is_rewritten(seed):
    rng = random.Random(seed)
    for _ in range(600):
        size = rng.choice([1009, 100_003, 2**31 - 1])
        x, i, j = Var("x", INT64_MAX), Var("i"), Var("j")
        facts = Facts().within(i, 0, size).within(j, 0, 8)
        points = [{x: rng.choice([INT64_MAX, -INT64_MAX, 5])} for _ in range(3)]
        points = points if rng.random() < 0.3 else [{} for _ in points]
        for point, at in zip(points, [0, size - 1, rng.randrange(size)], strict=True):
            point.update({j: rng.randrange(8), i: at})
        expr, values = large_expression(rng, points)
        for form in (expr, facts.simplify(expr)):
            assert [in_64_bits(form, point) for point in points] == values, form
            assert max(map(abs, values)) <= facts.magnitude(form), form


def test_remainders_merge_only_where_that_fits():
    i = Var("i")
    nested = (i.expr * 1103515245 % 1009 * 1103515245) % 1009
    assert str(Facts().within(i, 0, 1009).simplify(nested)).count("%") == 2
    assert str(Facts().within(i, 0, 2).simplify(nested)).count("%") == 1
    assert (i.expr % 16 + 3) % 8 == (i.expr + 3) % 8


def test_packed_subscripts_become_linear():
    outer, inner = Var("outer"), Var("inner")
    facts = Facts().within(outer, 0, 63).within(inner, 0, 8)
    j = outer.expr * 8 + inner
    assert facts.simplify(j // 8) == outer.expr
    assert facts.simplify(j // 16) == outer.expr // 2
    assert facts.simplify(j % 16) == outer.expr % 2 * 8 + inner


@pytest.mark.parametrize("symbolic", [False, True])
def test_fused_subscripts_rejoin(symbolic):
    rows, columns = (Var("m").expr, Var("n").expr) if symbolic else (as_index(7), as_index(10))
    fused = Var("fused").expr
    flat = ((fused // columns // rows) * rows + fused // columns % rows) * columns + fused % columns
    assert Facts().simplify(flat) == fused


def test_symbolic_tiles_are_proved_in_range():
    n, outer, inner = Var("n"), Var("outer"), Var("inner")
    tiles = Facts().assuming(n.expr).within(outer, 0, ceildiv(n, 8))
    assert tiles.proves(n.expr - outer.expr * 8 - 1)
    last = n.expr - 1 - outer.expr * 8 - inner
    assert not tiles.within(inner, 0, 8).proves(last)
    assert tiles.within(outer, 0, n.expr // 8).within(inner, 0, 8).proves(last)
