"""Where stages are computed and how they are stored: the values, and that the work is real."""

import ctypes
import sys
from itertools import pairwise

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.tvm import tir
from tests.schedules.support import allocations, call, check, integers, loops, matmul

DATA = integers(11, 13)
BLURRED = (DATA[:-2] + DATA[1:-1] + DATA[2:]) * 2
A = te.placeholder((11, 13), "int32", "A")
B = te.compute((11, 13), lambda y, x: A[y, x] * 2, "B")
C = te.compute((9, 13), lambda i, j: B[i, j] + B[i + 1, j] + B[i + 2, j], "C")


def blur(s):
    return check(s, [A, C], [DATA], BLURRED)


def test_placement_decides_the_size_of_the_buffer():
    s, (i, j) = te.create_schedule(C.op), C.op.axis
    assert [stage.op.name for stage in s.stages] == ["A", "B", "C"]
    assert list(s.normalize().outputs) == [C.op]
    s[B].compute_at(s[C], j)
    assert allocations(blur(s)) == {"B": "3x1xi32"}
    s[B].compute_at(s[C], i)
    assert allocations(blur(s)) == {"B": "3x13xi32"}
    s[B].compute_inline()
    assert allocations(blur(s)) == {}
    s[B].compute_root()
    s[B].set_scope("shared")
    assert allocations(blur(s)) == {"B": "11x13xi32"}


def test_an_attached_stage_follows_its_loop():
    s, (i, j) = te.create_schedule(C.op), C.op.axis
    s[B].compute_at(s[C], i)
    inner = s[C].split(i, 4)[1]
    assert loops(blur(s)) == ["i_outer", "i_inner", "y", "x", "j"]
    s[B].compute_at(s[C], j)
    s[C].fuse(inner, j)
    assert loops(blur(s)) == ["i_outer", "i_inner_j_fused", "y"]


def test_a_listed_intermediate_is_written_out():
    s = te.create_schedule(C.op)
    assert allocations(check(s, [A, B, C], [DATA], [DATA * 2, BLURRED])) == {}


def test_cache_read_can_be_chained():
    s = te.create_schedule(C.op)
    shared = s.cache_read(B, "shared", [C])
    local = s.cache_read(shared, "local", [C.op])
    assert (local.name, [a.var.name for a in local.op.axis]) == ("B.shared.local", ["ax0", "ax1"])
    assert list(s[C].op.input_tensors) == [local]
    s[shared].compute_at(s[C], C.op.axis[0])
    s[local].compute_at(s[C], C.op.axis[1])
    assert list(allocations(blur(s)).values()) == ["11x13xi32", "3x13xi32", "3x1xi32"]


def test_earlier_splits_shape_the_cache_of_cache_write():
    A, B, C = matmul(4, 6, 5)
    s = te.create_schedule(C.op)
    s[C].split(C.op.axis[1], 4)
    cache = s.cache_write(C, "local")
    assert (cache.name, tuple(cache.shape)) == ("C.local", (4, 2, 4))
    assert [axis.var.name for axis in cache.op.axis] == ["i.c", "j.outer.c", "j.inner.c"]
    assert (len(s[C].op.reduce_axis), len(cache.op.reduce_axis)) == (0, 1)
    a, b = integers(4, 5), integers(5, 6)
    check(s, [A, B, C], [a, b], a @ b)
    # What the new operations say of themselves is a program with the same result.
    copy = s[C].op.output(0)
    check(te.create_schedule(copy.op), [A, B, copy], [a, b], a @ b)


@pytest.mark.parametrize(("factor_axis", "shape"), [(0, (4, 11)), (1, (11, 4)), (-1, (11, 4))])
def test_rfactor(factor_axis, shape):
    k = te.reduce_axis((2, 13), "k")
    R = te.compute((11,), lambda i: te.max(A[i, k], axis=k, where=k != 5, init=i * 4), "R")
    s = te.create_schedule(R.op)
    partial = s.rfactor(R, s[R].split(k, 4)[1], factor_axis)
    assert (partial.name, tuple(partial.shape)) == ("R.rf", shape)
    s[partial].vectorize(partial.op.axis[factor_axis])
    expected = np.maximum(np.delete(DATA, [0, 1, 5], 1).max(1), np.arange(0, 44, 4, "int32"))
    check(s, [A, R], [DATA], expected)
    rest = s[R].op.output(0)
    check(te.create_schedule(rest.op), [A, rest], [DATA], expected)


def test_the_operands_of_a_reducer_are_data_and_wrap():
    top = te.max_value("int32")
    saturating = te.comm_reducer(lambda x, y: te.Select(x + y < x, top, x + y), lambda _: 0)
    X, k = te.placeholder((9,), "int32"), te.reduce_axis((0, 9))
    total = te.compute((), lambda: saturating(X[k], axis=k))
    s = te.create_schedule(total.op)
    partial = s.rfactor(total, s[total].split(k, 4)[1])
    s[partial].vectorize(partial.op.axis[0])
    check(s, [X, total], [np.full(9, 2**30, "int32")], np.array(2**31 - 1, "int32"))


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_rolling_buffer_computes_each_row_once(rows):
    # `rand` counts the evaluations: after n calls, the next gives the sequence's n-th number.
    libc = ctypes.CDLL(None)
    counted = te.compute(
        A.shape,
        lambda y, x: A[y, x] * 2 + te.min(tir.call_pure_extern("int32", "rand", y, x), 0),
        "B",
    )
    C = te.compute((9, 13), lambda i, j: sum(counted[i + n, j] for n in range(3)), "C")
    s = te.create_schedule(C.op)
    s[counted].compute_at(s[C], s[C].split(C.op.axis[0], rows)[0])
    s[counted].rolling_buffer()
    libc.srand(1)
    sequence = [libc.rand() for _ in range(1000)]
    libc.srand(1)
    assert allocations(check(s, [A, C], [DATA], BLURRED))["B"] == f"{rows + 2}x13xi32"
    assert sequence.index(libc.rand()) == DATA.size


def test_storage_align_pads_the_rows():
    s = te.create_schedule(C.op)
    s[B].storage_align(B.op.axis[0], 8, 1)
    assert allocations(blur(s)) == {"B": "11x17xi32"}


def test_prefetch_reaches_the_machine_code():
    s = te.create_schedule(C.op)
    s[B].prefetch(A, B.op.axis[0], 2)
    assert "native.prefetch %A" in blur(s)
    assert "prefetcht0" in tenfold.build(s, [A, C], "x86-64").get_source("asm")


def test_transform_layout_of_a_temporary():
    s = te.create_schedule(C.op)
    *_, lane = axes = s[B].transform_layout(lambda y, x: [x // 4, y, x % 4])
    assert list(s[B].leaf_iter_vars) == axes
    s[B].vectorize(lane)
    assert allocations(blur(s)) == {"B": "4x11x4xi32"}


def test_transform_layout_of_arguments():
    s = te.create_schedule(C.op)
    assert s[A].transform_layout(lambda y, x: [x, y]) == []
    s[C].transform_layout(lambda i, j: [i // 3, j, i % 3])
    check(s, [A, C], [DATA.T.copy()], BLURRED.reshape(3, 3, 13).transpose(0, 2, 1))


@pytest.mark.parametrize("cached", [False, True])
def test_a_constant_is_packed_while_compiling(cached):
    W = te.constant(DATA, "W")
    out = te.compute(A.shape, lambda i, j: A[i, j] * W[i, j], "out")
    s = te.create_schedule(out.op)
    packed = s.cache_read(W, "global", [out]) if cached else W
    s[packed].transform_layout(lambda i, j: [j // 4, i, j % 4])
    text = check(s, [A, out], [DATA], DATA * DATA)
    assert text.count('"memref.global"') + text.count("memref.global ") == 1
    assert "memref<4x11x4xi32>" in text
    assert (loops(text), allocations(text)) == (["i", "j"], {})


def test_large_temporaries_are_on_the_heap_and_may_fail():
    n, X = te.var("n", "int64"), te.placeholder((2,), "int64", "X")
    for size in 1 << 22, n:
        big = te.compute((size,), lambda i: X[0] + i, "big")
        last = te.compute((1,), lambda i: big[X[1]], "last")  # noqa: B023
        f = tenfold.build(te.create_schedule(last.op), [X, n, last])
        call(f, [np.int64([5, (1 << 22) - 1]), 1 << 22], np.int64([4 + (1 << 22)]))
    for size in 1 << 58, 1 << 62:
        with pytest.raises(MemoryError, match="'big'"):
            f(np.int64([0, 0]), size, np.int64([0]))


def test_reads_out_of_bounds():
    shifted = te.compute(A.shape, lambda i, j: A[i, j + 1], "shifted")
    with pytest.raises(IndexError, match=r"test_stages.py:\d+: .* reads A\[10, 13\], outside"):
        tenfold.build(te.create_schedule(shifted.op), [A, shifted])
    where = te.placeholder((1,), "int32")
    picked = te.compute((11,), lambda i: A[i, where[0]], "picked")
    f = tenfold.build(te.create_schedule(picked.op), [A, where, picked], check_bounds=True)
    call(f, [DATA, np.int32([12])], DATA[:, 12])
    for index in 13, -1:
        with pytest.raises(tenfold.TenfoldError, match="'picked' read 'A' out of bounds"):
            f(DATA, np.int32([index]), integers(11))


@pytest.fixture
def unverified(monkeypatch):
    """Verifying around each pass would take most of the time."""
    monkeypatch.setenv("TENFOLD_VERIFY_IR", "0")


@pytest.mark.parametrize("placement", ["root", "inline", "attached"])
@pytest.mark.usefixtures("unverified")
def test_a_chain_of_200_stages(placement):
    chain = [te.placeholder((3, 5), "int32")]
    for n in range(200):
        chain.append(te.compute((3, 5), lambda i, j: chain[-1][i, j] + n, f"T{n}"))  # noqa: B023
    s = te.create_schedule(chain[-1].op)
    for producer, reader in pairwise(chain[1:]):
        if placement == "inline":
            s[producer].compute_inline()
        elif placement == "attached":
            s[producer].compute_at(s[reader], reader.op.axis[0])
    check(s, [chain[0], chain[-1]], [x := integers(3, 5)], x + sum(range(200)))


@pytest.mark.usefixtures("unverified")
def test_loops_that_nest_200_deep():
    chain = [te.placeholder((202,), "int32")]
    for n in range(200):
        chain.append(te.compute((201 - n,), lambda i: chain[-1][i] + chain[-1][i + 1]))
    s, limit = te.create_schedule(chain[-1].op), sys.getrecursionlimit()
    for producer, reader in pairwise(chain[1:]):
        s[producer].compute_at(s[reader], reader.op.axis[0])
    lowered = tenfold.lower(s, [chain[0], chain[-1]])
    assert "  " * 200 + "affine.for" in str(lowered)
    assert tenfold.build(lowered).entry_name == "main"  # A call would take 2**200 steps.
    assert sys.getrecursionlimit() == limit
