"""The check of a candidate's results passes every reordering, and catches real faults."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, te
from tenfold.analysis.layers import model_function
from tenfold.tuning import jobs
from tenfold.tuning.samples import Sample, Traits


def sample_for(tensors, examples=None, seed=0):
    schedule = te.create_schedule(tensors[-1].op)
    function = model_function(schedule.to_module(tensors))
    slots = jobs.slots(function, examples or {})
    start = tenfold.build(schedule, tensors)
    return Sample(slots, Traits.of(function, slots), seed, start)


def row_sum(rows, terms, dtype="float32"):
    a, k = te.placeholder((rows, terms), dtype), te.reduce_axis((0, terms))
    return [a, te.compute((rows,), lambda i: te.sum(a[i, k], axis=k))]


def computing(formula):
    def function(*arrays):
        arrays[-1][...] = formula(*arrays[:-1])

    return function


@pytest.mark.parametrize(("rows", "terms"), [(1, 3), (1, 4096), (3000, 2), (300, 1000), (4, 10**5)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sum_may_be_reordered_but_not_lose_a_term(rows, terms, dtype):
    sample = sample_for(row_sum(rows, terms, dtype))
    for reordered in (lambda a: a.sum(1, "float64"), lambda a: a[:, ::-1].cumsum(1)[:, -1]):
        assert sample.difference(computing(reordered)) is None
    lost = 1 + terms // 5000  # In a very long sum, one term drowns in the rounding.
    assert "and should be" in sample.difference(computing(lambda a: a[:, lost:].sum(1)))


def test_a_long_sum_of_positive_terms_may_be_reordered():
    given = np.random.default_rng(0).random((2, 10**6), "float32")
    sample = sample_for(row_sum(2, 10**6), {0: given})
    assert sample.difference(computing(lambda a: a.sum(1, "float64"))) is None


def test_results_that_cancel_may_keep_only_their_rounding_error():
    a, total = row_sum(50, 100)
    k = te.reduce_axis((0, 100))
    nearly_zero = te.compute((50,), lambda i: te.sum(a[i, k] - total[i] / 100, axis=k))
    sample = sample_for([a, nearly_zero])
    assert sample.difference(computing(lambda a: 0)) is None
    assert sample.difference(computing(lambda a: 0.01)) is not None


def test_integers_are_exact_and_every_element_must_be_written():
    sample = sample_for(row_sum(5, 1000, "int64"))
    assert sample.difference(computing(lambda a: a.sum(1))) is None
    off_by_one = computing(lambda a: a.sum(1) + np.array([0, 0, 0, 1, 0]))
    assert sample.difference(off_by_one).startswith("output 0 at [3] is ")
    assert sample.difference(lambda a, out: None) is not None


def test_floats_are_exact_where_no_schedule_can_round_them_differently():
    a = te.placeholder((9,))
    sample = sample_for([a, te.compute((9,), lambda i: a[8 - i])])
    assert sample.difference(computing(lambda a: a[::-1])) is None
    assert sample.difference(computing(lambda a: np.nextafter(a[::-1], 9))) is not None


def test_inputs_are_drawn_to_give_finite_results():
    a = te.placeholder((99,))
    assert (sample_for([a, te.compute((99,), lambda i: te.log(a[i]))]).arguments[0] > 0).all()


def test_nan_and_infinity_must_stay_where_they_are():
    given = np.array([[np.nan, 1], [np.inf, 1], [1, 1]], "float32")
    sample = sample_for(row_sum(3, 2), {0: given})
    assert sample.difference(computing(lambda a: [np.nan, np.inf, 2])) is None
    for wrong in ([0, np.inf, 2], [np.nan, -np.inf, 2], [np.nan, np.inf, np.nan]):
        assert sample.difference(computing(lambda a, wrong=wrong: wrong)) is not None


def test_a_result_of_rank_zero():
    a, k = te.placeholder((9,)), te.reduce_axis((0, 9))
    sample = sample_for([a, te.compute((), lambda: te.sum(a[k], axis=k))])
    assert sample.difference(computing(np.sum)) is None
    assert sample.difference(computing(np.max)).startswith("output 0 at [] is ")


def lookup(rows, offset=0):
    table, at = te.placeholder((rows,), name="table"), te.placeholder((50,), "int32", name="at")
    return [table, at, te.compute((50,), lambda i: table[at[i] - offset])]


@pytest.mark.parametrize(("rows", "offset"), [(20, 0), (3, 0), (1, 0), (5, 1)])
def test_drawn_indices_stay_inside_their_tensor(rows, offset):
    indices = sample_for(lookup(rows, offset)).arguments[1] - offset
    assert 0 <= indices.min() <= indices.max() < rows


def test_indices_that_cannot_be_guessed_are_asked_for():
    with pytest.raises(TenfoldError, match=r"fails on random inputs: .*table.*inputs="):
        sample_for(lookup(5, 1000))
    given = np.arange(50, dtype="int32") % 5 + 1000
    np.testing.assert_array_equal(sample_for(lookup(5, 1000), {1: given}).arguments[1], given)
