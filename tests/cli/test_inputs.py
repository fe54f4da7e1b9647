"""What `tenfold run` makes of folders and of pixels."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tenfold
from tenfold import te
from tenfold.backend.tensors import TensorInfo
from tenfold.cli import main
from tenfold.programs.samples import read_samples
from tests.models.support import model_of
from tests.onnx.support import Net as OnnxNet
from tests.tflite.support import Net

PIXELS = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("a.png")

    def run(line):
        assert main(line.split()) == 0
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line else out, err

    return run


def test_a_folder_is_run_in_order_of_number_and_the_rest_is_reported(command):
    x = te.placeholder((1, 16, 16), "uint8", "x")
    model_of([x], [te.compute((1, 2), lambda n, i: x[n, 0, i], "y")]).save("m.mlir")
    os.makedirs("in/more")
    names = ["1.png", "2.jfif", "03", "10.png", "a2b9.png", "a2b10.png", "a10.png"]
    for name in [*names, ".hidden.png"]:
        Image.fromarray(PIXELS).save(f"in/{name}", "jpeg" if "jfif" in name else "png")
    np.savez("in/z.npz", PIXELS)
    Path("in/4.png").write_bytes(Path("a.png").read_bytes()[:45])
    Path("in/notes\x1b.txt").write_text("notes")
    os.symlink("gone", "in/link.png")
    report, err = command("run m.mlir in --json")
    assert report["inputs"] == [f"in/{name}" for name in (*names, "z.npz")]
    skipped = [line.split("'")[1] for line in err.splitlines()]
    assert skipped == ["in/.hidden.png", "in/4.png", "in/link.png", "in/more", "in/notes\\x1b.txt"]

    Path("true").write_text("1\n1\n")
    assert "10 before 2" in command("run m.mlir in/10.png in/2.jfif --labels true --json")[1]
    assert not command("run m.mlir in/2.jfif in/10.png --labels true --json")[1]


def test_a_folder_for_a_model_with_several_inputs():
    def values():
        with pytest.warns(UserWarning, match="skipped") as caught:
            samples = read_samples([Path("in")], [TensorInfo(n, "int64", ()) for n in "ab"])
        return np.array(samples.inputs).tolist(), len(caught)

    os.mkdir("in")
    Path("in/README").write_text("notes")
    np.savez("in/both.npz", a=1, b=2)
    np.save("in/9.npy", 3)
    assert values() == ([[1, 2]], 2)
    np.save("in/10.npy", 4)
    assert values() == ([[3, 4], [1, 2]], 1)


def onnx_model(quantise):
    net = OnnxNet(opset=13)
    moved = net.op("Transpose", net.input(1, 16, 16), perm=[0, 2, 1])
    return net.output(quantise(net, net.op("Reshape", moved, [1, 2, 128]))).save(Path())


def tflite_model():
    net = Net()
    x, shape = net.input([1, 16, 16], "float32"), net.constant(np.int32([1, 256]))
    flat = net.op("RESHAPE", [x, shape], net.tensor([1, 256], "float32"))
    net.op("QUANTIZE", [flat], net.output([1, 256], "int8", 0.5, -28))
    return net.save(Path())


@pytest.mark.parametrize(
    ("quantise", "span"),
    [
        (lambda net, x: net.quantize(x, (1.0, np.int8(-128))), (0, 255)),
        (lambda net, x: net.qdq(x, (0.25, np.uint8(8))), (-2, 61.75)),
        (lambda net, x: net.quantize(net.op("Mul", x, 255.0), (1.0, np.uint8(0))), None),
        (lambda net, x: net.op("Relu", x), None),
        (lambda net, x: net.op("QuantizeLinear", x, [1.0, 2.0], np.uint8([0, 5])), (-10, 500)),
        (lambda net, x: net.quant(x, 0.5, 4), (-4, 3.5)),
        (lambda net, x: net.quant(x, 0.5, 4, narrow=1), (-3.5, 3.5)),
        (lambda net, x: net.quant(x, 2.0, 3, zero=1.0, signed=0), (-2, 12)),
        (lambda net, x: net.quant(x, 1.0, 32), None),
        (lambda net, x: net.quant(net.op("Sub", x, 0.5), 0.5, 4), None),
        (lambda net, x: net.bipolar(x), (-1, 1)),
        (lambda net, x: net.thresholds(x, [[64.0, 192.0]]), (0, 256)),
        (lambda net, x: net.thresholds(x, [[127.5]]), (0, 255)),
        (lambda net, x: net.thresholds(x, [[0.0]]), (-1, 1)),
        (lambda net, x: net.thresholds(x, [[0.3]]), None),
    ],
)
def test_the_span_of_an_input_is_its_quantisers(quantise, span):
    model = tenfold.load(onnx_model(quantise))
    model.save("again.mlir")
    assert model.inputs[0].span == tenfold.load("again.mlir").inputs[0].span == span


def test_a_qonnx_quantiser_is_found_behind_a_cast_and_a_slice():
    def quantise(net, x):
        return net.quant(net.op("Slice", net.op("Cast", x, to=1), [1], [9], [-1]), 1.0, 8, signed=0)

    assert tenfold.load(onnx_model(quantise)).inputs[0].span == (0, 255)


def test_pixels_span_the_quantiser_also_when_cached_or_saved(command, monkeypatch):
    monkeypatch.setenv("TENFOLD_CACHE_DIR", "cache")
    monkeypatch.setenv("TENFOLD_CACHE_MB", "9")
    path = tflite_model()
    scaling = {"input": tenfold.load(path).inputs[0].name, "black": -50, "white": 77.5}
    for _ in range(2):
        report, _ = command(f"run {path} a.png --json")
        assert list(report["outputs"].values()) == [[list(range(-128, 128))]]
        assert report["pixel_scaling"] == [scaling | {"reason": "the range of its quantiser"}]
    (entry,) = Path("cache").iterdir()
    assert tenfold.load_compiled(entry).inputs[0].span == (-50, 77.5)
    assert "-50 (black) to 77.5 (white): the range of its" in command(f"run {path} a.png")[1]
    assert "0 (black) to 2 (white)" in command(f"run {path} a.png --pixel-range 0 2")[1]


def test_resnet8_scores_as_it_should(command, reference_data):
    records = (reference_data / "bnn/data/cifar10/test_subset.bin").read_bytes()
    Path("c.bin").write_bytes(records[: 100 * 3073])
    model = reference_data / "models/onnx/resnet8_qdq.onnx"
    assert command(f"run {model} c.bin --labels c.bin --json")[0]["accuracy"] > 0.8
