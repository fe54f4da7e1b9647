"""Large constants reach the object code without passing through LLVM's text."""

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.backend.llvm import machine

TABLES = np.random.default_rng(0).integers(0, 1000, (2, 100_003), "int32")


def kernel(target):
    """It also reads fixed places, which LLVM must not take from the stand-ins."""
    first, second, twin = (te.constant(table) for table in (*TABLES, TABLES[0]))
    x = te.placeholder((4,), "int32")
    y = te.compute((4,), lambda i: first[x[i]] + second[0] + second[50] - 2 * twin[x[3 - i]])
    return tenfold.build(te.create_schedule(y.op), [x, y], target)


def test_the_values_are_right_and_the_text_is_short():
    f, x, y = kernel("llvm"), np.int32([0, 7, 8, 100_002]), np.empty(4, "int32")
    f(x, y)
    expected = TABLES[0, x] + TABLES[1, 0] + TABLES[1, 50] - 2 * TABLES[0, x[::-1]]
    np.testing.assert_array_equal(y, expected)
    assert len(f.artifact.llvm_ir) < TABLES[0].size


@pytest.mark.parametrize("target", ["llvm", "cortex-m4"])
def test_the_whole_text_gives_the_same_object(target):
    artifact = kernel(target).artifact
    assert machine.object_code(artifact.source("emitted"), artifact.target) == artifact.object_code
