"""Random nests compute the same after the loop passes. TENFOLD_LOOP_NESTS sets how many."""

import os

import numpy as np
import pytest

from tests.loops.nests import SOURCE_SIZE, Nest
from tests.loops.support import TARGETS, build


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENFOLD_LOOP_NESTS", 24))))
def test_random_nest(seed):
    nest = Nest(seed)
    source = np.random.default_rng(seed).integers(0, SOURCE_SIZE, SOURCE_SIZE, np.int32)
    expected, actual = np.ones((2, *nest.shape), np.int32)
    nest.evaluate(source, expected)
    build(nest.ir, target=TARGETS[seed % len(TARGETS)])(source, actual)
    np.testing.assert_array_equal(actual & 0xFFFF, expected, err_msg=nest.ir)
