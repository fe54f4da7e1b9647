"""Subscripts with large constants and sizes, against Python's own integers."""

import random

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, te
from tests.schedules.support import call

MAPS = {  # Each takes 0..n-1 into 0..n-1, for m below n.
    "scale": lambda i, n, m: i * m // n,
    "stride": lambda i, n, m: i * m % n,
    "square": lambda i, n, m: i * i % n,
    "parabola": lambda i, n, m: i * i // n,
    "triangle": lambda i, n, m: i * (i + 1) // 2 % n,
    "cube": lambda i, n, m: (i * i * i + 5) % n,
    "resample": lambda i, n, m: i * 44100 // 48000,
    "lcg": lambda i, n, m: (i * 1664525 + 12345) % n,
    "shifted": lambda i, n, m: (i * 22695477 >> 7) % n,
    "masked": lambda i, n, m: (i * 40503 & 0xFFFFF) % n,
    "twice": lambda i, n, m: (i * 999_983 // 1000 + i * 7) // 1009 % n,
    "offset": lambda i, n, m: (i * 65521 - 29989 * m) % n,
    "reverse": lambda i, n, m: n - 1 - i,
    "rotate": lambda i, n, m: (i - m) % n,
}
INT64_MAPS = MAPS | {
    "hash": lambda i, n, m: (i * 1103515245 + 12345) % n,
    "golden": lambda i, n, m: i * 2654435761 % n,
    "wide": lambda i, n, m: i * 11400714819323 % n,
}
MODES = ["stored", "nested", "inlined", "attached", "vector", "automatic"]


def composition(names, dtype, mode, size, symbolic):
    """A schedule that applies the maps in turn, its arguments, and the indices that it reads."""
    other = size * 2 // 3
    n, m = (te.var("n"), te.var("m")) if symbolic else (size, other)
    maps, expected = [INT64_MAPS[name] for name in names], np.arange(size).astype(object)
    for each in maps:
        expected = each(expected, size, other)

    def stage(source, steps):
        def element(i):
            i = i.astype(dtype)
            for step in steps:
                i = step(i, n, m)
            return source[i]

        return te.compute((n,), element)

    stages = [te.placeholder((n,), "int32", "A")]
    for steps in [maps] if mode == "nested" else [[each] for each in reversed(maps)]:
        stages.append(stage(stages[-1], steps))
    A, *inner, out = stages
    s = tenfold.auto_schedule(out.op) if mode == "automatic" else te.create_schedule(out.op)
    if mode in ("inlined", "vector"):
        for each in inner:
            s[each].compute_inline()
    if mode == "vector":
        s[out].vectorize(s[out].split(out.op.axis[0], 8)[1])
    if mode == "attached":
        s[inner[-1]].compute_at(s[out], s[out].split(out.op.axis[0], nparts=3)[0])
    inputs = [np.arange(size, dtype="int32"), *[other] * symbolic]
    return s, [A, *[m] * symbolic, out], inputs, expected.astype("int32")


def random_composition(rng):
    dtype = rng.choice(["int32", "int64"])
    names = rng.choices(list(MAPS if dtype == "int32" else INT64_MAPS), k=rng.randint(2, 5))
    return names, dtype, rng.choice(MODES), rng.choice([1009, 65536, 100_003]), rng.random() < 0.5


@pytest.mark.parametrize("seed", range(6))
def test_composed_maps(seed):
    rng = random.Random(seed)
    for _ in range(8):
        s, arguments, inputs, expected = composition(*random_composition(rng))
        call(tenfold.build(s, arguments), inputs, expected)


@pytest.mark.parametrize("symbolic", [False, True])
def test_int32_subscripts_and_their_guards_do_not_wrap(symbolic):
    size, other = 100_000, 91_875
    n, m = (te.var("n"), te.var("m")) if symbolic else (size, other)
    A, shift = te.placeholder((m,), "int32", "A"), te.placeholder((1,), "int32", "shift")

    def total(i):
        k = te.reduce_axis((i * m // n, te.min((i + 2) * m // n, m)))
        return te.sum(A[k], axis=k)

    outputs = [
        te.compute((n,), formula)
        for formula in (
            lambda i: A[i * m // n],
            lambda i: te.if_then_else(i * m // n + 9 < m, A[i * m // n + 9], -1),
            lambda i: A[te.max(i * m // n + shift[0], 0)],
            lambda i: A[te.if_then_else(i % 2 == 0, i * m // n, 0)],
            lambda i: A[te.truncdiv((i - n) * m, n) + m - te.min(i, 1)],
            lambda i: A[(i * m // n).astype("uint32")],
            lambda i: A[te.abs(i * m // n - 2)],
            lambda i: A[te.abs(i - 50) * m // n],
            lambda i: A[te.Select(i < 5, 5, i) * m // n % m],
            lambda i: A[((i * m // n) ^ 1) % m],
            lambda i: A[i * m >> te.if_then_else(i < 9, 20, 17)],
            lambda i: A[i * (m * 2**14) // (n * 2**14)],
            total,
        )
    ]
    i = np.arange(size)
    at, stop = i * other // size, np.minimum((i + 2) * other // size, other)
    expected = [
        at,
        np.where(at + 9 < other, at + 9, -1),
        np.maximum(at - 5, 0),
        np.where(i % 2, 0, at),
        -((size - i) * other // size) + other - np.minimum(i, 1),
        at,
        abs(at - 2),
        abs(i - 50) * other // size,
        np.maximum(i, 5) * other // size,
        (at ^ 1) % other,
        i * other >> np.where(i < 9, 20, 17),
        at,
        (at + stop - 1) * (stop - at) // 2,
    ]
    f = tenfold.build(te.create_schedule([t.op for t in outputs]), [A, shift, *outputs])
    inputs = [np.arange(other, dtype="int32"), np.int32([-5])]
    call(f, inputs, [each.astype("int32") for each in expected])


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_hash_wraps_in_its_dtype(symbolic):
    n = te.var("n") if symbolic else 1000
    A = te.placeholder((n,), "int32", "A")
    hashes = [
        lambda i, n: i * 1103515245 % n,
        lambda i, n: (i * 1103515245 + 12345) // 65536 % n,
        lambda i, n: (i * 1103515245 >> 24) & 255,
        lambda i, n: ((i * 73856093) ^ (i * 19349663)) % n,
        lambda i, n: i.astype("int64") * 6364136223846793005 % n,
    ]
    outputs = te.compute((n,), lambda i: [A[each(i, n)] for each in hashes])
    i = np.arange(1000, dtype="int32")
    f = tenfold.build(te.create_schedule(outputs[0].op), [A, *outputs])
    call(f, [i], [each(i, 1000).astype("int32") for each in hashes])


@pytest.mark.parametrize("seed", [2**63 - 1, -(2**63), 6364136223846793005, 3])
def test_an_int64_scalar_may_be_of_any_size(seed):
    A, x = te.placeholder((10,), "int32", "A"), te.var("x", "int64")
    formulas = [
        lambda i, x, least: (x % 10 * 7 + i) % 10,
        lambda i, x, least: i * x % 10,
        lambda i, x, least: (x // 4 + i) // 3 % 10,
        lambda i, x, least: least(least(x, 3) % 4 * 3, i),
    ]
    outputs = te.compute((10,), lambda i: [A[each(i, x, te.min)] for each in formulas])
    f = tenfold.build(te.create_schedule(outputs[0].op), [A, x, *outputs])
    expected = [each(np.arange(10), np.int64(seed), np.minimum) for each in formulas]
    call(f, [np.arange(10, dtype="int32"), seed], [each.astype("int32") for each in expected])


def test_a_symbolic_remainder_of_a_remainder_unrolled():
    n = te.var("n")
    A = te.placeholder((n,), "int32", "A")
    T = te.compute((n,), lambda i: A[(i * i + 933) % n])
    B = te.compute((n,), lambda i: T[(i * i + 933) % n])
    s = te.create_schedule(B.op)
    s[T].compute_inline()
    s[B].unroll(s[B].split(s[B].split(B.op.axis[0], nparts=3)[1], 4)[1])
    i = np.arange(1009, dtype="int32")
    once = (i * i + 933) % 1009
    call(tenfold.build(s, [A, B]), [i], once[once])


def test_a_check_on_entry_whose_loose_limit_passes_64_bits():
    names = ["reverse", "masked", "shifted", "hash", "parabola"]
    s, arguments, inputs, expected = composition(names, "int64", "vector", 1009, True)
    call(tenfold.build(s, arguments), inputs, expected)


def test_a_region_is_no_larger_than_its_tensor():
    n = te.var("n")
    A = te.placeholder((n,), "int32", "A")
    T = te.compute((n,), lambda i: A[i] + 1)
    B = te.compute((n,), lambda i: T[i * 48271 % (2**45 - 1) % n])
    s = te.create_schedule(B.op)
    s[T].compute_at(s[B], s[B].split(B.op.axis[0], nparts=2)[0])
    i = np.arange(10, dtype="int32")
    call(tenfold.build(s, [A, B]), [i], i * 48271 % 10 + 1)


def test_sizes_that_take_an_index_past_64_bits_are_refused_on_entry():
    a, b, A = te.size_var("a"), te.size_var("b"), te.placeholder((9,), "int32", "A")
    B = te.compute((9,), lambda i: A[te.min(i * a * b, 8)], "B")
    f, data = tenfold.build(te.create_schedule(B.op), [A, a, b, B]), np.arange(9, dtype="int32")
    call(f, [data, 2**27, 2**27], np.int32([0] + [8] * 8))
    with pytest.raises(TenfoldError, match="an index of stage 'B' does not fit 64 bits"):
        call(f, [data, 2**31 - 1, 2**31 - 1], data)
