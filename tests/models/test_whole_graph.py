"""Rewrites across layers change the memory and the code, and never a result."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import tenfold
from tenfold import nn, te
from tenfold.cli import main
from tenfold.target.cpu import parse_target
from tests.models.support import assert_same, model_of, random
from tests.tflite.support import NONE, RELU6, SAME, VALID, Net, assert_equal, litert, middle

TARGETS = ["llvm -num-cores=3", *["x86-64-v3"] * parse_target("x86-64-v3").runs_on_host]


class Images(Net):
    """Layers on NHWC images of one dtype, which work out their own shapes."""

    def __init__(self, dtype, *shape):
        super().__init__()
        self.dtype, self.is_float = dtype, dtype == "float32"
        self.graph.inputs.append(first := self.value((1, *shape)))
        self.first = first

    def value(self, shape):
        grid = () if self.is_float else (0.05, middle(self.dtype) - 7)
        return self.tensor(shape, self.dtype, *grid)

    def shape(self, x):
        return self.graph.tensors[x].shape

    def conv(self, x, channels, taps=1, stride=1, padding=SAME, activation=NONE):
        """Depthwise without `channels`."""
        _, *image, depth = self.shape(x)
        image = [-(-(n - (taps - 1) * (padding == VALID)) // stride) for n in image]
        shape = (channels, taps, taps, depth) if channels else (1, taps, taps, depth)
        spread = 1 / np.sqrt(taps**2 * (depth if channels else 1))
        if self.is_float:
            sizes = (shape, channels or depth)
            known = [self.constant(np.float32(self.rng.normal(0, spread, n))) for n in sizes]
        else:
            known = self.weights(shape, self.dtype, 0.05, axis=0 if channels else 3)
            for each in known:
                self.graph.tensors[each].quantization.scale *= np.float32(2 * spread)
        options = {"strideH": stride, "strideW": stride, "padding": padding}
        options |= {"fusedActivationFunction": activation} | (
            {} if channels else {"depthMultiplier": 1}
        )
        kind = "CONV_2D" if channels else "DEPTHWISE_CONV_2D"
        return self.op(kind, [x, *known], self.value((1, *image, channels or depth)), **options)

    def add(self, a, b):
        return self.op("ADD", [a, b], self.value(self.shape(a)))

    def block(self, x, wide, taps=3, stride=1):
        y = self.conv(self.conv(x, wide, activation=RELU6), None, taps, stride, activation=RELU6)
        y = self.conv(y, self.shape(x)[-1])
        return y if stride > 1 else self.add(x, y)

    def concat(self, parts, axis):
        shape = list(self.shape(parts[0]))
        shape[axis] = sum(self.shape(part)[axis] for part in parts)
        return self.op("CONCATENATION", parts, self.value(shape), axis=axis)

    def check(self, last, folder, targets=TARGETS[:1]):
        """Gives the model as compiled for the first target."""
        self.graph.outputs.append(last)
        model, inputs = tenfold.load(self.save(folder)), self.random_inputs()
        runs = [model.compile(target) for target in targets]
        (expected,), results = litert(self, inputs), [run(*inputs) for run in runs]
        assert len(np.unique(expected)) > 20
        assert_equal(results[:1], [expected], 1e-5)
        assert_equal(results[1:], results[:1] * len(runs[1:]))
        return runs[0]


@pytest.mark.parametrize(
    ("dtype", "shape", "wide", "taps", "stride"),
    [
        ("int8", (61, 47, 7), 90, 3, 1),
        ("uint8", (50, 53, 8), 72, 5, 2),
        ("float32", (37, 41, 6), 52, 3, 2),
    ],
)
def test_the_wide_tensors_of_residual_blocks_never_exist(
    tmp_path, dtype, shape, wide, taps, stride
):
    net = Images(dtype, *shape)
    run = net.check(net.block(net.block(net.first, wide, taps, stride), wide), tmp_path, TARGETS)
    assert run.arena_bytes < shape[0] * shape[1] * wide * np.dtype(dtype).itemsize / 3


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_chain_of_windows_runs_by_strips(tmp_path, dtype):
    net = Images(dtype, 83, 45, 3)
    y = net.conv(net.conv(net.first, 37, 3), 21, 3, 2, VALID)
    pool = {"strideH": 2, "strideW": 2, "filterHeight": 3, "filterWidth": 3}
    y = net.op("MAX_POOL_2D", [y], net.value((1, 21, 11, 21)), **pool)
    run, whole = net.check(y, tmp_path, TARGETS), 83 * 45 * 37 * np.dtype(dtype).itemsize
    bare = tenfold.load(tmp_path / "model.tflite").compile("cortex-m4")
    assert max(run.arena_bytes, 3 * bare.arena_bytes) < whole


@pytest.mark.parametrize(("dtype", "axis"), [("int8", 3), ("float32", 3), ("int8", 1)])
def test_parts_are_written_where_the_concatenation_needs_them(tmp_path, dtype, axis):
    net = Images(dtype, 5, 7, 3)
    parts = [net.conv(net.first, 19 + n * (axis == 3), 1 + 2 * (n % 2)) for n in range(3)]
    whole = net.concat(parts, axis)
    run = net.check(net.conv(whole, 4), tmp_path)
    assert run.arena_bytes == np.prod(net.shape(whole)) * np.dtype(dtype).itemsize


def test_rescaled_parts_are_written_in_place_too(tmp_path):
    net = Images("uint8", 5, 7, 3)
    parts = [net.conv(net.first, 19 + n) for n in range(3)]
    for n, part in enumerate(parts):
        net.graph.tensors[part].quantization.scale *= np.float32(1 + n / 4)
    run = net.check(net.conv(net.concat(parts, 3), 4), tmp_path)
    assert run.arena_bytes == 5 * 7 * 60


@pytest.mark.parametrize("norm", [nn.layer_norm, nn.rms_norm, nn.softmax, nn.log_softmax])
def test_a_norm_takes_the_rows_of_its_product_as_they_are_made(norm):
    x = te.placeholder((2, 1003, 21), name="x")
    y = nn.matmul(x, te.constant(random((21, 67), "float32")), name="y")
    model, a = model_of([x], [y, norm(y, name="z")]), random((2, 1003, 21), "float32")
    run = model.compile("llvm -num-cores=1")
    assert run.arena_bytes < 1003 * 67 * 4
    assert_same(run(a), model.compile(outputs=["y", "z"])(a)[1])


def test_attention_keeps_only_some_rows_of_its_scores():
    def attention(tokens):
        q, k, v = (te.placeholder((1, 3, tokens, 20), name=name) for name in "qkv")
        scores = nn.matmul(q, nn.transpose(k, (0, 1, 3, 2)), name="scores")
        shares = nn.softmax(scores, name="shares")
        model = model_of([q, k, v], [scores, shares, nn.matmul(shares, v, name="y")])
        return model.compile("llvm -num-cores=2")

    assert attention(4096).arena_bytes < 4096 * 4096 * 4 / 10
    q, k, v = (random((1, 3, 701, 20), "float32", seed) / 64 for seed in range(3))
    powers = np.exp(np.float64(q) @ k.swapaxes(2, 3))
    expected = powers / powers.sum(3, keepdims=True) @ v
    np.testing.assert_allclose(attention(701)(q, k, v), expected, atol=1e-5)


def test_a_part_with_another_reader_is_copied(tmp_path):
    net = Images("int8", 5, 7, 3)
    a, b = net.conv(net.first, 17), net.conv(net.first, 17, 3)
    net.check(net.add(net.conv(net.concat([a, b, a], 3), 17), b), tmp_path)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_slice_is_read_where_it_lies(tmp_path, dtype):
    net = Images(dtype, 6, 7, 24)
    bounds = [net.constant(each) for each in ([0, 1, 2, 5], [1, 4, 5, 17])]
    part = net.op("SLICE", [net.first, *bounds], net.value((1, 4, 5, 17)))
    assert net.check(net.conv(part, 9), tmp_path).arena_bytes == 0


def test_a_sum_replaces_the_input_that_dies(tmp_path):
    net = Images("int8", 5, 7, 3)
    x = net.conv(net.first, 64)
    y = net.add(x, net.conv(net.conv(x, 4), 64))
    assert net.check(net.conv(y, 4), tmp_path).arena_bytes < 2 * 5 * 7 * 64


def test_an_input_that_a_window_reads_is_not_replaced(tmp_path):
    net = Images("int8", 9, 7, 3)
    x = net.conv(net.first, 16)
    net.check(net.conv(net.add(x, net.conv(x, 16, 3)), 4), tmp_path)


def test_each_branch_ends_before_the_next_begins(tmp_path):
    net = Images("int8", 1, 9, 3)
    wide = [net.conv(net.first, 256) for _ in range(4)]
    run = net.check(net.concat([net.conv(each, 4) for each in wide], 3), tmp_path)
    assert run.arena_bytes < 2 * 9 * 256


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
def test_padding_folds_into_its_reader(tmp_path, dtype):
    net = Images(dtype, 6, 5, 3)
    border = net.constant([[0, 0], [4, 1], [0, 3], [0, 0]])
    padded = net.op("PAD", [net.first, border], net.value((1, 11, 8, 3)))
    run = net.check(net.conv(padded, 5, 3, 2), tmp_path)
    assert run.arena_bytes == 0


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_layers_of_one_form_share_their_code(tmp_path, dtype):
    def functions(depth):
        y = (net := Images(dtype, 3, 5, 20)).first
        for _ in range(depth):
            y = net.conv(y, 20)
        return len(re.findall("^define", net.check(y, tmp_path).get_source("ll"), re.MULTILINE))

    assert functions(9) <= functions(4) + 1


def test_inspect_draws_the_arena(tmp_path, capsys):
    net = Images("int8", 5, 7, 3)
    y = net.conv(net.conv(net.conv(net.first, 8), 64, 3), 16, 3)
    net.graph.tensors[y].name = "<a & b>"
    net.graph.outputs.append(net.conv(y, 4))
    command, plot = ["inspect", str(net.save(tmp_path)), "--plot"], tmp_path / "arena.svg"
    for _ in range(2):
        assert main([*command, str(plot)]) == 0
    svg = ElementTree.parse(plot)
    sizes = [title.text.rpartition(": ")[2] for title in svg.iterfind("{*}rect/{*}title")]
    assert [size.split()[0] for size in sizes] == ["280", "2,240", "560"]
    assert any("2,800 bytes, is at <a & b>" in text.text for text in svg.iterfind("{*}text"))

    (notes := tmp_path / "notes.txt").write_text("mine")
    assert main([*command, str(notes)]) == 1
    assert notes.read_text() == "mine"
    assert "notes.txt" in capsys.readouterr().err
