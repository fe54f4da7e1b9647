"""A fixed sample of the fuzzer's cases."""

from tests.readers.runner import MEMORY_BYTES, READERS
from tests.support.capped import run_capped

_SAMPLE = """
    from tests.readers.runner import READERS, fuzz

    counts = {"folder": 50, "mlir": 100, "tflite": 60, "onnx": 60}
    for name in READERS:
        outcomes = fuzz(name, seed=1, numbers=range(counts.get(name, 150))).outcomes
        assert not outcomes["failed"]
        assert min(outcomes["accepted"], outcomes["refused"]) > 10, (name, outcomes)
        print(name)
"""


def test_damaged_files_are_read_or_refused():
    assert run_capped(_SAMPLE, megabytes=MEMORY_BYTES >> 20).split() == list(READERS)
