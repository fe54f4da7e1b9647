"""Index arithmetic against brute force, on random expressions under random loop nests."""

import itertools
import random

import pytest

from tenfold.analysis.index import Facts, Interval, Var, as_index, ceildiv, maximum, minimum, relax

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
