"""SVDF and CIRCULAR_BUFFER, over enough calls to fill their memories."""

import numpy as np
import pytest

import tenfold
from tests.tflite.profiles import assert_matches
from tests.tflite.support import (
    NONE,
    RELU,
    Net,
    assert_equal,
    compiled,
    litert_runner,
    random_array,
)

BATCH, DEPTH, FILTERS = 3, 21, 18


def state(net, memory, *type_):
    return net.tensor([BATCH, FILTERS * memory], *type_, variable=True)


@pytest.mark.parametrize(
    ("match", "held"), [("litert", "int16"), ("tflm", "int16"), ("tflm", "int8")]
)
def test_integer_svdf(tmp_path, match, held):
    net = Net()
    x = net.input([BATCH, DEPTH], "int8", 0.05, -7)
    step, zero_point = (0.27, -20) if held == "int8" else (0.0011, 0)
    for rank, memory in ((1, 5), (3, 1), (2, 4)):
        times = net.rng.integers(-100, 100, (FILTERS, memory)).astype(held)
        bias = net.rng.integers(-999, 999, FILTERS // rank, np.int32)
        inputs = [
            x,
            net.random([FILTERS, DEPTH], "int8", 0.009),
            net.constant(times, 0.004),
            net.constant(bias, step * 0.004),
            state(net, memory, held, step, zero_point),
        ]
        net.result("SVDF", inputs, "int8", 0.17, -9, rank=rank, fusedActivationFunction=RELU)
    assert_matches(net, tmp_path, match, [net.random_inputs() for _ in range(7)])


@pytest.mark.parametrize("weights", [("float32",), ("int8", 0.01)])
def test_svdf_of_floats(tmp_path, weights):
    net = Net()
    x = net.input([BATCH, DEPTH], "float32")
    for rank, activation in ((1, NONE), (3, RELU)):
        inputs = [
            x,
            net.constant(
                random_array(net.rng, [FILTERS, DEPTH], weights[0]).clip(-127), *weights[1:]
            ),
            net.random([FILTERS, 4], *weights),
            net.random([FILTERS // rank], "float32") if rank > 1 else -1,
            state(net, 4, "float32"),
        ]
        options = {"fusedActivationFunction": activation, "asymmetricQuantizeInputs": rank > 1}
        net.result("SVDF", inputs, rank=rank, **options)
    run, reference = compiled(net.save(tmp_path)), litert_runner(net)
    for _ in range(6):
        sample = net.random_inputs()
        assert_equal(run(sample), reference(sample), 1e-5)


def circular_buffer(cycles):
    net = Net()
    x, y = (
        net.input([1, 1, 2, 3], "int8", 0.1),
        net.output([1, 4, 2, 3], "int8", 0.1, variable=True),
    )
    net.op("CUSTOM", [x], y, "CIRCULAR_BUFFER", {"cycles_max": cycles})
    return net


def test_circular_buffer(tmp_path):
    net = circular_buffer(1)
    assert_matches(net, tmp_path, "tflm", [net.random_inputs() for _ in range(6)])
    with pytest.raises(ValueError, match="it has a stride"):
        tenfold.load(circular_buffer(2).save(tmp_path))
