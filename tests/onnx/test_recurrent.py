"""RNN, GRU and LSTM, against onnxruntime."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError
from tenfold.dialects.nn import LoopOp, ProductOp
from tests.models.open_nets import assert_has_bits_of_fixed_sizes, assert_serves, feed_for
from tests.onnx.support import MICROSOFT, Net, assert_matches

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BATCH, DEPTH = 3, 5


def layer(net, kind, x, units, given="", lengths=None, **attributes):
    """`given` has b for a bias, s for first states, p for peepholes, w for run-time weights."""
    sides, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[kind] * units

    def values(*shape):
        return (
            net.input(sides, *shape)
            if "w" in given
            else net.random.normal(size=(sides, *shape)) / 2
        )

    states = [net.input(sides, BATCH, units) if "s" in given else None for _ in range(2)]
    operands = [x, values(rows, DEPTH), values(rows, units)]
    operands += [values(2 * rows) if "b" in given else None, lengths, states[0]]
    operands += [states[1], values(3 * units) if "p" in given else None] * (kind == "LSTM")
    results = 2 + (kind == "LSTM")
    net.output(*net.op(kind, *operands, results=results, hidden_size=units, **attributes))


def test_every_attribute(tmp_path):
    net = Net()
    x, both = net.input(7, BATCH, DEPTH), {"direction": "bidirectional"}
    layer(net, "RNN", x, 3, "bs", activations=["Relu", "Softsign"], clip=1.5, **both)
    layer(net, "GRU", x, 17, "bs", linear_before_reset=1, direction="reverse")
    odd = {"activations": ["HardSigmoid", "Elu"], "activation_alpha": [0.3, 0.7]}
    layer(net, "GRU", x, 2, "bw", activation_beta=[0.4], clip=2.0, **odd)
    layer(net, "LSTM", x, 19, "bsp", clip=0.9, **both)
    odd = {"activations": ["Sigmoid", "ScaledTanh", "LeakyRelu"], "activation_alpha": [1.5, 0.2]}
    layer(net, "LSTM", x, 1, input_forget=1, activation_beta=[0.5], **odd)
    assert_matches(net, tmp_path, atol=2e-5)


def test_one_step_has_no_loop(tmp_path):
    net = Net()
    x = net.input(1, BATCH, DEPTH)
    for kind in GATES:
        layer(net, kind, x, 4, "bs")
    assert "nn.loop" not in str(assert_matches(net, tmp_path, atol=1e-5))


@pytest.mark.parametrize(
    ("kind", "attributes", "products"),
    [("RNN", {}, 1), ("LSTM", {}, 1), ("GRU", {"linear_before_reset": 1}, 1), ("GRU", {}, 2)],
)
def test_a_step_has_one_product(tmp_path, kind, attributes, products):
    """A GRU that resets its state first needs the gates of one product for the next."""
    net = Net()
    layer(net, kind, net.input(7, BATCH, DEPTH), 4, "b", **attributes)
    module = assert_matches(net, tmp_path, atol=1e-5)._module
    (loop,) = (op for op in module.walk() if isinstance(op, LoopOp))
    assert sum(isinstance(op, ProductOp) for op in loop.walk()) == products


def test_sequence_lengths(tmp_path):
    net = Net()
    x, lengths = net.input(4, BATCH, DEPTH), net.input(BATCH, dtype="int32")
    layer(net, "LSTM", x, 3, "bs", lengths, direction="bidirectional")
    layer(net, "GRU", x, 3, "s", np.int32([1, 4, 0]), direction="reverse")
    cases = [4, 1, 3], [0, 4, 2]
    feeds = [net.feeds(1)[0] | {lengths: np.int32(each)} for each in cases]
    run = assert_matches(net, tmp_path, atol=1e-5, feeds=feeds).compile()
    for wrong in (-1, 5):
        with pytest.raises(TenfoldError, match=r"sequence_lens .* must be from 0 to 4"):
            run(*(feeds[0] | {lengths: np.int32([1, wrong, 1])}).values())


def test_one_compile_serves_any_steps_and_batch(tmp_path):
    net = Net()
    x = net.input("steps", "batch", DEPTH)
    layer(net, "LSTM", x, 5, "b", direction="bidirectional")
    shapes = {x: (range(1, 30), range(1, 4), DEPTH)}
    run = tenfold.load(path := net.save(tmp_path), shapes=shapes).compile()
    feeds = [feed_for(net, steps=steps, batch=batch) for steps, batch in ((1, 3), (29, 1), (6, 2))]
    assert_serves(net, run, feeds)
    assert_has_bits_of_fixed_sizes(path, run, feeds[0])


def test_the_batch_may_come_first(tmp_path):
    """onnxruntime has only the other layout."""
    net, random = Net(), np.random.default_rng(0)
    x, state = net.input(BATCH, 4, DEPTH), net.input(BATCH, 2, 3)
    weights = random.normal(size=(2, 9, DEPTH)), random.normal(size=(2, 9, 3))
    options = {"results": 2, "hidden_size": 3, "direction": "bidirectional"}
    net.output(*net.op("GRU", x, *weights, None, None, state, layout=1, **options))
    x, state = (net.op("Transpose", each, perm=[1, 0, 2]) for each in (x, state))
    net.output(*net.op("GRU", x, *weights, None, None, state, **options))
    y, last, usual_y, usual_last = tenfold.load(net.save(tmp_path)).compile()(**net.feeds(1)[0])
    np.testing.assert_array_equal(y, usual_y.transpose(2, 0, 1, 3))
    np.testing.assert_array_equal(last, usual_last.transpose(1, 0, 2))


def test_an_lstm_with_dynamic_range_quantisation(tmp_path):
    net, options = Net(), {"hidden_size": 3, "direction": "bidirectional", "domain": MICROSOFT}
    weights = net.integers((2, DEPTH, 12), "uint8"), net.integers((2, 3, 12), "uint8")
    grids = (
        net.scales(0.01, (2, 12)),
        np.full((2, 12), 131, np.uint8),
        net.scales(0.01, 2),
        np.uint8([120, 3]),
    )
    operands = [net.input(4, 1, DEPTH), *weights, net.random.normal(size=(2, 24)), *[None] * 4]
    net.output(*net.op("DynamicQuantizeLSTM", *operands, *grids, results=3, **options))
    assert "qnn.dense" in str(assert_matches(net, tmp_path, atol=1e-5))


def test_weights_that_do_not_fit(tmp_path):
    net = Net()
    layer(net, "LSTM", net.input(2, BATCH, DEPTH + 1), 3)
    with pytest.raises(TenfoldError, match=r"input 1 is \[1, 12, 5\], not \[1, 12, 6\]"):
        tenfold.load(net.save(tmp_path))
