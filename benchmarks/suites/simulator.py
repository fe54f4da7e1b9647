"""Compiling and loading lfcW1A1 and classifying 10,000 images on the simulator.

With TENFOLD_REFERENCE_DATA set, the weights are the trained ones and the images are MNIST's test
set. Otherwise both are random, which changes the work very little.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

import tenfold
from benchmarks.harness import Array, Benchmark, Setting, Side, time_at_most
from tenfold.frontend.images import read_images


def _workload(scratch: Path) -> tuple[Path, Array]:
    if reference := os.environ.get("TENFOLD_REFERENCE_DATA"):
        root = Path(reference, "bnn")
        images = read_images(root / "data/mnist/t10k-images-idx3-ubyte.gz", (28, 28))
        return root / "params/mnist/lfcW1A1", images
    rng = np.random.default_rng(0)
    builder = tenfold.bnn.Builder((28, 28))
    for shape in ((1024, 784), (1024, 1024), (1024, 1024), (10, 1024)):
        builder.dense(rng.normal(size=shape), rng.normal(0, 8, shape[0]))
    builder.build().fit("lfcW1A1").save(scratch)
    return scratch, rng.integers(0, 256, (10_000, 28, 28), np.uint8)


def _lfc(setting: Setting) -> list[Side]:
    scratch = tempfile.TemporaryDirectory()
    folder, images = _workload(Path(scratch.name))
    layers = [
        (p.weights.astype(np.float32).T, 2 * p.thresholds[:, 0].astype(np.int16).astype(np.float32))
        for p in tenfold.load(folder).chain.parameters
    ]

    def simulate(keep: object = scratch) -> Array:
        with tenfold.load(folder, overlay="lfcW1A1").compile("sim") as compiled:
            return compiled.classify(images)

    def in_numpy() -> Array:
        bits = np.pad(images.reshape(len(images), -1) >= 128, ((0, 0), (0, 48)))
        for weights, twice_thresholds in layers:
            signs = bits.astype(np.float32)
            signs *= 2
            signs -= 1
            bits = signs @ weights > twice_thresholds - len(weights)
        return (bits[:, :10] * np.arange(10)).max(axis=1)

    def check() -> None:
        np.testing.assert_array_equal(simulate(), in_numpy())

    return [Side("load, compile and simulate", simulate, check), Side("NumPy float32", in_numpy)]


BENCHMARKS = [Benchmark("lfcW1A1", time_at_most(5), _lfc)]
