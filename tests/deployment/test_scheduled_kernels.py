"""Scheduled kernels on emulated Arm processors: integers give the host's bits, and floats agree
within rounding. No size is a multiple of its tile, so every kernel has tails."""

import pytest

import tenfold
from tenfold import te
from tests.deployment.machines import ARM, run_self_test


def product(dtype, sum_type):
    """Tiled, with the accumulators in a local buffer."""
    A, B = te.placeholder((10, 19), dtype, name="A"), te.placeholder((19, 21), dtype, name="B")
    k = te.reduce_axis((0, 19), name="k")
    C = te.compute(
        (10, 21), lambda i, j: te.sum(A[i, k].astype(sum_type) * B[k, j].astype(sum_type), axis=k)
    )

    def schedule(s):
        local = s.cache_write(C, "local")
        rows, columns, _, lanes = s[C].tile(*C.op.axis, 4, 8)
        s[C].parallel(rows)
        s[C].vectorize(lanes)
        s[local].compute_at(s[C], columns)
        i, j = s[local].op.axis
        s[local].reorder(*s[local].op.reduce_axis, i, j)
        s[local].unroll(i)
        s[local].vectorize(j)

    return [A, B], [C], schedule


def blur():
    """A padded stencil, whose first pass is computed a row at a time."""
    X = te.placeholder((7, 29), "uint8", name="X")

    def at(y, x):
        return te.if_then_else(te.all(x >= 0, x < 29), X[y, x], 0).astype("uint16")

    across = te.compute((7, 29), lambda y, x: at(y, x - 1) + at(y, x) + at(y, x + 1))
    Y = te.compute((6, 29), lambda y, x: ((across[y, x] + across[y + 1, x]) // 6).astype("uint8"))

    def schedule(s):
        s[across].compute_at(s[Y], Y.op.axis[0])
        for stage in (across, Y):
            s[stage].vectorize(s[stage].split(stage.op.axis[1], factor=16)[1])

    return [X], [Y], schedule


def row_sum(dtype, term):
    """With a partial sum in each lane."""
    X, k = te.placeholder((3, 77), dtype, name="X"), te.reduce_axis((0, 77), name="k")
    Y = te.compute((3,), lambda i: te.sum(term(X[i, k]), axis=k))

    def schedule(s):
        partial = s.rfactor(Y, s[Y].split(k, factor=4)[1], factor_axis=1)
        i, lanes = s[partial].op.axis
        s[partial].reorder(i, *s[partial].op.reduce_axis, lanes)
        s[partial].vectorize(lanes)

    return [X], [Y], schedule


def elementwise(dtype, formula):
    """The second operand is read through a transpose."""
    A, B = te.placeholder((3, 11), dtype, name="A"), te.placeholder((11, 3), dtype, name="B")
    C = te.compute((3, 11), lambda i, j: formula(A[i, j], B[j, i]))
    return [A, B], [C], lambda s: s[C].vectorize(s[C].split(C.op.axis[1], factor=8)[1])


def integer_kernels():
    """Arm's own division, shifts and conversions differ from x86's at their edges."""
    return [
        product("int8", "int32"),
        product("int32", "int64"),
        blur(),
        row_sum("uint64", te.popcount),
        row_sum("int16", lambda x: x.astype("int32") * x),
        elementwise("int32", lambda a, b: a // (b % 5 - 2) + te.truncmod(a, b % 3 - 1)),
        elementwise("int64", lambda a, b: (a << b) ^ (a >> b) ^ (a // (b >> 40))),
        elementwise("int8", lambda a, b: te.if_then_else(a < b, a >> b, a * b)),
        elementwise("int32", lambda a, b: (a.astype("float32") * 3).astype("int32") ^ b),
    ]


def float_kernels():
    return [
        product("float32", "float32"),
        row_sum("float32", te.exp),
        row_sum("float64", lambda x: x * x),
        elementwise("float32", lambda a, b: te.tanh(a * 4) / te.sqrt(b * b + 1) + te.log(b + 2)),
    ]


@pytest.mark.parametrize("kernels", [integer_kernels, float_kernels])
@pytest.mark.parametrize("target", ARM)
def test_a_set_of_kernels(target, kernels, tmp_path):
    inputs, outputs, schedules = zip(*kernels(), strict=True)
    inputs, outputs = ([tensor for group in each for tensor in group] for each in (inputs, outputs))
    s = te.create_schedule([tensor.op for tensor in outputs])
    for schedule in schedules:
        schedule(s)
    lowered = tenfold.lower(s, [*inputs, *outputs], target=target)
    tenfold.export(lowered, tmp_path, "k", self_test=True)
    run_self_test(target, tmp_path, "k", use_fpu=True)
