"""Reductions whose extent a scan's state decides, so that it is measured anew in each step."""

import itertools

import pytest

import tenfold
from tenfold import te
from tests.schedules.support import check, integers

A = te.placeholder((5, 7), "int32", "A")
STATE = te.placeholder((5, 7), "int32", "state")
INIT = te.compute((1, 7), lambda t, j: A[0, j] % 8, "init")
COUNT = te.compute((5, 7), lambda t, j: STATE[t - 1, 6 - j], "count")
TERM = te.compute((5, 7), lambda t, j: A[t, j] + STATE[t - 1, j], "term")


def total(t, j):
    k = te.reduce_axis((0, COUNT[t, j]), "k")  # Unclamped, so a row not yet written would show.
    return te.sum(TERM[t, k], axis=k)


SUM = te.compute((5, 7), total, "sum")
UPDATE = te.compute((5, 7), lambda t, j: (SUM[t, j] + j) % 8, "update")
SCAN = te.scan(INIT, UPDATE, STATE)
(t, j), (k,) = SUM.op.axis, SUM.op.reduce_axis


def reordered(s):
    s[SUM].reorder(k, j)
    s[SUM].vectorize(j)
    s[COUNT].compute_inline()


def fused(s):
    s[SUM].fuse(j, k)


def attached(s):
    s[SUM].split(k, nparts=3)
    s[SUM].compute_at(s[UPDATE], UPDATE.op.axis[1])
    s[COUNT].compute_at(s[SUM], j)
    s[TERM].compute_at(s[SUM], j)
    s[UPDATE].parallel(UPDATE.op.axis[1])


def cached(s):
    s[SUM].split(j, factor=3)
    cache = s.cache_write(SUM, "local")
    s[cache].reorder(*s[cache].op.reduce_axis, *s[cache].op.axis)


def factored_outer(s):
    partial = s.rfactor(SUM, s[SUM].split(k, factor=2)[0])
    s[partial].compute_at(s[SUM], s[SUM].op.reduce_axis[0])
    s[TERM].compute_at(s[partial], s[partial].op.axis[0])
    s[SUM].compute_at(s[UPDATE], UPDATE.op.axis[1])


def factored_inner(s):
    partial = s.rfactor(SUM, s[SUM].split(k, nparts=2)[1], -1)
    s[partial].split(s[partial].op.axis[2], factor=2)
    s.cache_write(partial, "local")


def straddling(s):
    s[SUM].split(s[SUM].fuse(t, j), factor=4)
    s.cache_write(SUM, "local")


@pytest.mark.parametrize(
    "steps", [reordered, fused, attached, cached, factored_outer, factored_inner, straddling]
)
def test_rearranging_it_keeps_the_values(steps):
    s = te.create_schedule(SCAN.op)
    steps(s)
    a = integers(5, 7)
    expected = a % 8
    for row, column in itertools.product(range(1, 5), range(7)):
        before = expected[row - 1]
        expected[row, column] = ((a[row] + before)[: before[6 - column]].sum() + column) % 8
    check(s, [A, SCAN], [a], expected, check_bounds=True)


def test_a_cache_whose_elements_depend_on_the_extent_is_refused():
    s = te.create_schedule(SCAN.op)
    partial = s.rfactor(SUM, k, -1)
    s[partial].fuse(*s[partial].op.axis[1:])
    s.cache_write(partial, "local")
    with pytest.raises(tenfold.TenfoldError, match="Call cache_write before fuse"):
        tenfold.lower(s, [A, SCAN])


@pytest.mark.parametrize("cached", ["step", "update"])
def test_a_cache_that_straddles_two_steps_follows_no_index_in_an_unwritten_row(cached):
    step = te.compute((5, 7), lambda t, j: A[t, STATE[t - 1, j]], "step")
    update = te.compute((5, 7), lambda t, j: step[t, j] % 7, "update")
    walk = te.scan(te.compute((1, 7), lambda t, j: j), update, STATE)
    s = te.create_schedule(walk.op)
    tensor = {"step": step, "update": update}[cached]
    s[tensor].split(s[tensor].fuse(*tensor.op.axis), factor=4)
    s.cache_write(tensor, "local")
    s[walk].split(walk.op.scan_axis, factor=3)
    a, expected = integers(5, 7), integers(5, 7)
    expected[0] = range(7)
    for row in range(1, 5):
        expected[row] = a[row, expected[row - 1]] % 7
    check(s, [A, walk], [a], expected, check_bounds=True)
