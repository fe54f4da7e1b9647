"""Schedules on which other compilers have given wrong numbers or internal errors."""

import mmap

import numpy as np
import pytest

import tenfold
from tenfold import te
from tests.schedules.support import call, check, refused


def total(size, dtype):
    A, k = te.placeholder((size,), dtype, "A"), te.reduce_axis((0, size), "k")
    B = te.compute((), lambda: te.sum(A[k], axis=k), "B")
    return te.create_schedule(B.op), A, B, k


def test_vectorizing_a_reduction_axis():
    s, A, B, k = total(48, "float32")
    inner = s[B].split(k, 8)[1]
    with refused("vectorize-reduction", "rfactor"):
        s[B].vectorize(inner)
    partial = s.rfactor(B, inner)
    s[partial].vectorize(partial.op.axis[0])
    check(s, [A, B], [np.arange(48, dtype="float32")], np.array(1128, "float32"))


def test_a_parallel_reduction_axis():
    s, A, B, k = total(10**6, "int32")
    with refused("parallel-reduction", "rfactor"):
        s[B].parallel(k)
    partial = s.rfactor(B, s[B].split(k, nparts=7)[0])
    s[partial].parallel(partial.op.axis[0])
    f, ones = tenfold.build(s, [A, B]), np.ones(10**6, "int32")
    for _ in range(20):
        call(f, [ones], np.array(10**6, "int32"))


def test_two_ragged_splits_one_inside_the_other():
    A = te.placeholder((50,), "int32")
    B = te.compute((50,), lambda i: A[i] + 1)
    C = te.compute((50,), lambda i: 2 * B[i])
    s = te.create_schedule(C.op)
    s[B].split(B.op.axis[0], 7)
    s[B].compute_at(s[C], s[C].split(C.op.axis[0], 16)[0])
    check(s, [A, C], [a := np.arange(50, dtype="int32")], 2 * a + 2, check_bounds=True)


def test_rfactor_twice():
    s, A, B, k = total(101, "int32")
    first = s.rfactor(B, s[B].split(k, 6)[1])
    s.rfactor(first, s[first].split(s[first].op.reduce_axis[0], 4)[1])
    check(s, [A, B], [np.arange(1, 102, dtype="int32")], np.array(5151, "int32"), check_bounds=True)


def test_compute_at_under_a_fused_and_split_loop():
    A = te.placeholder((6, 10), "int32")
    B = te.compute((6, 10), lambda i, j: A[i, j] + 1)
    C = te.compute((6, 10), lambda i, j: 3 * B[i, j])
    s = te.create_schedule(C.op)
    s[B].compute_at(s[C], s[C].split(s[C].fuse(*C.op.axis), 8)[0])
    a = np.arange(60, dtype="int32").reshape(6, 10)
    check(s, [A, C], [a], 3 * a + 3, check_bounds=True)


def test_vector_lanes_that_cross_a_row():
    A = te.placeholder((10, 4), "int32")
    B = te.compute((4, 10), lambda i, j: A[j, i])
    s = te.create_schedule(B.op)
    s[B].vectorize(s[B].split(s[B].fuse(*B.op.axis), 8)[1])
    check(s, [A, B], [a := np.arange(40, dtype="int32").reshape(10, 4)], a.T)


@pytest.mark.parametrize("mark", ["unroll", "vectorize"])
def test_floor_division_of_negative_values(mark):
    A = te.placeholder((2,), "int32")
    B = te.compute((2,), lambda i: (A[i] + 9) // 10)
    s = te.create_schedule(B.op)
    getattr(s[B], mark)(B.op.axis[0])
    check(s, [A, B], [np.int32([24, -24])], np.int32([3, -2]))


@pytest.mark.parametrize("size", [50_000, te.var("n")], ids=str)
def test_flat_offsets_beyond_int32(size):
    memory = mmap.mmap(-1, 50_000**2, flags=mmap.MAP_PRIVATE)  # Only touched pages take room.
    a = np.frombuffer(memory, "int8").reshape(50_000, 50_000)
    a[-8:, -1], a[-1, -8:-1] = range(1, 9), range(11, 18)
    A, row = te.placeholder((size, size), "int8"), te.placeholder((), "int32")
    B = te.compute((8,), lambda i: A[size - 8 + i, size - 1] + A[row(), size - 8 + i])
    s = te.create_schedule(B.op)
    for _ in "scalar", "vectorised":
        check(s, [A, row, B], [a, np.array(49_999, "int32")], a[-8:, -1] + a[-1, -8:])
        s[B].vectorize(B.op.axis[0])
