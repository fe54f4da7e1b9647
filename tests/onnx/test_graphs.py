"""Functions, graphs in attributes, and the layers of float models."""

import numpy as np
import onnx.parser
import pytest

import tenfold
from tests.onnx import oracle
from tests.onnx.support import Net, assert_matches, results

HEAD = '<ir_version: 10, opset_import: ["" : 20, "my" : 1]>'
FUNCTION = '<domain: "my", opset_import: ["" : 20, "my" : 1]>'


def saved(folder, text):
    onnx.save(model := onnx.parser.parse_model(f"{HEAD}\n{text}"), path := folder / "net.onnx")
    return model, path


def layers_of(model):
    return {name: model.layer(name).operator for name in model.layers}


def test_local_functions(tmp_path):
    """They nest, hand attributes on, have defaults, and may lack an input or an output."""
    proto, path = saved(
        tmp_path,
        f"""net (float[2, 2] x) => (float[2, 2] y, float[2, 2] z)
        <float[2, 2] w = {{1, -2, 3, 0.5}}> {{
            a = my.Block <slope = 0.5> (x, w)
            y = my.Block <slope = 0.25> (a, w)
            z, same = my.Leaky (x)
        }}
        {FUNCTION} Block <slope> (x, w) => (y) {{
            p = MatMul (x, w)
            r, same = my.Leaky <alpha: float = @slope> (p)
            y = MatMul (r, w)
        }}
        {FUNCTION} Leaky <alpha: float = 2.0> (x, low) => (y, same) {{
            clipped = Clip (x, low)
            y = LeakyRelu <alpha: float = @alpha> (clipped)
            same = Identity (x)
        }}""",
    )
    model, feed = tenfold.load(path), {"x": np.float32([[1, -2], [-3, 4]])}
    (expected,) = oracle.unfused(proto, [feed])
    np.testing.assert_array_equal(results(model.compile(), feed), expected)
    assert list(model.layers) == ["a/r", "a", "y/r", "y", "z"]
    assert [model.layer(name).source for name in model.layers] == [None, "a", None, "y", "z"]


def test_operators_that_onnx_defines_as_functions(tmp_path):
    net = Net(opset=18)
    x, labels = net.input(3, 5, 4), np.int64([[0, 4, 1, 1]] * 3)
    net.output(net.op("CenterCropPad", x, [2, 7], axes=[1, 2]))
    net.output(net.op("SoftmaxCrossEntropyLoss", x, labels, reduction="none", ignore_index=1))
    assert_matches(net, tmp_path, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = my.F (x)", "nest more than 48 deep"),
        ("y = my.Odd (x)", r"its inner node 'y' \(Odd\): the operator is not supported"),
        ("y = Relu (outer)", "nothing computes tensor 'outer'"),
    ],
)
def test_bad_functions(tmp_path, body, cause):
    graph = "net (float[2] outer) => (float[2] y) { y = my.F (outer) }"
    _, path = saved(tmp_path, f"{graph} {FUNCTION} F (x) => (y) {{ {body} }}")
    with pytest.raises(tenfold.TenfoldError, match=cause):
        tenfold.load(path)


def test_only_the_branch_that_runs_must_be_supported(tmp_path):
    graph = """net (float[2] x, bool given) => (float[2] y) <bool known = {1}> {
        y = If <then_branch = a () => (float[2] r) { r = Neg (x) },
                else_branch = b () => (float[2] r) { r = my.Odd (x) }> (known)
    }"""
    run = tenfold.load(saved(tmp_path, graph)[1]).compile()
    assert run(np.float32([1, -2]), np.array(False)).tolist() == [-1, 2]
    with pytest.raises(tenfold.TenfoldError, match=r"not supported: my\.Odd"):
        tenfold.load(saved(tmp_path, graph.replace("(known)", "(given)"))[1])


def test_a_refusal_goes_on_from_stated_types(tmp_path):
    _, path = saved(
        tmp_path,
        """net (float[4] x, string[1] text) => (float[2] y, int64[1, n] z, float[2] r, string[1] t)
        <float[2] odd> {
            a, b = Split <num_outputs = 2> (x)
            odd = my.Odd (b)
            y = Relu <slope = 1> (odd)
            z = NonZero (a)
            r = RandomUniformLike (a)
            t = Identity (text)
        }""",
    )
    with pytest.raises(tenfold.TenfoldError) as caught:
        tenfold.load(path)
    for cause in ("type STRING", "(my.Odd)", "slope = 1", "depends on the data", "is random"):
        assert cause in str(caught.value)
    assert "outputs=['b', 'a']" in str(caught.value)
    run = tenfold.load(path, outputs=["b", "a"]).compile()
    assert np.concatenate(run(np.float32([1, 2, 3, 4]))).tolist() == [3, 4, 1, 2]


def test_open_sizes_that_do_not_fit_are_not_blamed_on_the_file(tmp_path):
    net = Net()
    net.output(net.op("Concat", net.input(1, "n"), np.ones((1, 3)), axis=0))
    with pytest.raises(tenfold.TenfoldError, match="outside axis 0; give the inputs other sizes"):
        tenfold.load(net.save(tmp_path), shapes={"x0": (1, 4)})


def test_layers_among_floats_and_bytes(tmp_path):
    net = Net()

    def conv(x, weights=None):
        return net.op("Conv", x, weights or net.random.normal(size=(2, 2, 1, 1)))

    first = net.op("Relu", net.normalize(conv(net.input(1, 2, 4, 4)), 2, 1))
    side = conv(net.op("Pad", first, [0] * 8))
    joined = net.op("Relu", net.op("Add", side, conv(first)))
    pooled = net.op("MaxPool", joined, kernel_shape=[2, 2])
    levels = net.quantize(pooled, grid := net.grid(0.1))
    moved = net.op("MaxPool", net.dequantize(levels, grid), kernel_shape=[2, 2])
    real = net.op("Tanh", conv(moved, net.weights((2, 2, 1, 1), np.float32(0.001))))
    mask = net.op("Greater", last := conv(real), 0.0)
    net.output(output := net.op("Where", mask, last, -1.0))
    model = assert_matches(net, tmp_path, oracle.unfused, atol=1e-5)
    expected = {first: "Conv", side: "Conv", joined: "Conv", levels: "MaxPool", real: "Conv"}
    assert layers_of(model) == {**expected, output: "Conv"}
    assert "qnn.conv2d" in str(model)


def test_an_axis_with_the_label_of_the_batch_is_the_batch(tmp_path):
    net = Net()
    net.output(net.op("Add", net.input(2, "rows", 4), net.input("rows", 4)))
    path = net.save(tmp_path)
    assert tenfold.load(path).inputs[0].shape == (2, 1, 4)
    state, x = net.feeds(1, batch=3)[0].values()
    np.testing.assert_array_equal(
        tenfold.load(path, batch=range(1, 5)).compile()(state, x), state + x
    )


def test_what_pytorch_writes_for_a_grid_and_a_spectrum_of_open_length(tmp_path):
    net = Net()
    x = net.input(1, "length")
    length = net.op("Cast", net.op("Gather", net.op("Shape", x), 1), to=1)
    net.output(net.op("Range", 0.0, length, 1.0), net.op("Range", length, -3.0, -2.0))
    net.output(net.op("STFT", x, 3, np.ones(4, np.float32)))
    run = tenfold.load(net.save(tmp_path), shapes={x: (1, range(4, 30))}).compile()
    for (signal,) in (net.feeds(1, size)[0].values() for size in (4, 17)):
        rising, falling, spectrum = run(signal)
        np.testing.assert_array_equal(rising, np.arange(signal.size))
        np.testing.assert_array_equal(falling, np.arange(signal.size, -3, -2))
        frames = np.lib.stride_tricks.sliding_window_view(signal, 4, 1)[:, ::3]
        np.testing.assert_allclose(spectrum @ [1, 1j], np.fft.rfft(frames), atol=1e-5)
