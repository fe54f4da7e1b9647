"""Bugs that the fuzzer or a review of the lowering found, each with the right value."""

import itertools

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.errors import TenfoldError, TenfoldIndexError
from tests.fuzz.library import argmax, flip, product_tile
from tests.schedules.support import call, check, integers, matmul

INT64 = np.iinfo("int64")


def running_sum(lag=1):
    A, state = (te.placeholder((5, 3), "int32", name) for name in ("A", "state"))
    init = te.compute((1, 3), lambda t, j: A[0, j], "init")
    step = te.compute((5, 3), lambda t, j: state[t - lag, j] + A[t, j], "step")
    return A, init, step, state


@pytest.mark.parametrize("through", [False, True])
def test_an_oversized_region_in_a_scan_stays_off_the_rows_of_init(through):
    A, init, step, state = running_sum()
    update = te.compute((5, 3), lambda t, j: step[t, j], "update") if through else step
    sums = te.scan(init, update, state)
    s = te.create_schedule(sums.op)
    s[step].split(s[step].fuse(*step.op.axis), factor=4)
    s.cache_write(step, "local")
    a = integers(5, 3)
    check(s, [A, sums], [a], a.cumsum(0, "int32"), check_bounds=True)


@pytest.mark.parametrize(
    ("lag", "words"), [(0, "has not computed yet"), (2, r"reads state\[-1, 0\], outside")]
)
def test_an_update_reads_only_rows_that_exist(lag, words):
    A, *parts = running_sum(lag)
    sums = te.scan(*parts)
    with pytest.raises(TenfoldIndexError, match=words):
        tenfold.lower(te.create_schedule(sums.op), [A, sums])


def test_a_vector_argmax_starts_from_the_least_int64():
    A, k = te.placeholder((3, 8), "int64", "A"), te.reduce_axis((0, 3), "k")
    where, best = te.compute((8,), lambda j: argmax((k, A[k, j]), axis=k), "best")
    s = te.create_schedule(best.op)
    s[best].vectorize(best.op.axis[0])
    a = integers(3, 8, dtype="int64")
    a[:, 0], a[:, 1] = [INT64.max, INT64.max, 0], [INT64.min, -1, INT64.max]
    check(s, [A, where, best], [a], [a.argmax(0).astype("int32"), a.max(0)])


@pytest.mark.parametrize("vectorize", [False, True])
def test_int64_scalars_compare_at_their_extremes(vectorize):
    x, y = te.var("x", "int64"), te.var("y", "int64")
    tests = te.compute((8,), lambda i: [c.astype("int32") for c in (x > y, i < x, i > y)], "tests")
    s = te.create_schedule(tests[0].op)
    if vectorize:
        s[tests[0]].vectorize(tests[0].op.axis[0])
    f, i = tenfold.build(s, [x, y, *tests]), np.arange(8)
    for a, b in itertools.product([INT64.min, -1, 3, INT64.max], repeat=2):
        call(f, [a, b], list(np.int32([np.full(8, a > b), i < a, i > b])))


def test_a_listed_int64_size_still_loses_its_guards(capsys):
    n = te.var("n", "int64")
    A = te.placeholder((n,), "int32", "A")
    B = te.compute((n,), lambda i: te.if_then_else(i < n, A[i], 0), "B")
    f = tenfold.build(te.create_schedule(B.op), [n, A, B], dump_ir=True)
    assert "scf.if" not in capsys.readouterr().err.split("IR after")[-1]
    call(f, [5, integers(5)], integers(5))
    for wrong in (INT64.min, INT64.max):
        with pytest.raises(TenfoldError, match="wrong shape"):
            f(wrong, integers(5), integers(5))


@pytest.mark.parametrize("dtype", ["uint8", "uint32"])
def test_an_unsigned_size_is_inferred(dtype):
    n = te.var("n", dtype)
    A = te.placeholder((n,), "int32", "A")
    B = te.compute((n,), lambda i: A[i] + n.astype("int32"), "B")
    f, a = tenfold.build(te.create_schedule(B.op), [A, B]), integers(255)
    call(f, [a], a + 255)
    if dtype == "uint8":
        with pytest.raises(TenfoldError, match="does not fit"):
            f(integers(256), integers(256))


@pytest.mark.parametrize("primitive", ["nparts", "rfactor"])
def test_the_bounds_of_a_rearranged_reduction_may_be_attached(primitive):
    A = te.placeholder((5, 9), "int32", "A")
    first = te.compute((5,), lambda i: A[i, 0] + 1, "first")
    lengths = te.compute((5,), lambda i: first[i] % 10, "lengths")

    def total(i):
        k = te.reduce_axis((0, lengths[i]), "k")
        return te.sum(A[i, k], axis=k)

    B = te.compute((5,), total, "B")
    s = te.create_schedule(B.op)
    outer, _ = s[B].split(B.op.reduce_axis[0], nparts=2)
    if primitive == "rfactor":
        s[s.rfactor(B, outer)].compute_at(s[B], B.op.axis[0])
    for tensor in (first, lengths):
        s[tensor].compute_at(s[B], B.op.axis[0])
    a = integers(5, 9)
    sums = np.int32([row[: (row[0] + 1) % 10].sum() for row in a])
    check(s, [A, B], [a], sums, check_bounds=True)


def test_measuring_bounds_in_a_scan_skips_the_rows_of_init():
    A, init, _, state = running_sum()

    def total(t, j):
        k = te.reduce_axis((0, A[t - 1, 0] % 4), "k")
        return te.sum(state[t - 1, k], axis=k)

    update = te.compute((5, 3), total, "update")
    sums = te.scan(init, update, state)
    s = te.create_schedule(sums.op)
    s[update].split(update.op.reduce_axis[0], nparts=2)
    a = integers(5, 3)
    expected = a.copy()
    for t in range(1, 5):
        expected[t] = expected[t - 1, : a[t - 1, 0] % 4].sum()
    check(s, [A, sums], [a], expected, check_bounds=True)


def test_bounds_that_follow_the_state_of_a_scan():
    A, init, _, state = running_sum()

    def total(t, j):
        k = te.reduce_axis((0, state[t - 1, j] % 4), "k")
        return te.sum(A[t, k], axis=k)

    update = te.compute((5, 3), total, "update")
    sums = te.scan(init, update, state)
    s = te.create_schedule(sums.op)
    outer, _ = s[update].split(update.op.reduce_axis[0], factor=2)
    a = integers(5, 3)
    expected = a.copy()
    for t, j in itertools.product(range(1, 5), range(3)):
        expected[t, j] = a[t, : expected[t - 1, j] % 4].sum()
    check(s, [A, sums], [a], expected, check_bounds=True)
    s[update].split(outer, nparts=2)
    check(s, [A, sums], [a], expected, check_bounds=True)


@pytest.mark.parametrize("vectorize", [False, True])
def test_check_bounds_catches_the_extremes_of_int64(vectorize):
    A, at = te.placeholder((4, 4), "int32", "A"), te.placeholder((8,), "int64", "at")
    B = te.compute((8,), lambda i: A[at[i], 1], "B")
    s = te.create_schedule(B.op)
    if vectorize:
        s[B].vectorize(B.op.axis[0])
    f = tenfold.build(s, [A, at, B], check_bounds=True)
    for stray in (INT64.min, INT64.max, 2**62):
        with pytest.raises(TenfoldError, match="out of bounds"):
            f(integers(4, 4), np.int64([0] * 7 + [stray]), integers(8))


def test_an_extern_and_its_producer_share_a_loop():
    A = te.placeholder((6,), "int32", "A")
    B = te.compute((6,), lambda i: A[i] + 1, "B")
    C = flip(B, "C")
    D = te.compute((6,), lambda i: C[i] * 2, "D")
    s = te.create_schedule(D.op)
    for tensor in (B, C):
        s[tensor].compute_at(s[D], D.op.axis[0])
    a = integers(6)
    check(s, [A, D], [a], (a[::-1] + 1) * 2, check_bounds=True)


def test_many_copies_of_a_body_with_loops_stay_a_loop():
    a = te.placeholder((600, 9), "int32", name="A")
    k = te.reduce_axis((0, 9))
    b = te.compute((600,), lambda i: te.sum(a[i, k], axis=k, where=a[i, k] > 0), name="B")
    s = te.create_schedule(b.op)
    s[b].unroll(b.op.axis[0])
    with pytest.warns(UserWarning, match="loop 'i' is not unrolled"):
        f = tenfold.build(s, [a, b])
    values, result = np.arange(5400, dtype="int32").reshape(600, 9) % 7 - 3, np.empty(600, "int32")
    f(values, result)
    np.testing.assert_array_equal(result, values.clip(0).sum(axis=1))


def test_rfactor_keeps_the_reducing_pair_of_a_mixed_fusion():
    A = te.placeholder((3, 4, 7), "int32", "A")
    k, m = te.reduce_axis((0, 4), "k"), te.reduce_axis((0, 7), "m")
    B = te.compute((3,), lambda i: te.sum(A[i, k, m], axis=[k, m]), "B")
    s = te.create_schedule(B.op)
    outer, _, m_inner, i_inner = s[B].tile(m, B.op.axis[0], 5, 2)
    s[B].fuse(k, m_inner, i_inner)
    partial = s.rfactor(B, outer)
    assert [repr(loop) for loop in s[partial].leaf_iter_vars] == ["m.outer", "i", "k.m.inner.fused"]
    a = integers(3, 4, 7)
    check(s, [A, B], [a], a.sum(axis=(1, 2), dtype="int32"), check_bounds=True)


def test_full_tiles_under_a_ragged_split_of_fused_loops():
    A, B, C = matmul(35, 4, 8)
    s = te.create_schedule(C.op)
    partial = s[s.rfactor(C, s[C].split(C.op.reduce_axis[0], factor=4)[0])]
    part, row, column = partial.op.axis
    partial.tensorize(column, product_tile("int32", 4, 4, "sum", False))
    partial.split(partial.fuse(part, row), factor=4)
    a, b = integers(35, 8), integers(8, 4)
    check(s, [A, B, C], [a, b], a @ b, check_bounds=True)
