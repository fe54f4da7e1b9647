"""Resize and Upsample against onnxruntime."""

import itertools

import numpy as np
import pytest

import tenfold
from tenfold.cli import main
from tests.onnx.support import Net, assert_matches

COORDINATES = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
    *("align_corners", "asymmetric", "tf_half_pixel_for_nn"),
)
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


def test_nearest_in_every_mode(tmp_path):
    net = Net()
    x = net.input(1, 2, 20, 4, dtype="int8")
    for coordinates, rounding in itertools.product(COORDINATES, ROUNDINGS):
        options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        net.output(net.op("Resize", x, None, [1.0, 1.0, 0.3, 2.4], **options))
    assert_matches(net, tmp_path)


@pytest.mark.parametrize(
    ("dtype", "shape", "sizes", "scales"),
    [
        ("float32", (2, 3, 5, 7), [2, 3, 11, 1], [1, 1, 0.7, 10 / 3]),
        ("uint8", (1, 3, 1, 10), [1, 3, 4, 3], [1, 1, 2, 0.7]),
        ("int8", (1, 5, 4, 3), [1, 2, 9, 3], [1, 1.5, 1, 1]),
        ("float32", (2, 3, 7), [2, 3, 12], [1, 1, 0.6]),
    ],
)
def test_linear_in_every_mode(tmp_path, dtype, shape, sizes, scales):
    net = Net()
    x = net.input(*shape, dtype=dtype)
    for number, coordinates in enumerate(COORDINATES):
        given = [None, sizes] if number % 2 == 0 else [np.float32(scales)]
        options = {"mode": "linear", "coordinate_transformation_mode": coordinates}
        net.output(net.op("Resize", x, None, *given, **options))
    assert_matches(net, tmp_path)


def test_cubic_and_antialiased(tmp_path):
    net = Net()
    x = net.input(1, 2, 23, 9)
    for mode, antialias, excludes, scales in (
        ("cubic", 0, 0, [2.2, 0.6]),
        ("cubic", 0, 1, [0.4, 3.0]),
        ("cubic", 1, 0, [0.2, 1.5]),
        ("linear", 1, 1, [0.15, 0.7]),
    ):
        options = {"antialias": antialias, "exclude_outside": excludes, "cubic_coeff_a": -0.5}
        net.output(net.op("Resize", x, None, [1.0, 1.0, *scales], mode=mode, **options))
    assert_matches(net, tmp_path, atol=1e-5)


def test_crops(tmp_path):
    net = Net()
    x, region = net.input(1, 2, 7, 6), [0, 0, 0.3, -0.25, 1, 1, 1.3, 0.8]
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    for mode, sizes in ("nearest", [5, 9]), ("linear", [9, 1]), ("cubic", [4, 5]):
        net.output(net.op("Resize", x, region, None, [1, 2, *sizes], mode=mode, **options))
    assert_matches(net, tmp_path, atol=1e-5)


def test_axes_and_the_aspect_ratio(tmp_path):
    net = Net()
    x = net.input(1, 2, 6, 10)
    for policy in ("stretch", "not_larger", "not_smaller"):
        options = {"axes": [3, 2], "keep_aspect_ratio_policy": policy, "mode": "linear"}
        net.output(net.op("Resize", x, None, None, [7, 9], **options))
    net.output(net.op("Resize", x, None, None, [1, 2, 6, 10]))
    assert_matches(net.output(net.op("Resize", x, None, [2.0], axes=[3])), tmp_path)


@pytest.mark.parametrize(("opset", "kind"), [(7, "Upsample"), (9, "Upsample"), (10, "Resize")])
def test_older_operator_sets(tmp_path, opset, kind):
    net, scales = Net(opset), [1.0, 1.0, 1.5, 0.6 if kind == "Resize" else 2.0]
    x = net.input(1, 2, 3, 7)
    for mode in ("nearest", "linear"):
        inputs, options = ([], {"scales": scales}) if opset == 7 else ([scales], {})
        net.output(net.op(kind, x, *inputs, mode=mode, **options))
    assert_matches(net, tmp_path)


@pytest.mark.parametrize(("mode", "stored"), [("nearest", "i8"), ("linear", "f32")])
def test_between_quantised_convolutions(tmp_path, mode, stored):
    net = Net()

    def convolved(x, channels, grid):
        return net.qdq(net.op("Conv", x, net.weights((5, channels, 1, 1), net.scales(0.005))), grid)

    grid = net.grid(0.03)
    x = convolved(net.qdq(net.input(1, 3, 4, 3), net.grid(0.03)), 3, grid)
    x = net.qdq(net.op("Resize", x, None, [1.0, 1.0, 2.0, 2.5], mode=mode), grid)
    text = str(assert_matches(net.output(convolved(x, 5, net.grid(0.03))), tmp_path))
    assert f"(tensor<1x4x3x5x{stored}>) -> tensor<1x8x7x5x{stored}>" in text
    assert text.count("nn.transpose") == 2
    assert main(["verify", str(tmp_path / "net.onnx"), "--samples", "2"]) == 0


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([[1.0, 2.0]], {"mode": "lanczos"}, "its mode is 'lanczos'"),
        ([[1.0, 2.0], [3, 8]], {}, "either scales or sizes"),
        ([[2.0]], {}, "either scales or sizes"),
        ([[1.0, np.nan]], {}, "its new sizes"),
        ([[1.0, -0.1]], {}, "its new sizes"),
        ([None, [3, 2**40]], {}, "its new sizes"),
    ],
)
def test_refusals(tmp_path, inputs, options, message):
    net = Net()
    net.output(net.op("Resize", net.input(3, 4), None, *inputs, **options))
    with pytest.raises(tenfold.TenfoldError, match=message):
        tenfold.load(net.save(tmp_path))
