"""Random nests compute the same after the loop passes. TENFOLD_LOOP_NESTS sets how many."""

import os

import numpy as np
import pytest

from tests.loops.nests import SOURCE_SIZE, Nest
from tests.loops.support import CHECKED, TARGETS, build, transform
from tests.support.environment import MLIR_OPT, require_tool
from tests.support.mlir import mlir_opt

# Each pass must also be right without the ones before it.
PIPELINES = [CHECKED] * 4 + [("loops-unroll", "loops-vectorize", "loops-partition", CHECKED[-1])]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENFOLD_LOOP_NESTS", 60))))
def test_random_nest(seed):
    nest = Nest(seed)
    source = np.random.default_rng(seed).integers(0, SOURCE_SIZE, SOURCE_SIZE, np.int32)
    expected, actual = np.ones((2, *nest.shape), np.int32)
    nest.evaluate(source, expected)
    build(nest.ir, PIPELINES[seed % len(PIPELINES)], TARGETS[seed % len(TARGETS)])(source, actual)
    np.testing.assert_array_equal(actual & 0xFFFF, expected, err_msg=nest.ir)


def test_real_mlir_accepts_the_output():
    require_tool(MLIR_OPT)
    modules = (str(transform(Nest(seed).ir, CHECKED, "x86-64-v3")) for seed in range(12))
    done = mlir_opt("\n// -----\n".join(modules))
    assert (done.returncode, done.stderr) == (0, "")
