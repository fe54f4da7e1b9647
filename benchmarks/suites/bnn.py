"""Binarised networks on the CPU, on one thread unless a row says otherwise.

With TENFOLD_REFERENCE_DATA set, the weights are the trained ones, and the images are MNIST's test
set and 300 of CIFAR-10's, repeated. Otherwise both are random. Results are checked against the
simulator.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import tenfold
from benchmarks.bnn_peers import PlainC, onnxruntime_lfc
from benchmarks.harness import (
    NO_GOAL,
    Array,
    Benchmark,
    Setting,
    Side,
    aligned,
    speed_at_least,
    time_at_most,
)
from tenfold.analysis.bnn_chain import Chain, Parameters, numbered_classes
from tenfold.driver.network import CompiledNetwork, Network
from tenfold.frontend.bnn.folder import read_overlay
from tenfold.frontend.images import read_images
from tenfold.target.fpga.layers import Mac

_DATA = {
    "lfc": ("mnist", "t10k-images-idx3-ubyte.gz", (10_000, 28, 28)),
    "cnv": ("cifar10", "test_subset.bin", (1_000, 32, 32, 3)),
}
_SINGLE_IMAGES = 64
"""Single calls take these in turn, so that no side can learn one image's branches."""


@cache
def _workload(overlay: str) -> tuple[Network, Array]:
    dataset, file, shape = _DATA[overlay[:3]]
    if reference := os.environ.get("TENFOLD_REFERENCE_DATA"):
        root = Path(reference, "bnn")
        network = tenfold.load(root / "params" / dataset / overlay)
        assert isinstance(network, Network)
        return network, np.resize(read_images(root / "data" / dataset / file, shape[1:]), shape)
    rng, stock = np.random.default_rng(0), read_overlay(overlay).overlay
    parameters = [
        Parameters(
            rng.choice(
                np.array([-1, 1, 0][: layer.weight_bits + 1], np.int8), (layer.rows, layer.columns)
            ),
            rng.integers(-8, 9, (layer.rows, layer.thresholds))
            + layer.columns // 2 * (layer.mac is Mac.XNOR_POPCOUNT),
        )
        for layer in stock.layers
    ]
    chain = Chain(stock, tuple(parameters), numbered_classes(10), shape[1:])
    return Network.from_chain(chain), rng.integers(0, 256, shape, np.uint8)


@cache
def _words(overlay: str) -> tuple[Array, Array]:
    """The inputs, and the simulator's outputs."""
    network, images = _workload(overlay)
    words = network.pack(images)
    distinct, where = np.unique(words, axis=0, return_inverse=True)
    with network.compile("sim") as simulator:
        return words, simulator(distinct)[where]


@cache
def _compiled(overlay: str, target: str) -> CompiledNetwork:
    return _workload(overlay)[0].compile(target)


def _side(name: str, run: Callable[[], Array], expected: Array) -> Side:
    return Side(name, run, lambda: np.testing.assert_array_equal(run(), expected))


def _on_threads(threads: int, function: Callable[[Array], Array], argument: Array) -> Array:
    before = tenfold.get_num_threads()
    tenfold.set_num_threads(threads)
    try:
        return function(argument)
    finally:
        tenfold.set_num_threads(before)


def _ours(overlay: str, setting: Setting, threads: int = 1, name: str = "tenfold") -> Side:
    words, expected = _words(overlay)
    run = partial(_on_threads, threads, _compiled(overlay, setting.target), words)
    return _side(name, run, expected)


def _batch(overlay: str, setting: Setting) -> list[Side]:
    words, expected = _words(overlay)
    c, outputs = PlainC(_workload(overlay)[0].chain, setting.target), aligned(expected.shape, "u8")

    def run() -> Array:
        c.function(c.layers, words.ctypes.data, outputs.ctypes.data, len(words))
        return outputs

    return [_ours(overlay, setting), _side("C popcount", run, expected)]


def _single(overlay: str, setting: Setting) -> list[Side]:
    words, expected = (array[:_SINGLE_IMAGES, None] for array in _words(overlay))
    c, output = (
        PlainC(_workload(overlay)[0].chain, setting.target),
        aligned(expected.shape[1:], "u8"),
    )
    compiled, images = _compiled(overlay, setting.target), itertools.cycle(list(words))
    addresses, to = itertools.cycle([image.ctypes.data for image in words]), output.ctypes.data
    function, layers = c.function, c.layers

    def check_ours() -> None:
        np.testing.assert_array_equal([compiled(image) for image in words], expected)

    def check_c() -> None:
        for image, right in zip(words, expected, strict=True):
            c.function(layers, image.ctypes.data, to, 1)
            np.testing.assert_array_equal(output, right)

    return [
        Side("tenfold", lambda: compiled(next(images)), check_ours),
        Side("C popcount", lambda: function(layers, next(addresses), to, 1), check_c),
    ]


def _two_threads(overlay: str, setting: Setting) -> list[Side]:
    return [_ours(overlay, setting, 2), _ours(overlay, setting, 1, "one thread")]


def _classify(overlay: str, setting: Setting) -> list[Side]:
    network, images = _workload(overlay)
    run = partial(_on_threads, 1, _compiled(overlay, setting.target).classify, images)
    ours = _side("tenfold", run, network.decode(_words(overlay)[1]))
    return [ours, _ours(overlay, setting, name="packed input")]


def _onnxruntime(overlay: str, setting: Setting) -> list[Side]:
    inputs, expected = (
        np.unpackbits(words.view(np.uint8), 1, bitorder="little") for words in _words(overlay)
    )
    run = partial(onnxruntime_lfc(_workload(overlay)[0].chain), inputs)
    return [_ours(overlay, setting), _side("onnxruntime int8", run, expected)]


def _compiling(overlay: str, setting: Setting) -> list[Side]:
    from benchmarks.suites import all_benchmarks

    network, (words, expected) = _workload(overlay)[0], _words(overlay)
    built: dict[str, CompiledNetwork] = {}
    ours = Side(
        "tenfold",
        lambda: built.update(last=network.compile(setting.target)),
        lambda: np.testing.assert_array_equal(built["last"](words), expected),
    )
    return [ours, all_benchmarks()["overhead/build-gemm"].prepare(setting)[1]]


BENCHMARKS = [
    Benchmark(f"{overlay}-{name}", goal, partial(prepare, overlay), threaded=False)
    for overlay, name, goal, prepare in [
        ("lfcW1A1", "batch", speed_at_least(5), _batch),
        ("lfcW1A1", "one", speed_at_least(2.5), _single),
        ("cnvW1A1", "batch", speed_at_least(3), _batch),
        ("cnvW1A1", "one", speed_at_least(1.5), _single),
        ("lfcW1A2", "batch", speed_at_least(3), _batch),
        ("cnvW2A2", "batch", speed_at_least(3), _batch),
        ("lfcW1A1", "two-threads", speed_at_least(1.8), _two_threads),
        ("cnvW1A1", "two-threads", speed_at_least(1.8), _two_threads),
        ("lfcW1A1", "classify", time_at_most(1.2), _classify),
        ("cnvW1A1", "classify", time_at_most(1.2), _classify),
        ("lfcW1A1", "onnxruntime", NO_GOAL, _onnxruntime),
        ("cnvW2A2", "compile", time_at_most(40), _compiling),  # The slowest overlay to compile.
    ]
]
