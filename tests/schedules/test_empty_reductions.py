"""An element gets its starting value even if a loop that is partly a reduction never runs."""

import numpy as np
import pytest

from tenfold import te
from tests.schedules.support import check, integers


def _whole(s, sums, starts, out):
    return s[sums].op.axis[0]


def _shifted(s, sums, starts, out):
    return s[sums].transform_layout(lambda x: [x + 2])[0]


def _spread(s, sums, starts, out):
    return s[sums].transform_layout(lambda x: [x * 2 + 1])[0]


def _ragged(s, sums, starts, out):
    outer, inner = s[sums].split(sums.op.axis[0], factor=4)
    s[starts].compute_at(s[sums], outer)
    return inner


def _shifted_and_ragged(s, sums, starts, out):
    outer, inner = s[sums].split(_shifted(s, sums, starts, out), factor=4)
    s[starts].compute_at(s[sums], outer)
    return inner


def _attached(s, sums, starts, out):
    s[sums].compute_at(s[out], out.op.axis[0])
    return sums.op.axis[0]


def _rolling(s, sums, starts, out):
    s[sums].rolling_buffer()
    return _attached(s, sums, starts, out)


@pytest.mark.parametrize(
    "spatial", [_whole, _shifted, _spread, _ragged, _shifted_and_ragged, _attached, _rolling]
)
@pytest.mark.parametrize("reduction_first", [False, True])
@pytest.mark.parametrize("stop", [lambda i, n: 0, lambda i, n: -i, lambda i, n: n])
def test_a_spatial_loop_fused_with_an_empty_one(spatial, reduction_first, stop):
    A, n = te.placeholder((10,), "int32", "A"), te.var("n")
    starts = te.compute((10,), lambda i: A[i] + 1, "starts")

    def total(i):
        k = te.reduce_axis((0, stop(i, n)), "k")
        return te.sum(A[k % 10], axis=k, init=starts[i])

    sums = te.compute((10,), total, "sums")
    out = te.compute((10,), lambda i: te.if_then_else(i > 0, sums[i - 1], 0) + sums[i], "out")
    s = te.create_schedule(out.op)
    loops = [spatial(s, sums, starts, out), sums.op.reduce_axis[0]][:: -1 if reduction_first else 1]
    s[sums].reorder(*loops)
    s[sums].fuse(*loops)
    a = integers(10)
    check(s, [A, n, out], [a, 0], a + 1 + np.pad(a[:-1] + 1, (1, 0)), check_bounds=True)
