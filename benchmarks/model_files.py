"""The public .tflite and ONNX models that the benchmarks use, from TENFOLD_REFERENCE_DATA."""

from __future__ import annotations

import json
import os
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


@dataclass(frozen=True)
class ModelFile:
    name: str
    path: Path
    golden: Path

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
        e["name"]: ModelFile(e["name"], root / e["file"], root / e["golden"])
        for e in entries
        if e["name"] in (*TFLITE, *ONNX)
    }
