"""A sample of ONNX's own node tests, and the runner's verdicts. `make onnx-nodes` runs them all."""

import os
import pickle

import pytest

from tests.onnx.nodes import __main__ as runner
from tests.onnx.nodes.cases import generate, with_constants
from tests.onnx.nodes.judge import CRASH, PASS, REFUSED, WRONG, judge

SAMPLE = {
    "gathernd": "test_gathernd_example_int32_batch_dim1",
    "pad": "test_constant_pad_axes",
    "reshape": "test_reshape_allowzero_reordered",
    "center_crop_pad": "test_center_crop_pad_crop_and_pad_expanded",
    "negativeloglikelihoodloss": "test_nllloss_NCd1d2_with_weight_reduction_mean",
    "averagepool": "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "nonzero": "test_nonzero_example",
}


@pytest.fixture(scope="module")
def cases():
    return {case.name: case for case in generate(*SAMPLE)}


def test_a_sample(cases, tmp_path):
    verdicts = [judge(cases[name], tmp_path) for name in SAMPLE.values()]
    assert [verdict for verdict, _ in verdicts] == [*[PASS] * 6, REFUSED], verdicts


def test_only_sizes_and_axes_become_constants(cases):
    model, feeds = with_constants(cases["test_constant_pad_axes"])
    assert [each.name for each in model.graph.input] == ["x", "value"]
    assert len(feeds) == 2


def test_a_wrong_result_is_noticed(cases, tmp_path):
    case = cases[SAMPLE["gathernd"]]
    assert judge(case._replace(outputs=[case.outputs[0] + 1]), tmp_path)[0] == WRONG


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_worker_that_dies_is_replaced(monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "judge", lambda dies, _: os._exit(3) if dies else (PASS, ""))
    cases = {"first": pickle.dumps(True), "second": pickle.dumps(False)}
    assert list(runner.verdicts(cases, list(cases), 1, tmp_path)) == [
        ("first", CRASH, "the process ended with status 3"),
        ("second", PASS, ""),
    ]
