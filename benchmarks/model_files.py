"""The public .tflite and ONNX models that the benchmarks use, from TENFOLD_REFERENCE_DATA.

`python -m benchmarks.model_files [NAME ...]` prints each one's arena beside its goal. It times
nothing.
"""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tenfold
from benchmarks.harness import Side

MLPERF_TINY = ("mlperf_ad01", "mlperf_kws", "mlperf_resnet8", "mlperf_vww")
MOBILENET_V2 = "mobilenet_v2_i8"
TFLITE = (*MLPERF_TINY, "person_detect", "mobilenet_v1_025_u8", MOBILENET_V2)
ONNX = ("mnist_qdq", "mnist_qoperator", "resnet8_qdq", "resnet8_qoperator")
SCRATCH_GOAL = 128 << 10


@dataclass(frozen=True)
class ModelFile:
    name: str
    path: Path
    golden: Path
    peak_activation_bytes: int | None
    """Of a .tflite file: the most that is alive at one operator, with nothing in place."""

    def compile(self, target: str) -> Any:
        return tenfold.load(self.path).compile(target)

    def side(self, name: str, compiled: Any) -> Side:
        """It runs the first golden sample, and is checked on them all, bit for bit."""
        with np.load(self.golden) as golden:
            inputs, outputs = golden["input_0"], golden["output_0"]
        first = inputs[0]

        def check() -> None:
            np.testing.assert_array_equal(np.stack(list(map(compiled, inputs))), outputs)

        return Side(name, lambda: compiled(first), check)


def model_files() -> dict[str, ModelFile]:
    """None without the reference data."""
    if not (reference := os.environ.get("TENFOLD_REFERENCE_DATA")):
        return {}
    root = Path(reference, "models")
    entries = json.loads((root / "index.json").read_text(encoding="utf-8"))["models"]
    return {
        e["name"]: ModelFile(e["name"], root / e["file"], root / e["golden"], peak)
        for e in entries
        if e["name"] in (*TFLITE, *ONNX)
        for peak in [e.get("peak_activation_bytes")]
    }


def main(names: list[str]) -> int:
    files = model_files()
    if not files or not set(names) <= files.keys():
        print(
            f"set TENFOLD_REFERENCE_DATA, and name only {', '.join((*TFLITE, *ONNX))}",
            file=sys.stderr,
        )
        return 2
    row = "{:<22} {:>11} {:>11} {:>9}  {}"
    print(row.format("model", "arena", "goal", "scratch", "").rstrip())
    for file in map(files.__getitem__, names or (*TFLITE, *ONNX)):
        compiled = file.compile("llvm")
        arena, scratch, peak = (
            compiled.arena_bytes,
            compiled.scratch_bytes,
            file.peak_activation_bytes,
        )
        goal = None if peak is None else int(1.25 * peak) + 256
        met = arena <= (goal or arena) and scratch <= SCRATCH_GOAL
        sizes = ("-" if n is None else f"{n:,}" for n in (arena, goal, scratch))
        print(row.format(file.name, *sizes, "met" if met else "MISSED"))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
