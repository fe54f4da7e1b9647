"""A second `tenfold run`, from the compile cache, against a LiteRT script: whole processes.

The suite is empty without TENFOLD_REFERENCE_DATA, and runs only when it is named.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Benchmark, Setting, Side, time_at_most
from benchmarks.model_files import MOBILENET_V2, ModelFile, model_files

_LITERT = """
import sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(model_path=sys.argv[1], num_threads=int(sys.argv[2]))
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load("input.npy"))
interpreter.invoke()
np.save("litert.npy", interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
"""


def _second_run(file: ModelFile, setting: Setting) -> list[Side]:
    folder = tempfile.TemporaryDirectory()  # It lasts as long as the sides do.
    environment = os.environ | {"TENFOLD_CACHE_DIR": folder.name, "TENFOLD_CACHE_MB": ""}
    with np.load(file.golden) as golden:
        np.save(Path(folder.name, "input.npy"), golden["input_0"][0])
        expected = golden["output_0"][0].astype(int)

    def side(name: str, tolerance: int, *words: str) -> Side:
        def run() -> None:
            command = [sys.executable, *words]
            subprocess.run(
                command, cwd=folder.name, env=environment, check=True, capture_output=True
            )

        def check() -> None:
            found = np.load(Path(folder.name, f"{name.lower()}.npy")).astype(int)
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)

        return Side(name, run, check)

    model, threads = str(file.path.absolute()), str(setting.threads)
    options = ("--target", setting.target, "--threads", threads, "-o", "tenfold.npy")
    ours = side("tenfold", 0, "-m", "tenfold", "run", model, "input.npy", *options)
    ours.run()
    if not any(Path(folder.name).glob("*.tenfold")):
        raise RuntimeError("the first run left nothing in the cache")
    # XNNPACK rounds differently, so it is held only to roughly the same answer.
    return [ours, side("LiteRT", 80, "-c", _LITERT, model, threads)]


BENCHMARKS = [
    Benchmark(name, time_at_most(3), partial(_second_run, file), threaded=False, slow=True)
    for name, file in model_files().items()
    if name in (MOBILENET_V2, "mlperf_ad01")
]
