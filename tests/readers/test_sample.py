"""A fixed sample of the fuzzer's cases."""

import pytest

from tests.readers.runner import READERS, fuzz

CASES = {"folder": 60, "mlir": 120, "tflite": 60, "onnx": 80}


@pytest.mark.parametrize("name", READERS)
def test_damaged_files_are_refused_or_read(name):
    report = fuzz(name, seed=1, numbers=range(CASES.get(name, 300)))
    assert not report.failures
    assert min(report.outcomes["accepted"], report.outcomes["refused"]) > 10
