"""Open sizes compute like the integers that they stand for, or refuse."""

import itertools
import operator
import pickle
import random

import numpy as np
import pytest

from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.nn.movement import slice_of
from tenfold.symbolic.sizes import (
    OpenSizeError,
    Size,
    greater,
    largest,
    lesser,
    open_axis,
    parse_extent,
    smallest,
)

AXES = open_axis("n", range(1, 10)), open_axis("side", range(35, 132, 32))
N, SIDE = (axis.size for axis in AXES)
CALLS = [{"n": n, "side": side} for n, side in itertools.product(*(axis.sizes for axis in AXES))]


def values(extent):
    return [extent.at(call) if isinstance(extent, Size) else extent for call in CALLS]


def random_extents(count):
    """Each with its value at every call, worked out on plain integers."""
    chance = random.Random(3)
    made = [(N, [call["n"] for call in CALLS]), (SIDE, [call["side"] for call in CALLS])]
    steps = operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod
    for _ in range(count):
        step, number = chance.choice([*steps, lesser, greater]), chance.randint(1, 40)
        (a, left), (b, right) = chance.choice(made[:40]), chance.choice(made[:10])
        if chance.random() < 0.6 or min(right) < 1:
            b, right = number, [number] * len(CALLS)
        made.append((step(a, b), list(map(step, left, right))))
    return made


def test_arithmetic_limits_and_text_agree_with_integers():
    for extent, wanted in random_extents(300):
        assert values(extent) == wanted, extent
        assert smallest(extent) <= min(wanted) <= max(wanted) <= largest(extent), extent
        assert values(parse_extent(str(extent), AXES)) == wanted, extent
        assert pickle.loads(pickle.dumps(extent)) == extent
        if isinstance(extent, Size):
            assert set(wanted) <= set(extent.values), extent


def test_an_ordering_is_answered_just_when_all_calls_agree():
    for (a, left), (b, right) in itertools.pairwise(random_extents(150)):
        if len(truths := set(map(operator.lt, left, right))) == 1:
            assert {a < b} == truths, (a, b)
        else:
            with pytest.raises(OpenSizeError, match="only some sizes"):
                _ = a < b


def test_equal_sizes_have_one_form():
    assert N * SIDE * 24 // (SIDE * 3) == 8 * N
    assert ((N + 1) // 2 + 1) // 2 == (N + 3) // 4
    assert (SIDE - 3) // 32 * 32 + 3 == SIDE
    length = open_axis("length", range(1, 300)).size
    for taps in (1, 2, 3, 7):
        once = Window(length, taps, 2).same().positions
        assert (once, Window(once, taps, 2).same().positions) == (-(-length // 2), -(-length // 4))
    assert (str(SIDE), N - N, N == 1) == ("side", 0, False)


@pytest.mark.parametrize("use", [int, float, range, lambda n: [0] * n, lambda n: 1 / n, np.zeros])
def test_code_that_needs_the_number_is_refused(use):
    with pytest.raises(OpenSizeError, match="give the open axis 'n' a fixed size"):
        use(N)


def test_slices_are_those_of_python():
    ends = [None, 0, 1, 4, -1, -3, 2**63 - 1, -(2**63), N, N - 1, -N, N // 2]
    for start, stop, step in itertools.product(ends, ends, (1, 3, -1, -2)):
        found = zip(*map(values, slice_of(N, slice(start, stop, step))), strict=True)
        for (first, count), n, a, b in zip(found, *map(values, (N, start, stop)), strict=True):
            assert range(first, first + count * step, step) == range(n)[a:b:step]


@pytest.mark.parametrize("text", ["m", "n ** 2", "__import__('os')", "n +", "(" * 3000, "1.5"])
def test_text_that_is_no_size_is_refused(text):
    with pytest.raises(TenfoldValueError, match="must be made of integers"):
        parse_extent(text, AXES)
