"""No read or write outside an array: each is proved, refused, or checked."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, te
from tests.schedules.support import call, check, integers

n, m = te.var("n"), te.var("m")
A, B = te.placeholder((n,), "int32", "A"), te.placeholder((m,), "int32", "B")
TABLE, IDS = te.placeholder((300,), "int32", "table"), te.placeholder((21,), "int32", "ids")


def schedule(out, kind="plain"):
    if kind == "automatic":
        return tenfold.auto_schedule(out.op)
    s = te.create_schedule(out.op)
    if kind != "plain":
        outer, inner = s[out].split(out.op.axis[0], 8)
        s[out].vectorize(inner)
        s[out].parallel(outer)
    return s


every_kind = pytest.mark.parametrize("kind", ["plain", "vector", "automatic"])


@pytest.mark.parametrize(
    "formula",
    [
        lambda i: A[n - 1 - i],
        lambda i: A[(i + 5) % n] + A[te.max(i - 1, 0)],
        lambda i: te.if_then_else(i == 0, 0, A[i - 1]),
        lambda i: te.if_then_else(te.any(i < 1, i >= n - 1), 0, A[i - 1] + A[i + 1]),
        lambda i: te.if_then_else(te.all(i >= 2, i < 9), 0, A[te.min(i, 1)]),
        lambda i: TABLE[A[i].astype("uint8")] + TABLE[A[i].astype("int8") + 128],
        lambda i: TABLE[te.min(te.max(A[i], 0), 299)] + TABLE[A[i] % 300] + TABLE[A[i] & 255],
    ],
)
@every_kind
def test_a_read_that_is_proved_has_no_check(formula, kind):
    out = te.compute((n,), formula)
    assert "out of bounds" not in str(tenfold.lower(schedule(out, kind), [A, TABLE, out]))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda i, X: X[i % 5], r"element \[4\] of 'out' reads X\[4\]"),
        (lambda i, X: X[i * i % 7], r"element \[2\] of 'out' reads X\[4\]"),
        (lambda i, X: te.if_then_else(i != 3, X[i % 4 - i // 5 % 2 * 2], 0), r"reads X\[-1\]"),
    ],
)
def test_a_read_that_is_certain_to_be_outside_is_refused(formula, words):
    X = te.placeholder((4,), "int32", "X")
    out = te.compute((8,), lambda i: formula(i, X), "out")
    with pytest.raises(IndexError, match=words):
        tenfold.build(schedule(out), [X, out])


def test_what_only_trying_every_element_proves_has_no_check():
    X = te.placeholder((5,), "int32", "X")
    out = te.compute((50,), lambda i: X[i * i % 7])
    x = integers(5)
    assert "out of bounds" not in check(schedule(out), [X, out], [x], x[np.arange(50) ** 2 % 7])


@pytest.mark.parametrize(
    "place",
    [
        lambda i, n, m: i,
        lambda i, n, m: m - 2 - i,
        lambda i, n, m: 2 * i + 1,
        lambda i, n, m: i * i % 7,
        lambda i, n, m: i * m // n,
        lambda i, n, m: i % 3 + n // 2,
    ],
)
@pytest.mark.parametrize("guard", [lambda i: i >= 0, lambda i: i % 3 != 2])
def test_sizes_are_refused_on_entry_just_when_a_read_would_be_outside(place, guard):
    out = te.compute((n,), lambda i: A[i] + te.if_then_else(guard(i), B[place(i, n, m)], 0), "out")
    f = tenfold.build(schedule(out, "vector"), [A, B, out])
    for size, other in np.ndindex(11, 11):
        a, b, result = integers(size), integers(other), np.full(size, 77, "int32")
        places = {i: place(i, size, other) for i in range(size) if guard(i)}
        if all(0 <= at < other for at in places.values()):
            call(f, [a, b], a + np.int32([b[places[i]] if i in places else 0 for i in range(size)]))
            continue
        with pytest.raises(TenfoldError, match=r"test_bounds.py:\d+: .* would read 'B' out of"):
            f(a, b, result)
        assert (result == 77).all()


def test_an_inlined_stage_is_checked_only_where_it_is_read():
    biased = te.compute((n,), lambda i: A[i] + B[i], "biased")
    twice = te.compute((n,), lambda i: biased[i] * 2)
    out = te.compute((n,), lambda i: te.if_then_else(m > 0, twice[i], A[i]))
    s = schedule(out)
    s[biased].compute_inline()
    s[twice].compute_inline()
    f, a = tenfold.build(s, [A, B, out]), integers(9)
    call(f, [a, a], a * 4)
    call(f, [a, a[:0]], a)
    with pytest.raises(TenfoldError, match="stage 'biased' would read 'B'"):
        f(a, a[:8], integers(9))


def test_a_reduction_over_a_shorter_array():
    k = te.reduce_axis((0, n))
    out = te.compute((2,), lambda i: te.sum(A[k] * B[k + i], axis=k, where=k < 6))
    f = tenfold.build(schedule(out), [A, B, out])
    a, b = integers(9), integers(7)
    call(f, [a, b], np.int32([a[:6] @ b[:6], a[:6] @ b[1:]]))
    with pytest.raises(TenfoldError, match="would read 'B'"):
        f(a, b[:6], integers(2))


@every_kind
@pytest.mark.parametrize("inlined", [False, True])
def test_an_index_from_data_is_checked_where_it_is_used(kind, inlined):
    doubled = te.compute((300,), lambda i: TABLE[i] * 2, "doubled")
    out = te.compute((21,), lambda i: te.if_then_else(i != 5, doubled[IDS[i]], 0), "out")
    s = schedule(out, kind)
    if inlined:
        s[doubled].compute_inline()
    f, table = tenfold.build(s, [TABLE, IDS, out]), integers(300)
    ids = np.int32([0, 299, 7, 8, 9, -1, *range(15)])
    call(f, [table, ids], np.where(ids < 0, 0, table[ids] * 2))
    for position, stray in (0, -1), (9, 300), (20, 2**31 - 1), (17, -(2**31)):
        with pytest.raises(TenfoldError, match="stage 'out' read 'doubled' out of bounds"):
            f(table, np.where(np.arange(21) == position, stray, ids), integers(21))


@every_kind
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_a_long_gather_from_a_table_of_any_size(kind, dtype):
    ids = te.placeholder((m,), dtype, "ids")
    out = te.compute((m,), lambda i: A[ids[i]], "out")
    f, table = tenfold.build(schedule(out, kind), [A, ids, out]), integers(100)
    good = (np.arange(999) % 100).astype(dtype)
    call(f, [table, good], table[good])
    call(f, [table[:0], good[:0]], table[:0])
    for stray in {100, np.iinfo(dtype).max, np.iinfo(dtype).min} - {0}:
        for position in 0, 500, 998:
            (bad := good.copy())[position] = stray
            with pytest.raises(TenfoldError, match="read 'A' out of bounds"):
                f(table, bad, integers(999))
    with pytest.raises(TenfoldError, match="read 'A' out of bounds"):
        f(table[:0], good * 0, integers(999))


def test_each_axis_is_checked_and_not_just_the_offset():
    X = te.placeholder((4, 6), "int32", "X")
    out = te.compute((21,), lambda i: X[1, IDS[i]])
    with pytest.raises(TenfoldError, match="on axis 1"):
        tenfold.build(schedule(out), [X, IDS, out])(
            integers(4, 6), np.full(21, 6, "int32"), integers(21)
        )


def test_bounds_of_a_reduction_from_data():
    def segment(i):
        k = te.reduce_axis((IDS[i], IDS[i + 1]))
        return te.sum(A[k], axis=k)

    out = te.compute((20,), segment)
    f, ends = tenfold.build(schedule(out), [A, IDS, out]), np.arange(0, 42, 2, dtype="int32")
    call(f, [a := integers(40), ends], a.reshape(20, 2).sum(1, "int32"))
    for wrong in ends + 1, ends - 1:
        with pytest.raises(TenfoldError, match="read 'A' out of bounds"):
            f(a, wrong, integers(20))


def test_a_scan_reads_only_rows_that_it_has_written():
    state = te.placeholder((21, 1), "int32")
    first = te.compute((1, 1), lambda t, j: 1)
    depth = te.scan(first, te.compute((21, 1), lambda t, j: state[IDS[t], j] + 1), state)
    f, parents = tenfold.build(te.create_schedule(depth.op), [IDS, depth]), np.arange(21) // 2
    call(f, [parents.astype("int32")], np.int32([[t.bit_length() + 1] for t in range(21)]))
    with pytest.raises(TenfoldError, match="only earlier rows"):
        f(np.arange(21, dtype="int32"), integers(21, 1))


def test_a_slice_for_an_intrinsic():
    x = te.placeholder((4,), "int32")
    copy = te.decl_tensor_intrin(
        te.compute((4,), lambda i: x[i]).op,
        lambda ins, outs: outs[0].vstore(0, ins[0].vload(0, "int32x4")),
        default_buffer_params={"offset_factor": 1},
    )
    rows = te.placeholder((5, 4), "int32", "rows")
    out = te.compute((21, 4), lambda i: copy(rows[IDS[i], 0:4]))
    f, ids = tenfold.build(schedule(out), [rows, IDS, out]), np.arange(21, dtype="int32") % 5
    call(f, [data := integers(5, 4), ids], data[ids])
    with pytest.raises(TenfoldError, match="read 'rows' out of bounds"):
        f(data, ids + 1, integers(21, 4))


def test_a_store_predicate():
    out = te.compute((n,), lambda i: A[i])
    s = schedule(out)
    s[out].set_store_predicate(B[out.op.axis[0]] < 100)
    f = tenfold.build(s, [A, B, out])
    call(f, [integers(5), integers(5)], integers(5))
    with pytest.raises(TenfoldError, match="read 'B' out of bounds"):
        f(integers(5), integers(4), integers(5))


def test_the_statements_of_an_extern():
    def count(ins, outs):
        ib = te.IRBuilder()
        data, bins = ib.buffer_ptr(ins[0]), ib.buffer_ptr(outs[0])
        with ib.for_range(0, 4) as b:
            bins[b] = 0
        with ib.for_range(0, n) as i:
            bins[data[i]] += 1
        return ib.get()

    out = te.extern((4,), [A], count, name="bins", dtype="int32")
    lowered = tenfold.lower(te.create_schedule(out.op), [A, out])
    assert str(lowered).count("out-of-bounds") == 1
    call(f := tenfold.build(lowered), [np.int32([3, 0, 3])], np.int32([1, 0, 0, 2]))
    for stray in 4, -1:
        with pytest.raises(TenfoldError, match="out-of-bounds read of 'bins'"):
            f(np.int32([stray]), integers(4))


def test_a_split_without_a_guard_never_writes_past_the_end():
    for size in n, 10:
        X = te.placeholder((size,), "int32")
        out = te.compute((size,), lambda i: X[i] + 1)  # noqa: B023
        s = schedule(out)
        s[out].split(out.op.axis[0], 4, disable_predication=True)
        f = tenfold.build(s, [X, out])
        if size is n:
            with pytest.raises(TenfoldError, match="4 does not divide its extent"):
                f(integers(10), integers(10))
        else:
            call(f, [integers(10)], integers(10) + 1)


def test_opting_out():
    out = te.compute((n,), lambda i: B[i] + TABLE[A[i]])
    lowered = tenfold.lower(schedule(out), [A, B, TABLE, out], check_bounds=False)
    assert "out of bounds" not in str(lowered)
    a, table = np.int32([2, 0]), integers(300)
    call(tenfold.build(lowered), [a, a, table], a + table[a])
    with pytest.raises(ValueError, match="leave check_bounds=False out of lower"):
        tenfold.build(lowered, check_bounds=True)
