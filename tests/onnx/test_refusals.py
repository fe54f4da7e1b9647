"""Bad files get their cause and a way out, and nothing but a TenfoldError."""

import sys

import numpy as np
import onnx
import pytest

import tenfold
from tenfold import TenfoldError
from tests.onnx.support import MICROSOFT, Net, classifier


def refusal(path, **options):
    with pytest.raises(TenfoldError) as caught:
        tenfold.load(path, **options)
    assert str(caught.value).startswith(f"cannot load '{path}': ")
    return str(caught.value)


def test_unsupported_operators_come_in_one_message(tmp_path):
    net = Net()
    x = net.op("Odd", net.op("Relu", net.input(3)), domain="my.own")
    x = net.op("Odd", net.op("Even", x, domain="my.own"), domain="my.own")
    path = net.output(x, net.op("Relu", net.input(3), slope=2)).save(tmp_path)
    message = refusal(path)
    assert "layers 'odd1_0', 'odd3_0' (my.own.Odd): the operator is not supported" in message
    assert "layer 'even2_0' (my.own.Even)" in message
    assert "layer 'relu4_0' (Relu): tenfold cannot honour its attribute slope" in message
    assert "outputs=['relu0_0']" in message
    run = tenfold.load(path, outputs=["relu0_0"]).compile()
    assert run(np.float32([-1, 0, 2]), np.float32([0, 0, 0])).tolist() == [0, 0, 2]
    assert "did you mean 'relu0_0'?" in refusal(path, outputs=["relu0_"])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:2], "cut short"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_failed_downloads(tmp_path, damage, cause):
    path = classifier().save(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert cause in refusal(path)


def test_open_axes(tmp_path):
    net = Net()
    path = net.output(net.op("Relu", net.input("N", 3, "H", None))).save(tmp_path)
    assert "has the open shape [?, 3, ?, ?]" in refusal(path)
    assert tenfold.load(path, shapes={"x0": (2, 3, 4, 5)}).outputs[0].shape == (2, 3, 4, 5)


def test_an_open_axis_is_not_blamed_on_the_layers_that_read_shapes(tmp_path):
    net = Net()
    x = net.input(1, "length")
    shape = net.op("Abs", net.op("Shape", x))
    model = net.output(net.op("Add", x, net.op("ConstantOfShape", shape))).model()
    onnx.save(onnx.shape_inference.infer_shapes(model), path := tmp_path / "net.onnx")
    assert "open shape" in (message := refusal(path))
    assert "ConstantOfShape" not in message


def test_a_missing_extra(tmp_path, monkeypatch):
    path = classifier().save(tmp_path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install 'tenfold[onnx]'" in refusal(path)


def image(net, *shape):
    return net.qdq(net.input(*shape or (1, 2, 4, 4)), net.grid(0.1))


def conv(net, x=None, scale=0.5, axis=0, **options):
    weights = net.weights((2, 2, 3, 3), np.float32(scale), axis)
    return net.op("Conv", x or image(net), weights, **options)


def qlinear(net, kind, *operands, **options):
    return net.op(kind, net.input(3, dtype="int8"), *operands, domain=MICROSOFT, **options)


ONE_HEAD = {"domain": MICROSOFT, "num_heads": 1}
CASES = {
    "limit is 1,099,511,627,776 elements": lambda n: image(n, 2**20, 2**21),
    "out of all proportion": lambda n: n.op("ConstantOfShape", [2**15, 2**15]),
    "out of all proportion ": lambda n: n.op("Add", np.ones((9000, 1)), np.ones(9000)),
    "index is outside": lambda n: n.op("Gather", [1, 2], [2]),
    "nothing computes tensor 'ghost'": lambda n: n.op("Relu", "ghost"),
    "depends on its own output": lambda n: n.op("Relu", "relu0_0"),
    "cannot reshape [1, 2, 4, 4] to [3, 10]": lambda n: n.op("Reshape", image(n), [3, -1]),
    "shape is computed at run time": lambda n: n.op("Reshape", image(n), n.input(2, dtype="int64")),
    "no axis 4": lambda n: n.op("Transpose", image(n), perm=[0, 1, 2, 4]),
    "stride is 0": lambda n: conv(n, strides=[0, 1]),
    "padding is -1": lambda n: conv(n, pads=[-1, 0, 0, 0]),
    "2 channels in 2 groups": lambda n: conv(n, group=2),
    "does not fit an axis of 4": lambda n: conv(n, dilations=[2, 2]),
    "one to three are supported": lambda n: n.op("Conv", n.input(*[1] * 6), np.ones([1] * 6)),
    "quantises to int64": lambda n: n.op("QuantizeLinear", n.input(3), 1.0, np.int64(0)),
    "bit width is [2.5]": lambda n: n.quant(n.input(3), 1.0, 2.5),
    "rounding_mode is 'DICE'": lambda n: n.quant(n.input(3), 1.0, 2, rounding_mode="DICE"),
    "300 thresholds": lambda n: n.thresholds(n.input(1, 3), np.ones((3, 300))),
    "does not fit axis 1": lambda n: n.thresholds(n.input(1, 3), np.ones((2, 3))),
    "not the type of its zero": lambda n: n.op(
        "QuantizeLinear", 1.0, 1.0, np.uint8(0), output_dtype=3
    ),
    "training_mode is set": lambda n: n.op("Dropout", n.input(3), 0.5, True),
    "in training mode": lambda n: n.op("BatchNormalization", *[np.ones(2)] * 5, results=3)[0],
    "attribute broadcast = 1": lambda n: n.op("Add", n.input(3), 1.0, broadcast=1),
    "attribute num_outputs = 3": lambda n: n.op("Split", n.input(6), num_outputs=3, results=2)[0],
    "attribute max = 1.0": lambda n: n.op("Clip", n.input(3), None, 2.0, max=1.0),
    "attribute names = (": lambda n: conv(n, names=["a", "b"]),
    "attribute axis = 1 or its input 2": lambda n: n.op("Pow", 2.0, 3.0, 4.0, axis=1),
    "attribute value_string = 'a'": lambda n: n.op("Constant", value_string="a"),
    "its input 6": lambda n: qlinear(
        n, "QLinearSigmoid", 1.0, np.int8(0), 1.0, np.int8(0), None, 1.0
    ),
    "attribute axis = 0": lambda n: qlinear(n, "QLinearSigmoid", 1.0, None, 1.0, axis=0),
    "4,294,967,296 sines and cosines": lambda n: n.op("DFT", n.input(1, 4, 1), 2**31),
    "8,589,934,594 weights": lambda n: n.op("MelWeightMatrix", 2, 2**33, 8000, 0.0, 4000.0),
    "table of 4,294,967,296 positions": lambda n: n.op(
        "MaxPool", n.input(1, 1, 2**16, 2**16), kernel_shape=[1, 1], results=2
    )[1],
    "table of 17,179,869,184 positions": lambda n: n.op(
        "DeformConv", n.input(1, 1, 2**17, 2**17), np.ones([1] * 4), n.input(1, 2, 2**17, 2**17)
    ),
    "there, and is given float32": lambda n: n.op("DFT", n.input(1, 4, 1), np.inf),
    "past of shape []": lambda n: n.op(
        "Attention", n.input(1, 1, 1), np.ones((1, 3)), None, None, 0.0, **ONE_HEAD
    ),
    "auto_pad gives [0, 0, 0, 0]": lambda n: conv(n, pads=[1] * 4, auto_pad="VALID"),
}


@pytest.mark.parametrize("cause", CASES)
def test_bad_graphs(tmp_path, cause):
    net = Net()
    assert cause.strip() in refusal(net.output(CASES[cause](net)).save(tmp_path))


def test_an_identity_without_an_input_in_a_loop(tmp_path):
    net, (step, flag, result) = Net(), (onnx.ValueInfoProto(name=name) for name in "abc")
    nodes = [onnx.helper.make_node("Identity", [], ["c"])]
    body = onnx.helper.make_graph(nodes, "body", [step, flag], [flag, result])
    assert "is absent" in refusal(net.output(net.op("Loop", 2, None, body=body)).save(tmp_path))


def test_external_data_stays_in_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (outside := tmp_path / "weights").write_bytes(bytes(12))
    (folder / "link").symlink_to(outside)
    (folder / "short").write_bytes(bytes(11))
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    net = Net()
    net.output(net.op("Add", net.input(3), np.ones(3)))
    (tensor,) = net.initializers
    tensor.data_location = onnx.TensorProto.EXTERNAL
    entry = tensor.external_data.add(key="location")
    for entry.value, cause in {
        "../weights": "outside the model's folder",
        str(outside): "outside the model's folder",
        "link": "outside the model's folder",
        "absent": "no such file",
        ".": "no such file",
        "short": "does not hold the 12 bytes",
        "pointer": "git lfs pull",
    }.items():
        assert cause in refusal(net.save(folder))


def test_external_data_over_the_limit_is_not_read(tmp_path):
    net = Net()
    net.output(net.op("Add", net.input(1), np.ones(1)))
    (tensor,) = net.initializers
    tensor.dims[:] = [2**30 + 1]
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="sparse")
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(4 * tensor.dims[0])
    assert "the limit is 4,096 MiB" in refusal(net.save(tmp_path))
