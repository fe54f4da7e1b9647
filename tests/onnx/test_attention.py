"""Attention, and the operators of a transformer or a segmenter on open axes."""

import numpy as np
import onnx

import tenfold
from tests.models.open_nets import assert_has_bits_of_fixed_sizes
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, assert_matches


def test_the_attention_of_onnxruntimes_optimiser(tmp_path):
    net = Net()
    normal, options = net.random.normal, {"domain": MICROSOFT, "num_heads": 2}
    words, mask = net.input(2, 5, dtype="int32"), net.input(2, 5, dtype="int32")
    tables = (normal(size=shape) for shape in ((9, 8), (7, 8), (2, 8), 8, 8))
    x, lengths = net.op(
        "EmbedLayerNormalization", words, mask, *tables, mask, domain=MICROSOFT, results=2
    )
    weights = normal(size=(8, 24)) / 3, normal(size=24)
    net.output(net.op("Attention", x, *weights, lengths, **options))
    past = net.input(2, 2, 2, 3, 4)
    net.output(
        *net.op("Attention", x, *weights, None, past, unidirectional=1, results=2, **options)
    )
    others = net.input(2, 5, 8), net.input(2, 5, 6), normal(size=22), mask, net.input(1, 2, 5, 5)
    net.output(net.op("MultiHeadAttention", x, *others, scale=0.3, **options))
    given = {words: net.integers((2, 5), "int32") % 9, mask: np.int32(np.arange(5) < [[3], [5]])}
    feeds = [feed | given for feed in net.feeds(2)]
    assert_matches(net, tmp_path, oracle.unfused, atol=1e-5, feeds=feeds)


def assert_open_gives_the_bits_of_fixed(net, folder, shape, fixed):
    path = net.save(folder)
    feed = {"x0": net.random.normal(size=fixed).astype("float32")}
    assert_has_bits_of_fixed_sizes(path, tenfold.load(path, shapes={"x0": shape}).compile(), feed)


def test_an_open_length(tmp_path):
    has_attention = onnx.defs.onnx_opset_version() >= 23
    net = Net(23 if has_attention else 21)
    x = net.input(1, "n", 8)
    weights = net.random.normal(size=(8, 24)), np.zeros(24)
    net.output(net.op("Attention", x, *weights, domain=MICROSOFT, num_heads=2, unidirectional=1))
    net.output(net.op("Einsum", x, x, equation="bic,bid->cd"), net.op("CumSum", x, 1))
    net.output(net.op("ArgMax", x, axis=1), net.op("Hardmax", x, axis=1))
    net.output(net.op("LogSoftmax", x, axis=1), net.op("LpNormalization", x, axis=1))
    if has_attention:
        net.output(net.op("Attention", x, x, x, q_num_heads=2, kv_num_heads=2, is_causal=1))
    assert_open_gives_the_bits_of_fixed(net, tmp_path, (1, range(1, 40), 8), (1, 19, 8))


def test_open_images_are_resized(tmp_path):
    net = Net()
    x = net.input(1, 2, "h", "w")
    net.output(net.op("Resize", x, None, [1.0, 1.0, 2.0, 1.5]))
    net.output(net.op("Resize", x, None, [1.0, 1.0, 0.5, 3.0], mode="linear"))
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    net.output(net.op("Resize", x, None, None, [1, 2, 9, 4], **options))
    shape = 1, 2, range(2, 30), range(2, 30)
    assert_open_gives_the_bits_of_fixed(net, tmp_path, shape, (1, 2, 7, 11))
