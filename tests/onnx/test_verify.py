"""`tenfold verify` against onnxruntime, and against the QONNX executor."""

import numpy as np
import onnx
import pytest

from tenfold.cli import main
from tenfold.programs import verification
from tenfold.programs.references.onnx import LayerByLayer, exact_kernel_switch
from tests.onnx.support import MICROSOFT, Net


@pytest.mark.parametrize(
    ("error", "status", "verdict"),
    [
        (2e-5, 0, "equal to the QONNX executor, floats within 0.0001: the outputs and 2 layers"),
        (0.01, 1, "differs from the QONNX executor on 3 of 3 samples"),
    ],
)
def test_a_qonnx_model_is_compared_within_a_tolerance(
    tmp_path, monkeypatch, capsys, error, status, verdict
):
    def faulty(model, request, real=verification.compile_model):
        run = real(model, request)
        return run if len(run.outputs) > 1 else lambda x: run(x) + np.float32(error)

    monkeypatch.setattr(verification, "compile_model", faulty)
    net = Net(opset=13)
    x = net.op("MatMul", net.input(1, 5), net.random.normal(size=(5, 9)).astype(np.float32))
    x = net.op("MatMul", net.bipolar(x), net.bipolar(net.random.normal(size=(9, 4))))
    model = net.output(net.op("Mul", x, 0.3)).save(tmp_path)
    proto = onnx.load(model)
    (port,) = proto.graph.output
    port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, (1, 4)))
    onnx.save(proto, model)
    assert main(["verify", str(model), "--samples", "3"]) == status
    assert capsys.readouterr().out.startswith(verdict)


def _correct_but_not_exact():
    """Every output is a place where onnxruntime's default answer need not be the file's."""
    net = Net()
    grid, other = (np.float32(0.05), np.uint8(120)), (np.float32(0.043), np.uint8(120))
    x = net.qdq(net.input(1, 4, 9, 9), grid)
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}
    deep = x
    for _ in range(3):  # Halves are common at these scales, and a float sum falls to either side.
        deep = net.op("Conv", deep, net.weights((4, 4, 3, 3), np.float32(1 / 300)), pads=[1] * 4)
        deep = net.qdq(net.op("Relu", deep), grid)
    weights = net.integers((2, 4, 1, 1)), np.float32(2**-25), np.int8(0)
    bytes_ = net.input(1, 4, 3, 3, dtype="uint8"), *grid
    sigmoid = net.op("Sigmoid", net.op("Mul", x, 9.0))
    return net.output(
        deep,
        sigmoid,
        net.op("ArgMax", sigmoid, axis=-1),
        net.op("Cast", sigmoid, to=6),
        net.op("TopK", sigmoid, [5], sorted=0, results=2)[0],
        net.qdq(x, other),
        net.qdq(net.op("AveragePool", x, **window), other),
        net.op("QLinearConv", *bytes_, *weights, *grid, np.int32([2**31 - 1, -(2**31)])),
    )


def test_an_output_may_also_feed_an_integer_kernel(tmp_path):
    net = Net()
    x = net.qdq(net.input(50, 3), (np.float32(0.01), np.int8(3)))
    net.output(x, net.qdq(net.op("Softmax", x), (np.float32(1 / 99.9), np.int8(-128))))
    assert main(["verify", str(net.save(tmp_path)), "--samples", "2"]) == 0


def test_a_branch_reads_the_layers_that_tenfold_computed():
    net = Net()
    y = net.op("Neg", net.input(3))
    side = onnx.helper.make_graph(
        [onnx.helper.make_node("Abs", [y], ["z"])], "side", [], [onnx.ValueInfoProto(name="z")]
    )
    chosen = net.op("If", net.input(dtype="bool"), then_branch=side, else_branch=side)
    ours = {y: np.float32([-4, 5, -6])}
    cut = LayerByLayer(net.output(chosen).model(), [(3,), ()], ours, "session.x64quantprecision")
    for answer in cut.run([np.zeros(3, np.float32), np.array(True)], ours)[chosen]:
        assert answer.tolist() == [4, 5, 6]


def test_correct_models_pass(tmp_path, capsys):
    assert main(["verify", str(_correct_but_not_exact().save(tmp_path))]) == 0
    verdict, inexact = capsys.readouterr().out.splitlines()
    assert verdict.startswith("equal to onnxruntime's exact kernels, floats within 0.0001")
    assert inexact.startswith("as the file defines them, but not bit for bit: 'sigmoid")


def test_a_pool_that_onnxruntime_cannot_fuse(tmp_path):
    net = Net()
    x = net.qdq(net.input(1, 2, 6, 6), grid := net.grid(0.05, "uint8"))
    net.output(net.qdq(net.op("AveragePool", x, kernel_shape=[2, 2], dilations=[2, 2]), grid))
    assert main(["verify", str(net.save(tmp_path)), "--samples", "2"]) == 0


def test_same_padding_and_products_that_onnxruntime_gets_wrong(tmp_path, capsys):
    net, grid = Net(), (np.float32(0.1), np.int8(3))
    x, same = net.input(1, 2, 12, 12, dtype="int8"), {"auto_pad": "SAME_UPPER"}
    real, weights = net.dequantize(x, grid), (net.integers((3, 2, 1, 1)), 0.01, np.int8(0))
    net.output(
        net.op("QLinearConv", x, *grid, *weights, *grid, strides=[4, 4], **same),
        net.op("ConvInteger", x, weights[0], strides=[6, 6], auto_pad="SAME_LOWER"),
        net.op("MaxPool", real, kernel_shape=[2, 2], dilations=[2, 2], **same),
        net.op("QLinearMul", x, *grid, x, *grid, 1e-9, grid[1], domain=MICROSOFT),
    )
    assert main(["verify", str(net.save(tmp_path)), "--samples", "2"]) == 0, capsys.readouterr()


@pytest.mark.parametrize("wrong", ["qgemm0_0", "quantizelinear3_0", "tanh5_0", "argmax6_0"])
def test_one_wrong_element_fails(tmp_path, monkeypatch, capsys, wrong):
    net = Net()
    x, grid = net.input(3, 8, dtype="int8"), net.grid(0.02)
    weights = net.integers((8, 5)), net.scales(0.003, 5), np.zeros(5, np.int8)
    x = net.op("QGemm", x, *grid, *weights, np.int32([9] * 5), *grid, domain=MICROSOFT, alpha=0.5)
    x = net.op("Tanh", net.qdq(net.op("Mul", net.dequantize(x, grid), 0.7), net.grid(0.014)))
    net.output(x, net.op("ArgMax", x))

    def faulty(model, request, real=verification.compile_model):
        def run(*inputs):
            results = list(compiled(*inputs))
            for info, array in zip(compiled.outputs, results, strict=True):
                if info.name == wrong:
                    array.flat[0] = array.flat[0] + 3e-4 if "tanh" in wrong else array.flat[0] ^ 1
            return results

        compiled = real(model, request)
        return run

    monkeypatch.setattr(verification, "compile_model", faulty)
    assert main(["verify", str(net.save(tmp_path)), "--samples", "3"]) == 1
    assert f"first in layer {wrong!r}" in capsys.readouterr().out


def _products(form, dtypes):
    """A matrix product with full-range int8 weights for each type of activation."""
    net = Net()
    x, scale = net.input(3, 60), np.float32(0.002)
    for dtype in dtypes:
        before, after = net.grid(0.03, dtype), net.grid(0.04, dtype)
        if form == "QDQ":
            x = net.qdq(net.op("MatMul", net.qdq(x, before), net.weights((60, 60), scale)), after)
        else:
            weights = net.integers((60, 60)), scale, np.int8(0)
            x = net.op("QLinearMatMul", net.quantize(x, before), *before, *weights, *after)
            x = net.dequantize(x, after)
    return net.output(x)


@pytest.mark.parametrize(
    ("form", "dtypes", "switch"),
    [
        ("QDQ", ["int8"], "session.qdqisint8allowed"),
        ("QDQ", ["uint8"], "session.x64quantprecision"),
        ("QDQ", ["int8", "uint8"], "session.x64quantprecision"),
        ("QOperator", ["int8"], "session.qdqisint8allowed"),
        ("QOperator", ["uint8"], "session.x64quantprecision"),
    ],
)
def test_onnxruntime_is_kept_from_saturating(tmp_path, capsys, form, dtypes, switch):
    net = _products(form, dtypes)
    assert exact_kernel_switch(net.model()) == switch  # With VNNI, either would give equal results.
    assert main(["verify", str(net.save(tmp_path)), "--samples", "8"]) == 0
    assert capsys.readouterr().out.startswith("equal to onnxruntime's exact kernels")


def test_float16_has_a_tolerance_of_its_own(tmp_path, capsys):
    net = Net()
    x = net.op("Cast", net.input(4, 33), to=onnx.TensorProto.FLOAT16)
    x = net.op("MatMul", x, net.random.normal(size=(33, 9)).astype(np.float16))
    net.output(net.op("Cast", net.op("Mul", x, net.op("Tanh", x)), to=onnx.TensorProto.FLOAT))
    assert main(["verify", str(net.save(tmp_path)), "--samples", "2"]) == 0
    assert "floats within 0.01:" in capsys.readouterr().out
