"""A maximum, a minimum or an argmax has one answer, whatever the schedule and the target."""

import itertools
import re

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.target.cpu import parse_target
from tests.deployment.machines import ARM, run_self_test
from tests.schedules.support import refused

NAN, INF = np.nan, np.inf
TARGETS = [t for t in ("llvm", "x86-64-v3", "x86-64") if parse_target(t).runs_on_host]
ROWS, HEIGHT, WIDTH = 48, 3, 21
PALETTES = [
    [-INF],
    [INF],
    [NAN],
    [-0.0],
    [0.0, -0.0],
    [-0.0] * 40 + [0.0],
    [-1, 1, 2],
    [-2, -1, -0.0, -INF],
    [-INF, INF, 1],
    [*range(-9, 9), NAN],
    [*range(-40, 40), -NAN],
    [-INF] * 20 + [NAN],
]


def data(dtype):
    random = np.random.default_rng(0)
    rows = [random.choice(PALETTES[n % len(PALETTES)], HEIGHT * WIDTH) for n in range(ROWS)]
    return np.array(rows, dtype), random.choice([-INF, -0.0, 0, 2, INF, NAN], ROWS).astype(dtype)


def _plain(s, T, y, x):
    pass


def _swapped(s, T, y, x):
    s[T].reorder(x, y)


def _strided(s, T, y, x):
    s[T].reorder(*s[T].split(x, 4)[::-1])


def _lanes(s, T, y, x):
    """The last stage is a horizontal fold, and some of its partial results have no terms."""
    partial = _first(s.rfactor(T, s[T].split(x, 24)[1], factor_axis=1))
    s[partial].reorder(*s[partial].op.reduce_axis, s[partial].op.axis[1])
    s[partial].vectorize(s[partial].op.axis[1])
    s[partial].compute_at(s[T], s[T].op.axis[0])


def _tasks(s, T, y, x):
    partial = _first(s.rfactor(T, s[T].split(s[T].fuse(y, x), nparts=5)[0]))
    s[partial].parallel(s[partial].op.axis[0])
    s.rfactor(partial, s[partial].split(s[partial].op.reduce_axis[0], 2)[1])


def _cached(s, T, y, x):
    s[T].reorder(x, y)
    cache = _first(s.cache_write([T.op.output(n) for n in range(T.op.num_outputs)], "local"))
    outer, inner = s[cache].split(s[cache].op.axis[0], 8)
    s[cache].reorder(outer, *s[cache].op.reduce_axis, inner)
    s[cache].vectorize(inner)


def _first(tensors):
    return tensors[0] if isinstance(tensors, list | tuple) else tensors


SCHEDULES = [_plain, _swapped, _strided, _lanes, _tasks, _cached, None]


def run(formulas, schedule, dtype="float32", target="llvm"):
    """Each formula takes a term, its position, a start and the axes, and gives a reduction."""
    A, S = te.placeholder((ROWS, HEIGHT * WIDTH), dtype), te.placeholder((ROWS,), dtype)

    def declare(formula):
        y, x = te.reduce_axis((0, HEIGHT), "y"), te.reduce_axis((0, WIDTH), "x")
        at = y * WIDTH + x
        return _first(te.compute((ROWS,), lambda i: formula(A[i, at], at, S[i], [y, x]))).op

    ops = [declare(formula) for formula in formulas]
    s = te.create_schedule(ops) if schedule else tenfold.auto_schedule(ops, target)
    for op in ops if schedule else ():
        schedule(s, op.output(0), *op.reduce_axis)
    outputs = [op.output(n) for op in ops for n in range(op.num_outputs)]
    arrays = [np.empty(ROWS, tensor.dtype) for tensor in outputs]
    tenfold.build(s, [A, S, *outputs], target)(*data(dtype), *arrays)
    return arrays


def assert_same(arrays, expected):
    """`repr` tells the zeros apart, and no two NaNs."""
    for n, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
        assert repr(array.tolist()) == repr(np.asarray(wanted, array.dtype).tolist()), f"output {n}"


def greatest(rows, *starts):
    rows = np.column_stack([*(np.broadcast_to(start, len(rows)) for start in starts), rows])
    return np.array([max(row, key=lambda v: (v != v, v, not np.signbit(v))) for row in rows])


@pytest.mark.parametrize(
    ("schedule", "dtype", "target"),
    [(schedule, "float32", "llvm") for schedule in SCHEDULES]
    + [(_lanes, *pair) for pair in zip(("float16", "float64"), itertools.cycle(TARGETS))]
    + [(None, "float32", target) for target in TARGETS[1:]],
)
def test_max_min_and_sum(schedule, dtype, target):
    formulas = [
        lambda a, at, start, axis: te.max(a, axis),
        lambda a, at, start, axis: te.min(a, axis),
        lambda a, at, start, axis: te.max(a, axis, init=start),
        lambda a, at, start, axis: te.min(a, axis, init=start),
        lambda a, at, start, axis: te.max(a, axis, where=a < 1),
        lambda a, at, start, axis: te.sum(a, axis, init=-0.0),
    ]
    a, starts = data(dtype)
    with np.errstate(invalid="ignore"):
        total = a.cumsum(axis=1)[:, -1]
    expected = [greatest(a), -greatest(-a), greatest(a, starts), -greatest(-a, -starts)]
    expected += [greatest(np.where(a < 1, a, -INF)), total]
    assert_same(run(formulas, schedule, dtype, target), expected)


@pytest.mark.parametrize("schedule", [_plain, _lanes, _tasks, None])
def test_an_identity_that_is_not_neutral_counts_once_or_not_at_all(schedule):
    clamped = te.comm_reducer(lambda x, y: te.max(x, y), te.min_value)
    skipping = te.comm_reducer(lambda x, y: te.max(y, x), te.min_value)
    norm = te.comm_reducer(lambda x, y: te.max(x, te.abs(y)), lambda _: 0)
    offset = te.comm_reducer(lambda x, y: x + y, lambda _: 5)
    both = te.comm_reducer(lambda x, y: (te.min(x[0], y[0]), x[1] + y[1]), lambda *_: (0, 1))
    formulas = [
        lambda a, at, start, axis: clamped(a, axis),
        lambda a, at, start, axis: clamped(a, axis, init=start),
        lambda a, at, start, axis: skipping(a, axis),
        lambda a, at, start, axis: norm(a, axis),
        lambda a, at, start, axis: offset(at, axis),
        lambda a, at, start, axis: both((a, at), axis, init=(INF, 2)),
    ]
    (a, starts), low, total = data("float32"), np.finfo("float32").min, sum(range(HEIGHT * WIDTH))
    expected = [greatest(a, low), greatest(a, starts), greatest(np.where(a == a, a, low), low)]
    expected += [greatest(abs(a)), [5 + total] * ROWS, -greatest(-a), [2 + total] * ROWS]
    assert_same(run(formulas, schedule), expected)


@pytest.mark.parametrize("schedule", [_plain, _lanes, _strided])
def test_the_two_greatest_keep_a_nan(schedule):
    def combine(x, y):
        return te.max(x[0], y[0]), te.max(te.min(x[0], y[0]), te.max(x[1], y[1]))

    top = te.comm_reducer(combine, lambda *_: (-INF, -INF))
    results = run([lambda a, at, start, axis: top((a, -INF), axis)], schedule)
    a, _ = data("float32")
    first = greatest(a)
    np.testing.assert_array_equal(
        results, [first, np.where(first == first, np.sort(a)[:, -2], NAN)]
    )


def _keeping(keep, choose=te.Select):
    return lambda x, y: (choose(keep(x, y), x[0], y[0]), choose(keep(x, y), x[1], y[1]))


def _rank(nan, value, tie):
    return lambda at, v: (nan, 0, tie(at, v)) if v != v else (0, value(v), tie(at, v))


# Each combiner, and the key that the winner has the greatest of. The first wins if they are equal.
ARG_REDUCERS = [
    (_keeping(lambda x, y: x[1] >= y[1]), _rank(1, float, lambda at, v: 0)),
    (_keeping(lambda x, y: x[1] < y[1], te.if_then_else), _rank(1, np.negative, lambda at, v: at)),
    (_keeping(lambda x, y: te.abs(x[1]) >= te.abs(y[1])), _rank(1, abs, lambda at, v: 0)),
    (_keeping(lambda x, y: ~(y[1] > x[1])), _rank(-1, float, lambda at, v: 0)),
    (
        _keeping(lambda x, y: te.any(x[1] > y[1], te.all(x[1] == y[1], x[0] < y[0]))),
        _rank(1, float, lambda at, v: (-(at * 5 % 16), at)),
    ),
    (
        _keeping(
            lambda x, y: te.all(x[1] >= y[1], ~te.isnan(y[1])) | te.isnan(x[1]) & (y[1] == y[1])
        ),
        _rank(1, float, lambda at, v: at if v != v else 0),
    ),
    (
        lambda x, y: (te.Select(te.max(x[1], y[1]) == x[1], x[0], y[0]), te.max(x[1], y[1])),
        _rank(1, float, lambda at, v: 0),
    ),
]


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("has_init", [False, True])
def test_an_argmax_settles_ties_and_nans_as_the_plain_loop_does(schedule, has_init):
    """The index that each term carries is a label, which says nothing about its position."""

    def formula(combine):
        reducer = te.comm_reducer(combine, lambda *_: (0, -1))
        return lambda a, at, start, axis: reducer(
            (at * 5 % 16, a), axis, init=(0, start) if has_init else None
        )

    (a, starts), expected = data("float32"), []
    for _, rank in ARG_REDUCERS:
        rows = [
            [(-16, start if has_init else -1), *enumerate(row)]
            for row, start in zip(a, starts, strict=True)
        ]
        winners = [max(row, key=lambda pair: rank(*pair)) for row in rows]
        expected += [[at * 5 % 16 for at, _ in winners], [value for _, value in winners]]
    assert_same(run([formula(combine) for combine, _ in ARG_REDUCERS], schedule), expected)


def test_an_argmin_and_an_argmax_in_one_tuple():
    low, high = _keeping(lambda x, y: x[1] <= y[1]), _keeping(lambda x, y: x[1] >= y[1])
    both = te.comm_reducer(
        lambda x, y: (*low(x[:2], y[:2]), *high(x[2:], y[2:])), lambda *_: (0, INF, 0, -INF)
    )
    results = run([lambda a, at, start, axis: both((at, a, at, a), axis)], _lanes)
    a, _ = data("float32")
    assert_same(results[::2], [a.argmin(axis=1), a.argmax(axis=1)])


def _tensorized(reduce, statements):
    x, r = te.placeholder((3,), name="x"), te.reduce_axis((0, 3), "r")
    pattern = _first(te.compute((), lambda: reduce(x[r], r)))
    options = {"default_buffer_params": {"offset_factor": 1}}
    return te.decl_tensor_intrin(pattern.op, statements, **options)


def test_a_reset_to_the_least_finite_value_does_not_clamp_a_maximum():
    def statements(ins, outs):
        top = te.max(*(ins[0].vload(n) for n in range(3)))
        values = top, te.min_value("float32"), te.max(top, outs[0].vload([]))
        return tuple(outs[0].vstore([], value) for value in values)

    def schedule(s, T, y, x):
        s[T].tensorize(s[T].split(x, 3)[1], _tensorized(te.max, statements))

    (result,) = run([lambda a, at, start, axis: te.max(a, axis)], schedule)
    assert result[0] == -INF


def test_an_intrinsic_cannot_settle_the_ties_of_reordered_terms():
    argmax = te.comm_reducer(ARG_REDUCERS[0][0], lambda *_: (0, 0))
    intrinsic = _tensorized(lambda a, r: argmax((a, a), r), lambda _, outs: outs[0].vstore([], 0.0))

    def schedule(s, T, y, x):
        outer, inner = s[T].split(x, 3)
        s[T].reorder(outer, y)
        s[T].tensorize(inner, intrinsic)

    with refused("tensorize", "which of two that tie came first"):
        run([lambda a, at, start, axis: argmax((a, a), axis)], schedule)


@pytest.mark.parametrize("target", ARM)
def test_arm_gives_the_bits_of_the_host(target, tmp_path):
    """The self-test draws the input, which only turns the rows so that LLVM cannot fold them."""
    turn, outputs = te.placeholder((1,), "uint8"), []
    argmax = te.comm_reducer(ARG_REDUCERS[0][0], lambda *_: (0, -INF))

    def declare(dtype, formula):
        a, _ = data(dtype)
        a[-1] = np.finfo(dtype).smallest_subnormal * np.arange(-9, HEIGHT * WIDTH - 9)
        A, k = te.constant(a), te.reduce_axis((0, HEIGHT * WIDTH))
        T = _first(te.compute((ROWS,), lambda i: formula(A[(i + turn[0]) % ROWS, k], k)))
        bits = f"int{np.dtype(T.dtype).itemsize * 8}"
        outputs.append(
            te.compute(
                T.shape, lambda i: te.if_then_else(T[i] != T[i], 1, te.reinterpret(bits, T[i]))
            )
        )
        return T

    dtypes = ("float16", "float32", "float64")
    reductions = [declare(dtype, reducer) for dtype in dtypes for reducer in (te.max, te.min)]
    reductions.append(declare("float32", lambda a, k: argmax((k, a), k)))
    s = te.create_schedule([tensor.op for tensor in outputs])
    for T in reductions:
        _lanes(s, T, None, T.op.reduce_axis[0])
    tenfold.export(tenfold.lower(s, [turn, *outputs], target=target), tmp_path, "k", self_test=True)
    run_self_test(target, tmp_path, "k", use_fpu=True)


def test_a_sum_of_bools_is_refused_with_the_cast_that_counts():
    A, k = te.placeholder((10,), name="A"), te.reduce_axis((0, 10), "k")
    for count in (
        lambda: te.sum(A[k] > 0, axis=k),
        lambda: (A[0] > 0) + (A[1] > 0),
        lambda: (A[0] > 0) - (A[0] < 0),
    ):
        with pytest.raises(tenfold.TenfoldError, match=re.escape(".astype('int32')")):
            count()
