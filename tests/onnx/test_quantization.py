"""The less common forms of quantised ONNX: blocks, other widths, and what does not fuse."""

import re

import numpy as np
import pytest
from onnx import TensorProto

import tenfold
from tests.onnx import oracle
from tests.onnx.support import MICROSOFT, Net, assert_matches


def nibbles(net, values, signed=True):
    """An initializer of 4-bit integers."""
    bits = np.unpackbits(np.uint8(values & 15).reshape(-1, 1), axis=1, count=4, bitorder="little")
    tensor = TensorProto(
        name=f"c{len(net.initializers)}",
        data_type=TensorProto.INT4 if signed else TensorProto.UINT4,
        dims=np.shape(values),
        raw_data=np.packbits(bits, bitorder="little").tobytes(),
    )
    net.initializers.append(tensor)
    return tensor.name


def test_blocks_and_other_widths(tmp_path):
    net = Net(opset=21)
    x, halves = net.input(3, 7, 2), net.input(3, 7, 2, dtype="float16")

    def pair(real, scale, zero_point, **options):
        levels = net.op("QuantizeLinear", real, scale, zero_point, **options)
        net.output(net.op("DequantizeLinear", levels, scale, zero_point, **options))

    pair(x, net.scales(0.02, (3, 3, 2)), net.integers((3, 3, 2)), block_size=3)
    pair(x, net.scales(0.02, (3, 7, 1)), net.integers((3, 7, 1), "uint8"), axis=-1, block_size=9)
    pair(x, net.scales(5e-5, 7), net.integers(7, "int16"))
    pair(x, net.scales(5e-5), np.uint16(30000))
    pair(x, net.scales(0.2, 7), nibbles(net, np.arange(7) - 3))
    pair(x, net.scales(0.2), nibbles(net, np.array(9), signed=False))
    pair(halves, np.float16(0.013), np.int8(-3))
    net.output(net.op("DequantizeLinear", net.input(5, dtype="int32"), 0.3))
    assert_matches(net, tmp_path, oracle.unfused)


def test_four_bit_integers_do_not_pass_for_bytes(tmp_path):
    net = Net(opset=21)
    levels = net.op("QuantizeLinear", net.input(4), 1.0, output_dtype=TensorProto.INT4)
    net.output(levels, net.op("Add", nibbles(net, np.arange(4)), net.input(4, dtype="int8")))
    with pytest.raises(tenfold.TenfoldError, match="reads integers of 4 bits") as caught:
        tenfold.load(net.save(tmp_path))
    assert "holds integers of 4 bits" in str(caught.value)


def test_four_bit_integers_are_cast_to_bytes(tmp_path):
    net = Net(opset=21)
    levels = net.op("QuantizeLinear", net.input(4), 1.0, output_dtype=TensorProto.INT4)
    sides = (net.op("Cast", x, to=TensorProto.INT8) for x in (levels, nibbles(net, np.arange(4))))
    run = tenfold.load(net.output(net.op("Add", *sides)).save(tmp_path)).compile()
    assert run(np.float32([-20, -1, 2, 20])).tolist() == [-8, 0, 4, 10]


def test_products_with_a_scale_for_each_channel_in_any_rank(tmp_path):
    net = Net(opset=21)
    grid, result = net.grid(0.03), net.grid(0.2)
    x, scales = net.input(2, 2, 3, 4, 5, dtype="int8"), net.scales(0.01, 3)
    weights = net.integers((3, 2, 2, 2, 3)), scales, np.zeros(3, np.int8)
    bias = net.random.integers(-3000, 3000, 3, np.int32)
    net.output(net.op("QLinearConv", x, *grid, *weights, *result, bias, pads=[1, 0, 1, 0, 1, 1]))
    stack = net.integers((3, 5, 4)), net.scales(0.01, (3, 1, 4)), net.integers((3, 1, 4))
    net.output(net.op("QLinearMatMul", x, *grid, *stack, *result))
    real = net.dequantize(x, grid)
    for weights in (
        net.weights((3, 5, 4), net.scales(0.01, 4), -1),
        net.dequantize(nibbles(net, net.integers((5, 4))), [net.scales(0.1, 4)]),
    ):
        net.output(net.quantize(net.op("MatMul", real, weights), result))
    text = str(assert_matches(net, tmp_path, oracle.unfused))
    assert "xf32>" not in "".join(
        x for x in text.splitlines() if "nn.matmul" in x or "nn.conv" in x
    )


def test_what_has_no_integer_kernel_runs_in_floats(tmp_path):
    net = Net(opset=21)
    real = net.input(1, 4, 6)
    x = net.qdq(real, net.grid(0.03))
    by_channel = net.qdq(real, (net.scales(0.03, 4), np.zeros(4, np.int8)))
    blocks = net.dequantize(
        nibbles(net, net.integers((6, 3))), [net.scales(0.1, (2, 3))], axis=0, block_size=4
    )
    for result in (
        net.op("MatMul", net.weights((3, 4), net.scales(0.01, 3)), x),
        net.op("MatMul", x, net.weights((6, 3), net.scales(0.01, 6))),
        net.op("MatMul", real, net.weights((6, 3), net.scales(0.01, 3), 1)),
        net.op("MatMul", x, blocks),
        net.op(
            "MatMul",
            net.qdq(real, (np.float32(1e-4), np.int16(5))),
            net.weights((6, 3), np.float32(0.01)),
        ),
        net.op("Conv", by_channel, net.weights((3, 4, 2), np.float32(0.01))),
        net.op("Conv", x, net.weights((3, 4, 2), np.float32(0.01)), net.input(3)),
        net.op("ConvTranspose", x, net.weights((4, 3, 2), net.scales(0.01, 3), 1), strides=[2]),
        net.op("LayerNormalization", x, net.weights(6, np.float32(0.01))),
        net.op("LogSoftmax", x),
        net.op("ReduceSum", x, [1]),
        net.op("CumSum", x, np.int64(2)),
        net.op("Max", x, by_channel),
    ):
        net.output(net.qdq(result, (np.float32(2**-10), np.int16(0))))
    assert_matches(net, tmp_path, oracle.unfused, atol=2**-10)


def test_functions_and_moves_between_quantisers(tmp_path):
    net = Net(opset=21)
    grid = net.grid(0.03)
    x = net.qdq(net.input(1, 4, 2, 6), grid)
    for result in (
        *(net.op(kind, x) for kind in ("Erf", "Gelu", "Softplus", "Sin", "Abs", "Elu", "Mish")),
        net.op("DepthToSpace", x, blocksize=2),
        net.op("Tile", x, [1, 1, 2, 1]),
        net.op("Pad", x, [0, 0, 1, 2, 0, 0, 1, 0], mode="reflect"),
        net.op("Gather", x, [[5, 0], [-1, 2]], axis=3),
        net.op("ReduceMax", x, [3]),
    ):
        net.output(net.quantize(result, grid))
    other, choice = net.grid(0.05), net.op("Greater", net.input(6), 0.0)
    sides = net.input(2, 6, dtype="int8"), *grid, net.input(2, 1, dtype="int8"), *other
    net.output(net.op("QLinearWhere", choice, *sides, *other, domain=MICROSOFT))
    assert_matches(net, tmp_path, oracle.unfused)


def test_a_gather_leaves_its_table_quantised(tmp_path):
    net = Net()
    indices = net.input(2, 3, dtype="int64")
    for scale_axis, axis in ((None, 0), (0, 0), (1, 0), (0, 1)):
        shape = (50, 4) if axis == 0 else (4, 50)
        count = None if scale_axis is None else shape[scale_axis]
        grid = net.scales(0.01, count), net.integers(count or ())
        table = net.dequantize(net.integers(shape), grid, axis=scale_axis or 0)
        net.output(net.op("Gather", table, indices, axis=axis))
    feeds = [{indices: np.int64([[0, 49, -50], [7, -1, 7]])}]
    text = str(assert_matches(net, tmp_path, oracle.unfused, feeds=feeds))
    assert not re.search("50x4xf32|4x50xf32", text)


def test_matmul_n_bits(tmp_path):
    net = Net()
    x, sizes = net.input(2, 3, 40), {"K": 40, "N": 5, "block_size": 16, "bits": 4}
    weights, scales = net.integers((5, 3, 8), "uint8"), net.scales(0.1, 15)
    for others in ((), (net.integers(10, "uint8"), None, net.scales(1, 5)), (net.scales(8, 15),)):
        net.output(net.op("MatMulNBits", x, weights, scales, *others, domain=MICROSOFT, **sizes))
    assert_matches(net, tmp_path, atol=2e-5)


def test_whole_floats_keep_their_meaning(tmp_path):
    """Weights that happen to be whole, after bytes that are cast, may be summed as integers."""
    net = Net()
    pixels = net.op(
        "Div",
        net.op("Sub", net.op("Cast", net.input(1, 2, 5, 5, dtype="uint8"), to=1), 127.5),
        64.0,
    )
    edges = net.random.integers(-2, 3, (3, 2, 3, 3)) * 1.0
    for x in (pixels, net.op("Relu", pixels), net.input(1, 2, 5, 5)):
        for pads in ([0] * 4, [1] * 4):
            net.output(net.op("Conv", x, edges, net.random.normal(size=3), pads=pads))
    net.output(net.op("Pad", pixels, [0, 0, 1, 0, 0, 0, 0, 1], 0.3))
    assert_matches(net, tmp_path, atol=1e-5)
