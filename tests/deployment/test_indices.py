"""Index arithmetic and its checks in exported code, above all where an index has 32 bits."""

import random

import numpy as np
import pytest

import tenfold
from tenfold import te
from tests.deployment.machines import call, link, run_self_test
from tests.schedules.test_index_arithmetic import composition, random_composition


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("mode", ["inlined", "vector"])
def test_products_past_32_bits(mode, symbolic, tmp_path):
    run_on_arm(["scale", "parabola"], "int32", mode, 100_000, symbolic, tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_composed_maps(seed, tmp_path):
    names, dtype, mode, size, symbolic = random_composition(random.Random(seed))
    stores = mode in ("stored", "attached", "automatic")  # An arena needs constant sizes.
    run_on_arm(names, dtype, mode, size, symbolic and not stores, tmp_path)


def run_on_arm(names, dtype, mode, size, symbolic, folder):
    s, arguments, inputs, expected = composition(names, dtype, mode, size, symbolic)
    # The self-test compares with the host, so the host is compared first.
    tenfold.build(s, arguments)(*inputs, result := np.zeros_like(expected))
    np.testing.assert_array_equal(result, expected)
    lowered = tenfold.lower(s, arguments, target="cortex-a9")
    tenfold.export(lowered, folder, "k", self_test=[*inputs, result])
    run_self_test("cortex-a9", folder, "k")


MAIN = """
#include <stdio.h>
#include "k.h"
int main(void) {
    static int32_t table[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, out[8];
    int64_t ids[8] = {0}, tries[] = {9, 10, -1, 4294967297LL};
    for (int n = 0; n < 4; n++) {
        ids[5] = tries[n];
        printf("%d ", k_run(table, ids, out, 0) != 0);
    }
    return 0;
}
"""


@pytest.mark.parametrize("target", ["llvm", "cortex-a9"])
@pytest.mark.parametrize("vectorize", [False, True])
def test_a_stray_index_is_a_status_in_c(target, vectorize, tmp_path):
    table, ids = te.placeholder((10,), "int32", "table"), te.placeholder((8,), "int64", "ids")
    out = te.compute((8,), lambda i: table[ids[i]], "out")
    s = te.create_schedule(out.op)
    if vectorize:
        s[out].vectorize(out.op.axis[0])
    tenfold.export(tenfold.lower(s, [table, ids, out], target=target), tmp_path, "k")
    (tmp_path / "main.c").write_text(MAIN)
    assert call(*link(target, tmp_path, tmp_path / "main.c", tmp_path / "k.o")) == "0 1 1 1 "
