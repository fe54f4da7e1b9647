"""The reference data of TVM 0.19, on every element that TVM defines."""

import json
from functools import cache

import numpy as np
import pytest

from tenfold import qnn, te
from tests.qnn.support import Batch, each, low_bits, multiply

GROUPS = 24


@cache
def golden(folder):
    cases = json.loads((folder / "index.json").read_text())["cases"]
    files = {name: dict(np.load(folder / name)) for name in {case["file"] for case in cases}}
    return [(case, files[case["file"]]) for case in cases]


def define(batch, case, arrays):
    def load(keys, wrap):
        return [wrap(arrays[key]) for key in keys] if isinstance(keys, list) else wrap(arrays[keys])

    given = {name: load(keys, batch.input) for name, keys in case["inputs"].items()}
    given |= {name: load(keys, np.asarray) for name, keys in case["constants"].items()}
    given |= case.get("config", {}) | case["attrs"]
    op = case["op"].split(".")[-1]
    if op.startswith("q_multiply_shift"):

        def element(*i):
            at = {k: v[i] if isinstance(v, te.Tensor) else v for k, v in given.items()}
            return getattr(qnn, op)(**at)

        return te.compute(given["x"].shape, element)
    if op == "fixed_point_multiply_per_axis":
        left = given["lshift"] if given["is_lshift_required"] else None
        return getattr(qnn, op)(given["x"], given["y"], left, given["rshift"], given["axes"])
    if op in ("dense", "conv2d"):
        for name in ("units", "kernel_size", "channels", "input_scale", "kernel_scale"):
            given.pop(name, None)
    return getattr(qnn, op)(**given)


def expected(case, arrays):
    attrs = case["attrs"]
    if attrs.get("y") == 2**30 and attrs["q"] != 31:  # TVM ignores q here, and tenfold does not.
        x = arrays[case["inputs"]["x"]]
        return low_bits(each(multiply, x, 2**30, attrs["s"] + 31 - attrs["q"]))
    return arrays[case["output"]]


@pytest.mark.parametrize("group", range(GROUPS))
def test_cases(reference_data, group):
    batch = Batch()
    for case, arrays in golden(reference_data / "qnn/golden")[group::GROUPS]:
        if case["op"] == "float_to_fixed":
            pairs = [qnn.to_fixed_point(value) for value in arrays[case["inputs"]["value"]]]
            np.testing.assert_array_equal(pairs, arrays[case["output"]])
            continue
        result = define(batch, case, arrays)
        assert result.dtype == arrays[case["output"]].dtype, case["name"]
        batch.expect(result, expected(case, arrays), case["name"], arrays.get(case["defined"]))
    batch.check()
