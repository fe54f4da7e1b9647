"""The graph passes change no result that was not asked for, and take time in proportion."""

import operator

import numpy as np
import pytest
from xdsl.context import Context

import tenfold
from tenfold import nn, qnn, te
from tenfold.dialects import nn as nn_ops
from tenfold.frontend.onnx import read_onnx
from tenfold.language.operation import call
from tenfold.passes.nn.editor import Editor
from tenfold.passes.pipelines import simplify_graph
from tests.onnx.support import Net, binarised, classifier

FLOATS = np.float32([0, -0.0, 0.5, -2.5, 3.5, 300, -300, 3e9, -3e30, 1e-40, np.inf, np.nan])
FORMULAS = [
    *(operator.add, operator.sub, operator.mul, operator.lt, operator.ge, operator.ne),
    *(te.div, lambda x, y: te.if_then_else(x < y, te.abs(x), te.nearbyint(y))),
    *(lambda x, _, t=t: x.astype(t) for t in ("int8", "uint8", "int64", "uint64", "float16")),
    lambda x, _: x.astype("bool").astype("float32") + x.astype("float32"),
]


def run(inputs, outputs, *arrays):
    results = [np.empty([int(size) for size in each.shape], each.dtype) for each in outputs]
    schedule = te.create_schedule([each.op for each in outputs])
    tenfold.build(schedule, [*inputs, *outputs])(*arrays, *results)
    return results


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int64"])
def test_folded_constants_have_the_bits_of_compiled_code(dtype):
    values = FLOATS
    if dtype != "float32":
        limits = np.iinfo(dtype)
        values = np.array([0, 1, 2, 7, 100, limits.min, limits.min + 5, limits.max], dtype)
    arrays = values[:, None], values
    inputs = [
        te.placeholder(each.shape, dtype, name) for each, name in zip(arrays, "xy", strict=True)
    ]
    outputs = []
    for formula in FORMULAS:
        pair = (nn.elementwise(formula, *sides) for sides in (inputs, map(te.constant, arrays)))
        outputs.append(nn.concatenate(list(pair)))
    for result in run(inputs, outputs, *arrays):
        np.testing.assert_array_equal(*np.split(result, 2))


def test_a_product_of_dequantised_factors_stays_in_floats_unless_a_runtime_is_named():
    """The float sum loses the 1, and the exact one would not."""
    x = te.placeholder((1, 2), "int32", "x")
    weights = qnn.dequantize(te.constant(np.int8([[1], [1]])), 1.0, 0)
    y = nn.matmul(qnn.dequantize(x, 1.0, 0), weights)
    assert run([x], [y], np.int32([[2**24, 1]]))[0] == 2**24


@pytest.mark.parametrize(
    ("size", "window", "expected"),
    [
        (2, {"padding": (2, 0)}, [-np.inf, 1, 1]),
        (2, {"padding": (0, 2)}, [1, 1, -np.inf]),
        (1, {"padding": 1, "dilation": 2}, [-np.inf]),
    ],
)
def test_a_window_of_padding_alone_is_not_dequantised(size, window, expected):
    x = te.placeholder((1, 1, size), "int8", "x")
    y = nn.max_pool1d(qnn.dequantize(x, 1.0, 0), 2, 1, **window)
    assert run([x], [y], np.ones((1, 1, size), "int8"))[0].ravel().tolist() == expected


@pytest.mark.parametrize(
    "move", [lambda x: nn.resize(x, 2), lambda x: nn.pad(x, [(0, 0), (0, 0), (0, 1)])]
)
def test_a_scale_for_a_single_channel_moves_like_a_number(move):
    x = te.placeholder((1, 1, 1), "int8", "x")
    y = move(qnn.dequantize(x, [0.5], [1], axis=2))
    assert run([x], [y], np.int8([[[7]]]))[0][0, 0, 0] == 3


def test_top_k_where_the_last_wins():
    x = te.placeholder((6,), "int8", "x")
    places = call(nn_ops.TopKOp, [x], "places", axis=0, count=4, last_wins=True)
    assert run([x], [places], np.int8([3, 9, 3, 9, 0, 3]))[0].tolist() == [3, 1, 5, 2]


@pytest.mark.parametrize("make", [classifier, binarised])
def test_the_importer_only_translates(tmp_path, make):
    path = make().save(tmp_path)
    translated, loaded = str(read_onnx(path)), str(tenfold.load(path))
    assert translated.count('data_layout = "NCHW"') == translated.count("nn.conv ") == 2
    assert "qnn.conv2d" not in translated
    assert "qnn.conv2d" in loaded
    assert "te.compute" not in translated + loaded


def test_long_chains_take_rewrites_in_proportion(tmp_path, monkeypatch):
    def insertions(length):
        net, inserted = Net(), []
        x = net.qdq(net.input(2, 6), grid := net.grid(0.1))
        for step in range(length):
            x = net.op("Reshape", net.op("LeakyRelu", x), [[3, 4], [2, 6]][step % 2])
        module = read_onnx(net.output(net.quantize(x, grid)).save(tmp_path))
        with monkeypatch.context() as patch:
            insert = Editor.insert
            patch.setattr(Editor, "insert", lambda *given: inserted.append(1) or insert(*given))
            for each in simplify_graph():
                each.apply(Context(), module)
        return len(inserted)

    assert insertions(200) < 5 * insertions(50)


def test_convolutions_along_one_axis_need_no_transposes_between_them(tmp_path):
    net = Net()
    x = net.qdq(net.input(1, 4, 20), grid := net.grid(0.1))
    for _ in range(2):
        x = net.qdq(net.op("Conv", x, net.weights((4, 4, 3), np.float32(0.01))), grid)
        x = net.op("MaxPool", x, kernel_shape=[2], strides=[2])
    assert str(tenfold.load(net.output(x).save(tmp_path))).count("nn.transpose") == 2
