"""Dynamic-range quantisation, and quantised operators whose parameters come at run time."""

import re

import numpy as np
import pytest

import tenfold
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, assert_matches


def dynamic_layer(net, x, depth, units, dtype="int8"):
    """As onnxruntime's `quantize_dynamic` writes a MatMul with a bias."""
    q, scale, zero = net.op("DynamicQuantizeLinear", x, results=3)
    zeros = np.zeros(units, dtype) if dtype == "int8" else net.integers(units, dtype)
    sums = net.op("MatMulInteger", q, net.integers((depth, units), dtype), zero, zeros)
    scales = net.op("Mul", scale, net.scales(0.01, units))
    real = net.op("Mul", net.op("Cast", sums, to=1), scales)
    return net.op("Add", net.random.normal(size=units), real)


def test_dynamic_quantize_linear(tmp_path):
    net = Net()
    net.output(*net.op("DynamicQuantizeLinear", x := net.input(3, 37), results=3))
    (noise,) = net.feeds(1)[0].values()
    ties = np.resize(np.float32([-10, 245, 0.5, 1.5, -2.5, 100.5]), noise.shape)
    samples = noise, noise * 1e30, noise * 1e-30, abs(noise) + 1, -abs(noise) - 1, 0 * noise, ties
    assert_matches(net, tmp_path, feeds=[{x: each} for each in samples])


def test_dynamic_layers_have_the_runtimes_bits(tmp_path):
    net = Net()
    x = net.input(2, 5, 37)
    net.output(dynamic_layer(net, net.op("Relu", dynamic_layer(net, x, 37, 21)), 21, 70, "uint8"))
    assert str(assert_matches(net, tmp_path, oracle.unfused)).count("qnn.dense") == 2


@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [
        ("x86_64-linux-gnu -mcpu=cascadelake", "vpdpbusd"),
        ("x86_64-linux-gnu -mcpu=haswell", "vpmaddwd"),
        ("aarch64-linux-gnu -mcpu=cortex-a76", "sdot"),
    ],
)
def test_dynamic_layers_run_on_the_dot_instructions(tmp_path, cpu, instruction):
    net = Net()
    net.output(dynamic_layer(net, net.input(4, 32), 32, 16, "uint8"))
    run = tenfold.load(net.save(tmp_path)).compile(f"llvm -mtriple={cpu}")
    assert re.search(rf"\b{instruction}\b", run.get_source("asm"))


def test_conv_integer_pads_with_a_zero_point_from_run_time(tmp_path):
    net = Net()
    zero = net.input(dtype="uint8")

    def conv(shape, kernel, **options):
        x, weights = net.input(*shape, dtype="uint8"), net.integers(kernel, "uint8")
        net.output(net.op("ConvInteger", x, weights, zero, np.uint8(121), **options))

    conv((2, 3, 6, 7), (5, 3, 3, 2), pads=[1, 0, 2, 1], strides=[2, 1], dilations=[1, 2])
    conv((1, 6, 5, 5), (6, 1, 3, 3), pads=[1] * 4, group=6)
    conv((1, 4, 9), (6, 2, 3), pads=[2, 1], group=2)
    conv((1, 2, 3, 4, 3), (3, 2, 2, 2, 2), pads=[1] * 6)
    assert str(assert_matches(net, tmp_path)).count("qnn.conv2d") == 3


def test_matmul_integer_with_zero_points_of_any_shape(tmp_path):
    """onnxruntime has no zero point for each row, so NumPy is the reference."""
    net = Net()
    x, rows = net.input(2, 3, 2100, dtype="uint8"), net.input(2, 3, 1, dtype="uint8")
    matrix, each = net.input(3, 2100, dtype="uint8"), net.input(3, dtype="uint8")
    w, columns = net.integers((2, 2100, 3)), net.integers((2, 1, 3))
    w[..., 0], columns[..., 0] = -128, 127  # These sums are too large for a float32.
    net.output(
        net.op("MatMulInteger", x, w, rows, columns),
        net.op("MatMulInteger", x, w[0], rows, columns[0, 0]),
        net.op("MatMulInteger", matrix, w[0], each),
        net.op("MatMulInteger", matrix, w[0, :, 0], np.uint8(3), np.int8(127)),
    )

    def exact(_, feeds):
        wide = w.astype(np.int32) - columns
        for a, a_zero, b, b_zero in ([v.astype(np.int32) for v in f.values()] for f in feeds):
            by_rows = (b - b_zero[:, None]) @ w[0]
            yield (a - a_zero) @ wide, (a - a_zero) @ wide[0], by_rows, (b - 3) @ wide[0, :, 0]

    assert_matches(net, tmp_path, lambda *given: list(exact(*given)))


def test_onnxruntimes_fused_operators(tmp_path):
    net = Net()
    x, q = net.input(2, 3, 19), net.input(3, 19, dtype="uint8")
    scale, zero = net.op("Abs", net.input(1)), net.input(1, dtype="uint8")
    w, scales, bias = net.integers((19, 5)), net.scales(0.01, 5), net.random.normal(size=5)
    for kind, *operands in (
        ("DynamicQuantizeMatMul", x, w, scales, net.integers(5), bias),
        ("DynamicQuantizeMatMul", x, net.integers((19, 5), "uint8"), scales[:1]),
        ("MatMulIntegerToFloat", q, w, scale, scales, zero, net.integers(5), bias),
        ("MatMulIntegerToFloat", q, w, [0.01], scales),
    ):
        net.output(net.op(kind, *operands, domain=MICROSOFT))
    assert str(assert_matches(net, tmp_path, atol=2e-4)).count("qnn.dense") == 4


def test_quantised_operators_with_parameters_from_run_time(tmp_path):
    net = Net(opset=21)

    def grid(typical, *shape, dtype="uint8"):
        scale = net.op("Mul", net.op("Add", net.op("Abs", net.input(*shape)), 0.5), typical)
        return scale, net.input(*shape, dtype=dtype)

    x, image = net.input(2, 3, 4), net.input(1, 2, 5, 4, dtype="uint8")
    for dtype, shape in (("uint8", ()), ("int8", (3,)), ("int16", (3,)), ("uint16", ())):
        levels = net.quantize(x, own := grid(0.01, *shape, dtype=dtype))
        net.output(levels, net.dequantize(levels, own))
    data, result = grid(0.02), grid(2.0)
    kernel = net.input(3, 2, 2, 2, dtype="uint8"), grid(0.1, 3)[0], net.input(dtype="uint8")
    bias = net.op("Cast", net.input(3, dtype="int16"), to=6)
    net.output(net.op("QLinearConv", image, *data, *kernel, *result, bias, pads=[1, 0, 0, 1]))
    for weights, shape in (
        (net.input(4, 3, dtype="uint8"), (3,)),
        (net.integers((4, 3), "uint8"), ()),
    ):
        net.output(net.op("QLinearMatMul", image, *data, weights, *grid(0.1, *shape), *result))
    assert_matches(net, tmp_path, oracle.unfused)


def test_open_rows_give_the_bits_of_fixed_ones(tmp_path):
    net = Net()
    net.output(dynamic_layer(net, x := net.input("batch", "length", 37), 37, 21))
    model = tenfold.load(net.save(tmp_path), shapes={x: (range(1, 4), range(1, 41), 37)})
    run = model.compile()
    feeds = [{x: np.float32(net.random.normal(size=(*n, 37)))} for n in ((1, 1), (3, 7), (2, 40))]
    for feed, (expected,) in zip(feeds, oracle.unfused(net.model(), feeds), strict=True):
        np.testing.assert_array_equal(run(feed[x]), expected, strict=True)
    cascadelake = model.compile("llvm -mtriple=x86_64-linux-gnu -mcpu=cascadelake")
    assert "vpdpbusd" in cascadelake.get_source("asm")
