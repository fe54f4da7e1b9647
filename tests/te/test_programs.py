"""Reads, symbolic sizes, reductions and scans, run against NumPy."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, te
from tenfold.tvm import tir
from tests.te.support import assert_same, run

DATA = np.random.default_rng(0).integers(-100, 100, (5, 7), dtype="int32")
A = te.placeholder((5, 7), "int32", "A")
k = te.reduce_axis((0, 7), "k")


@pytest.mark.parametrize("lanes", [1, 4])
def test_conditions_guard_their_reads(lanes):
    """An unguarded read would be gigabytes away from the table."""
    table, where = te.placeholder((3,), "int32"), te.placeholder((7,), "int32")

    def guarded(i):
        inside, entry = te.all(where[i] >= 0, where[i] < 3), table[where[i]]
        return (
            te.if_then_else(inside, entry, -1),
            te.all(inside, entry > 5),
            te.any(~inside, entry > 5),
            te.if_then_else(te.all(i < 3, table[i] > 5), table[i], 0),
        )

    def schedule(s):
        s[out[0]].vectorize(s[out[0]].split(out[0].op.axis[0], lanes)[1])

    out = te.compute((7,), guarded)
    kept = te.compute((), lambda: te.sum(table[where[k]], k, te.all(where[k] >= 0, where[k] < 3)))
    inputs = {table: np.int32([5, 6, 7]), where: np.int32([2, 2**30, 0, -(2**30), 1, 3, -1])}
    assert [each.tolist() for each in run([*out, kept], inputs, schedule)] == [
        [7, -1, 5, -1, 6, -1, -1],
        [True, False, False, False, True, False, False],
        [True, True, False, True, True, True, True],
        [0, 6, 7, 0, 0, 0, 0],
        18,
    ]


def test_an_unsigned_subscript_is_not_negative():
    table, where = te.constant(np.arange(256, dtype="int16") * 3), te.placeholder((3,), "uint8")
    out = te.compute((3,), lambda i: table[where[i]])
    assert run(out, {where: np.uint8([255, 128, 1])}).tolist() == [765, 384, 3]


def test_one_build_serves_every_size_and_scalar():
    n, m, scale, bias = te.var("n"), te.size_var("m"), te.var("s", "float32"), te.var("b", "uint8")
    X, offset = te.placeholder((n, m), "float32"), te.placeholder((), "float32")
    out = te.compute((n * m,), lambda i: X[i // m, i % m] * scale + bias + offset + n)
    function = tenfold.build(te.create_schedule(out.op), [X, scale, bias, offset, out])
    for shape in [(3, 5), (1, 1), (0, 4), (40000, 2)]:
        x = np.arange(np.prod(shape), dtype="float32").reshape(shape)
        result = np.empty(x.size, "float32")
        function(x, 0.5, 200, np.array(1, "float32"), result)
        assert_same(result, x.ravel() * 0.5 + 201 + shape[0])


def test_reductions():
    r, part = te.reduce_axis((0, 5)), te.reduce_axis((2, 6))
    product = te.comm_reducer(lambda a, b: a * b, lambda dtype: tir.const(1, dtype))
    digits = te.comm_reducer(lambda total, digit: total * 10 + digit, lambda dtype: 0)

    def prefix(i):
        upto = te.reduce_axis((0, i + 1))
        return te.sum(A[i, upto], axis=upto)

    table = [
        (lambda i: te.sum(A[i, part], axis=part), DATA[:, 2:6].sum(1)),
        (lambda i: te.min(A[i, k], axis=k), DATA.min(1)),
        (lambda i: te.max(A[i, k], k), DATA.max(1)),
        (lambda i: te.sum(A[r, k] * i, axis=[r, k]), DATA.sum() * np.arange(5)),
        (lambda i: te.sum(A[i, k], axis=k, where=A[i, k] > 0), DATA.clip(0).sum(1)),
        (lambda i: te.sum(A[i, k], axis=k, init=A[i, 0] + i), DATA.sum(1) + DATA[:, 0] + range(5)),
        (lambda i: te.sum(A[i, k].astype("int8"), axis=k), DATA.sum(1).astype("int8")),
        (lambda i: te.sum(A[i, 0], axis=[]), DATA[:, 0]),
        (lambda i: product(A[i, k], axis=k), DATA.prod(1).astype("int32")),
        (lambda i: digits(r + part, axis=[r, part], where=r < 2), [23453456] * 5),
        (prefix, np.tril(DATA).sum(1)),
    ]
    results = run([te.compute((5,), formula) for formula, _ in table], {A: DATA})
    for row, (result, (_, expected)) in enumerate(zip(results, table, strict=True)):
        np.testing.assert_array_equal(result, expected, f"row {row}")


def test_an_empty_reduction_gives_the_identity():
    none, X = te.reduce_axis((3, 3)), te.placeholder((7,))
    outputs = [te.compute((), lambda: te.sum(X[none], axis=none))]
    outputs.append(te.compute((), lambda: te.min(X[k], axis=k, where=k < 0)))
    outputs.append(te.compute((), lambda: te.max(X[k], axis=k)))
    assert run(outputs, {X: np.full(7, -np.inf, "float32")}) == [0, np.inf, -np.inf]


def test_argmax():
    def better(best, term):
        keep = best[1] >= term[1]
        return tir.Select(keep, best[0], term[0]), tir.Select(keep, best[1], term[1])

    argmax = te.comm_reducer(better, lambda s, t: (tir.const(-1, s), te.min_value(t)))
    where, value = run(te.compute((5,), lambda i: argmax((k, A[i, k]), axis=k)), {A: DATA})
    assert (where.tolist(), value.tolist()) == (DATA.argmax(1).tolist(), DATA.max(1).tolist())


def test_bounds_from_data():
    starts, values = te.placeholder((5,), "uint8"), te.placeholder((200,), "int32")

    def segment(i):
        r = te.reduce_axis((starts[i], starts[i + 1]))
        return te.sum(values[r], axis=r)

    inputs = {starts: np.uint8([0, 3, 3, 200, 7]), values: np.arange(200, dtype="int32")}
    assert run(te.compute((4,), segment), inputs).tolist() == [3, 0, sum(range(3, 200)), 0]


def test_scan_with_symbolic_length():
    n = te.var("n")
    X, state = te.placeholder((n, 7), "int32"), te.placeholder((n, 7), "int32")
    first = te.compute((1, 7), lambda _, j: X[0, j])
    update = te.compute((n, 7), lambda t, j: state[t - 1, j] + X[t, j])
    out = te.scan(first, update, state, inputs=[X])
    assert (out.op.scan_axis.iter_type, out.op.input_tensors) == (3, [first, update])
    assert_same(run(out, {X: DATA}, shapes=[(5, 7)]), DATA.cumsum(0, dtype="int32"))


def test_coupled_scans_through_a_reduction():
    rows, totals = te.placeholder((5, 7), "int32"), te.placeholder((5,), "int32")
    row_sum = te.compute((5,), lambda t: te.sum(rows[t - 1, k], axis=k))
    outputs = te.scan(
        [te.compute((2, 7), lambda t, j: A[t, j]), te.compute((2,), lambda t: t)],
        [
            te.compute((5, 7), lambda t, j: rows[t - 2, j] + totals[t - 1]),
            te.compute((5,), lambda t: row_sum[t] * 2),
        ],
        [rows, totals],
    )
    expected_rows, expected_totals = DATA.copy(), np.arange(5, dtype="int32")
    for t in range(2, 5):
        expected_rows[t] = expected_rows[t - 2] + expected_totals[t - 1]
        expected_totals[t] = expected_rows[t - 1].sum() * 2
    found_rows, found_totals = run(outputs, {A: DATA})
    assert_same(found_rows, expected_rows)
    assert_same(found_totals, expected_totals)


def test_scans_that_make_no_sense():
    state = te.placeholder((5, 7), "int32")
    first, update = te.compute((1, 7), lambda t, j: 0), te.compute((5, 7), lambda t, j: 1)
    for words, arguments in {
        "for each output": ([first, first], [update], [state]),
        "must be a placeholder": (first, update, update),
        "does not match": (te.compute((1, 6), lambda t, j: 0), update, state),
        "its init has 6": (te.compute((6, 7), lambda t, j: 0), update, state),
    }.items():
        with pytest.raises(ValueError, match=words):
            te.scan(*arguments)
    twice = [te.scan(first, update, state) for _ in range(2)]
    with pytest.raises(TenfoldError, match="another scan"):
        run(twice, {})


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_flat_offset_past_int32(symbolic):
    """Only one page of the array is ever written, so it takes little memory."""
    side = te.var("side") if symbolic else te.const(50000)
    flat = te.placeholder((side * side,), "int8")
    ends = te.compute((side,), lambda i: flat[i * side + side - 1])
    data = np.zeros(50000 * 50000, "int8")
    data[-1] = 42
    result = run(ends, {flat: data}, shapes=[(50000,)])
    assert (result[-1], result[:-1].any()) == (42, False)
