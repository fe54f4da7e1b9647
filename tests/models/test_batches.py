"""`batch=` on a file that was exported for one sample."""

import numpy as np
import pytest

import tenfold
from tenfold.errors import TenfoldError
from tests.deployment.machines import run_self_test
from tests.onnx import oracle
from tests.onnx.support import Net
from tests.tflite import support as tflite


def one_sample(first=1):
    """It flattens to constants, takes the range of a whole sample, and drops the batch axis."""
    net = Net()
    x, shared = net.input(first, 2, 3), net.input(6, 4)
    scores = net.op("MatMul", net.op("Reshape", x, [1, -1]), shared)
    return net.output(
        net.op("Div", scores, net.op("ReduceMax", x, keepdims=0)), net.op("Reshape", scores, [2, 2])
    )


@pytest.mark.parametrize(("first", "batch"), [(1, 3), (1, range(1, 5)), ("N", 3)])
def test_each_sample_gets_the_result_of_a_single_call(tmp_path, first, batch):
    net = one_sample(first)
    tenfold.load(net.save(tmp_path), batch=batch).save(tmp_path / "m.mlir")
    model = tenfold.load(tmp_path / "m.mlir")
    shapes = [info.shape for info in (*model.inputs, *model.outputs)]
    assert shapes == [(batch, 2, 3), (6, 4), (batch, 4), (batch, 2, 2)]
    ((x, shared),) = (feed.values() for feed in net.feeds(1))
    x = net.random.normal(size=(3, 2, 3)).astype(np.float32)
    singles = oracle.runtime(net.model(), [{"x0": each[None], "x1": shared} for each in x])
    scaled, squares = model.compile()(x, shared)
    np.testing.assert_allclose(scaled, [each[0][0] for each in singles], 1e-5, 1e-6)
    np.testing.assert_allclose(squares, [each[1] for each in singles], 1e-5, 1e-6)


def test_samples_of_an_open_length_run_from_c(tmp_path):
    net = Net()
    path = net.output(net.op("Softmax", net.input(1, "t"))).save(tmp_path)
    model = tenfold.load(path, batch=range(1, 9), shapes={"x0": (1, range(1, 20))})
    assert model.outputs[0].shape == (range(1, 9), range(1, 20))
    powers = np.exp(x := net.random.normal(size=(5, 11)).astype(np.float32))
    np.testing.assert_allclose(model.compile()(x), powers / powers.sum(1, keepdims=True), 1e-5)
    tenfold.export(model, tmp_path, "m", self_test=True)
    run_self_test("llvm", tmp_path, "m")


@pytest.mark.parametrize("open_axes", [(), (0,)])
def test_a_tflite_reshape_to_one_row_keeps_the_samples_apart(tmp_path, open_axes):
    net = tflite.Net()
    x = net.input([1, 2, 3], "int8", 0.05, 1, open_axes=open_axes)
    flat = net.op("RESHAPE", [x, net.constant([1, -1])], net.tensor([1, 6], "int8", 0.05, 1))
    net.result("ADD", [flat, net.random([1, 6], "int8", 0.05, 0)], "int8", 0.1, 3)
    (batch,) = net.random_inputs(4)
    singles = np.concatenate([tflite.litert(net, [each[None]])[0] for each in batch])
    tflite.assert_equal(tflite.compiled(net.save(tmp_path), batch=4)([batch]), [singles])


@pytest.mark.parametrize(
    "build",
    [
        lambda net, x: net.op("Softmax", x, axis=0),
        lambda net, x: net.op("ReduceMean", net.op("Transpose", net.op("Relu", x)), [1]),
    ],
)
def test_a_layer_that_mixes_samples_is_refused_by_name(tmp_path, build):
    net = Net()
    path = net.output(name := build(net, net.input(1, 4))).save(tmp_path)
    with pytest.raises(TenfoldError, match=f"layer '{name}' works along the batch axis"):
        tenfold.load(path, batch=2)


def test_a_batch_needs_an_axis(tmp_path):
    net = Net()
    path = net.output(net.op("Relu", net.input(3, 4))).save(tmp_path)
    with pytest.raises(TenfoldError, match="no input has a first axis that is open or of size 1"):
        tenfold.load(path, batch=2)
