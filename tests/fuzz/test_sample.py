"""A seeded sample of what `make fuzz` runs at length, and proof that the checks can fail."""

import os
import re
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pytest
from hypothesis import given, seed, settings

import tenfold
from tenfold import te
from tests.fuzz import reference
from tests.fuzz.__main__ import main
from tests.fuzz.cases import cases, check, random_case, shrink
from tests.fuzz.rules import Step
from tests.fuzz.worker import Worker
from tests.te.support import assert_same, elementwise


@pytest.fixture(scope="module")
def worker():
    process = Worker()
    yield process
    process.close()


@pytest.mark.parametrize("sample", range(4))
def test_random_cases(worker, sample):
    @seed(sample)
    @settings(max_examples=40)
    @given(cases)
    def run(case):
        if failure := (outcome := worker.check(case)).failure:
            smaller = shrink(case, lambda each: worker.check(each).failure == failure)
            pytest.fail(f"{failure}\n{smaller}\n{outcome.details}")

    run()


def test_the_command_counts_accepted_cases(capsys):
    assert main(["--cases", "3", "--seed", "5"]) == 0
    assert "3 accepted and right" in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [r"\.tensorize\(", r"te\.scan\(\[\w+, ", r"stepped\('exp'", r"first_argmax\(", r"wrapped\("],
)
def test_each_kind_of_case_is_drawn_and_passes(worker, text):
    drawn = (random_case(Random(number)) for number in range(3000))
    outcomes = (worker.check(case) for case in drawn if re.search(text, str(case)))
    outcome = next(outcome for outcome in outcomes if not outcome.refusal)
    assert outcome.failure is None, outcome.details


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_stepped_functions_are_exact_for_every_argument(dtype):
    """With room to spare, so that neither the target nor the C library can change a step."""
    largest, specials = reference.LARGEST_ARGUMENT, [-0.0, np.nan, np.inf, -np.inf]
    x, model = np.array([*range(-largest, largest + 1), *specials], dtype), reference.Reference({})
    model.unrounded = lambda y: y
    formulas = [partial(reference.stepped, te, name, dtype=dtype) for name in reference.FUNCTIONS]
    for name, result in zip(reference.FUNCTIONS, elementwise(formulas, x), strict=True):
        with np.errstate(all="ignore"):
            exact = reference.stepped(model, name, x, dtype, "unrounded")
        assert_same(result, np.floor(exact), name)
        assert np.nanmin(abs(exact - np.rint(exact))) > 1e-4, name


@pytest.fixture
def plain():
    """An unscheduled case of constant sizes."""
    drawn = (random_case(Random(number)) for number in range(100))
    case = next(c for c in drawn if not c.program.sizes and c.program.outputs[-1].shape)
    return replace(case, steps=(), automatic=False)


def _flip_first_bit(array):
    array.reshape(-1).view("u1")[0] ^= 1


def _write_past_the_end(array):
    flat = array.reshape(-1).view("u1")
    np.lib.stride_tricks.as_strided(flat, (flat.size + 1,))[-1] = 0


@pytest.mark.parametrize(
    ("fault", "message"), [(_flip_first_bit, "wrong value"), (_write_past_the_end, "stray write")]
)
def test_a_faulty_function_is_noticed(plain, monkeypatch, fault, message):
    build = tenfold.build

    def faulty(*arguments, **options):
        function = build(*arguments, **options)
        return lambda *arrays: (function(*arrays), fault(arrays[-1]))

    monkeypatch.setattr(tenfold, "build", faulty)
    with pytest.raises(AssertionError, match=message):
        check(plain)


def test_a_refusal_needs_the_right_rule(plain, monkeypatch):
    def refuse(*arguments, **options):
        raise tenfold.ScheduleError("too hard", "attach-consumer")

    inline = Step(1, "place", plain.program.outputs[-1].name, ("compute_inline",))
    illegal = replace(plain, steps=(inline,))
    assert check(illegal).startswith("inline-")
    monkeypatch.setattr(tenfold, "build", refuse)
    for case in (plain, illegal):
        with pytest.raises(tenfold.ScheduleError, match="too hard"):
            check(case)


class _Fatal:
    """Ends the process that receives it."""

    def __reduce__(self):
        return os._exit, (3,)


def test_a_crash_costs_one_case(worker, plain):
    assert worker.check(_Fatal()).failure == "crash with exit code 3"
    assert worker.check(plain).failure is None


def test_a_child_cannot_take_more_memory_than_its_cap(worker, plain):
    greedy = replace(plain.program, lines=["bytearray(3 << 30)"])
    assert worker.check(replace(plain, program=greedy)).failure.startswith("MemoryError")
