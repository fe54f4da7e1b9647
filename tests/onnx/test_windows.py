"""Float products and pools, with the attributes and types that ONNX's node tests leave out."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tenfold
from tests.models.open_nets import assert_has_bits_of_fixed_sizes
from tests.onnx.support import Net, assert_matches


def evaluator(model, feeds):
    """For what onnxruntime has no kernel of."""
    return [ReferenceEvaluator(model).run(None, feed) for feed in feeds]


def test_convolutions(tmp_path):
    net = Net()
    normal = net.random.standard_normal
    line, image, volume = net.input(2, 4, 11), net.input(1, 4, 7, 9), net.input(1, 2, 4, 5, 6)
    net.output(
        net.op("Conv", line, net.input(6, 2, 3), net.input(6), group=2, dilations=[3], pads=[9, 0]),
        net.op("Conv", image, normal((19, 4, 2, 3)), strides=[2, 3], auto_pad="SAME_LOWER"),
        net.op("Conv", image, normal((8, 1, 3, 3)), normal(8), group=4, pads=[1, 0, 2, 1]),
        net.op("Conv", volume, normal((3, 2, 2, 3, 2)), strides=[1, 2, 2], pads=[1] * 6),
    )
    assert_matches(net, tmp_path, atol=2e-5)


def test_transposed_convolutions(tmp_path):
    net = Net()
    normal, image = net.random.standard_normal, net.input(1, 4, 3, 5)
    for options in (
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER", "output_padding": [1, 0]},
        {"auto_pad": "VALID", "dilations": [2, 2]},
        {"output_shape": [4, 15]},
        {"output_shape": [8, 13], "auto_pad": "SAME_UPPER"},
        {"pads": [2, 0, 1, 3], "output_padding": [1, 2]},
    ):
        factors = image, normal((4, 3, 3, 2)), normal(6)
        net.output(net.op("ConvTranspose", *factors, strides=[2, 3], group=2, **options))
    net.output(net.op("ConvTranspose", net.input(2, 3, 7), net.input(3, 1, 40), strides=[16]))
    assert_matches(net, tmp_path, atol=2e-5)


def test_matrix_products(tmp_path):
    net = Net()
    a, b = net.input(5, 3), net.input(7, 5)
    for bias in (net.input(7), net.input(3, 1), net.input(), np.arange(7.0), np.ones((3, 7))):
        net.output(net.op("Gemm", a, b, bias, transA=1, transB=1, alpha=0.3, beta=-2.0))
    net.output(
        net.op("Gemm", b, net.random.normal(size=(5, 4)), net.input(4)),
        net.op("MatMul", net.input(2, 1, 4, 5), net.input(3, 5, 2)),
        net.op("MatMul", net.input(5), net.input(3, 5, 2)),
        net.op("MatMul", b, net.input(5)),
        net.op("Add", net.op("MatMul", net.input(3, 0), net.input(0, 7)), net.input(7)),
        net.op("Gemm", net.input(3, 0), net.input(0, 7), np.arange(7.0)),
    )
    assert_matches(net, tmp_path, atol=2e-5)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "uint64"])
def test_other_types(tmp_path, dtype):
    """The sums are whole numbers that float16 holds, though it cannot hold every partial one."""
    net = Net()
    a, b, c = (net.input(*shape, dtype=dtype) for shape in ((2, 3), (3, 2), (2,)))
    net.output(net.op("MatMul", a, b), net.op("Gemm", a, b, c, alpha=2.0, beta=3.0))
    lhs, rhs = np.array([[2048, 1, 1], [3, 4, 5]]), np.array([[1, 0], [1, 2], [1, 2]])
    wanted = [lhs @ rhs, 2 * lhs @ rhs + [12, 0]]
    if "float" in dtype:
        rows, columns = net.op("Reshape", a, [1, 2, 3]), net.op("Transpose", b)
        net.output(net.op("Conv", rows, net.op("Reshape", columns, [1, 2, 3])))
        wanted.append(np.sum(lhs * rhs.T).reshape(1, 1, 1))
    run = tenfold.load(net.save(tmp_path)).compile()
    results = run(lhs.astype(dtype), rhs.astype(dtype), np.array([4, 0], dtype))
    for result, expected in zip(results, wanted, strict=True):
        np.testing.assert_array_equal(result, expected.astype(dtype), strict=True)


def test_pools(tmp_path):
    net = Net()
    line, volume = net.input(2, 3, 11), net.input(1, 2, 5, 6, 7)
    box = {"kernel_shape": [2, 3, 2], "strides": [2, 2, 3], "pads": [1, 1, 0, 0, 1, 1]}
    net.output(
        net.op("AveragePool", volume, **box, ceil_mode=1),
        net.op("AveragePool", line, kernel_shape=[3], dilations=[2], pads=[2, 1]),
        net.op("LpPool", volume, **box, p=3),
        net.op("LpPool", line, kernel_shape=[4], strides=[3], ceil_mode=1),
        net.op("GlobalLpPool", line, p=1),
        net.op("GlobalMaxPool", volume),
        net.op("LRN", net.input(1, 7, 2, 3), size=5, alpha=0.7, beta=0.6, bias=2.0),
    )
    assert_matches(net, tmp_path, atol=1e-5)


def test_a_window_over_the_whole_of_an_open_image(tmp_path):
    net = Net()
    net.output(net.op("AveragePool", net.input(1, 9, 5, "w"), kernel_shape=[5, 5]))
    path = net.save(tmp_path)
    run = tenfold.load(path, shapes={"x0": (1, 9, 5, range(5, 9))}).compile()
    assert_has_bits_of_fixed_sizes(path, run, net.feeds(1, batch=5)[0])


def test_the_indices_of_a_max_pool(tmp_path):
    """Bytes tie often, and the first must win."""
    net = Net()
    image = net.op("Cast", net.input(2, 3, 7, 9), to=3)
    for options in (
        {"strides": [2, 3], "ceil_mode": 1, "storage_order": 1},
        {"pads": [2, 1, 1, 1], "dilations": [2, 3]},
        {"strides": [4, 6], "auto_pad": "SAME_UPPER"},
    ):
        net.output(*net.op("MaxPool", image, kernel_shape=[3, 2], results=2, **options))
    volume = net.input(1, 2, 3, 4, 5)
    net.output(*net.op("MaxPool", volume, kernel_shape=[2, 2, 3], storage_order=1, results=2))
    assert_matches(net, tmp_path)


def test_unpooling(tmp_path):
    net = Net()
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
    pooled = net.op("MaxPool", net.input(2, 3, 7, 8), results=2, **window)
    spread = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    net.output(
        net.op("MaxUnpool", *pooled, **window),
        net.op("Col2Im", net.input(2, 12, 15), [5, 6], [3, 2], **spread),
    )
    assert_matches(net, tmp_path, atol=1e-6)


def test_unpooling_checks_its_indices(tmp_path):
    net = Net()
    inputs = net.input(1, 1, 2), net.input(1, 1, 2, dtype="int64")
    net.output(net.op("MaxUnpool", *inputs, kernel_shape=[2], strides=[2]))
    run, values = tenfold.load(net.save(tmp_path)).compile(), np.float32([[[5, 7]]])
    assert run(values, np.int64([[[3, 0]]])).tolist() == [[[7, 0, 0, 5]]]
    with pytest.raises(tenfold.TenfoldError, match="an index is out of bounds"):
        run(values, np.int64([[[0, 4]]]))


def test_scales_and_shifts_fold_into_products(tmp_path):
    net = Net()
    normal, image = net.random.standard_normal, net.input(1, 4, 5, 6)
    padded = net.op("Pad", image, [0, 0, 1, 2, 0, 0, 0, 1])
    for product in (
        net.op("Conv", padded, normal((6, 2, 3, 3)), normal(6), group=2, pads=[1] * 4),
        net.op("ConvTranspose", image, normal((4, 3, 2, 3)), group=2, strides=[2, 2]),
    ):
        net.output(net.op("Sub", 0.5, net.normalize(product, 6, 2)))
    net.output(net.op("Div", net.op("MatMul", image, normal((6, 3))), [2.0, -3.0, 5.0]))
    text = str(assert_matches(net, tmp_path, atol=2e-5))
    assert "nn.elementwise" not in text
    assert "nn.pad" not in text


def test_a_deformable_convolution(tmp_path):
    net = Net()
    x, w, bias = net.input(2, 4, 4, 5), net.input(6, 2, 2, 3), net.input(6)
    offsets, mask = net.op("Mul", net.input(2, 24, 2, 3), 2.0), net.input(2, 12, 2, 3)
    options = {"group": 2, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2]}
    net.output(net.op("DeformConv", x, w, offsets, bias, mask, pads=[1, 1, 0, 1], **options))
    assert_matches(net, tmp_path, evaluator, atol=2e-5, feeds=net.feeds(1))
