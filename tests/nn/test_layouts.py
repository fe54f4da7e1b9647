"""`nn-choose-layouts` changes no result, and leaves no transposes between convolutions."""

import numpy as np
import pytest
from xdsl.context import Context

import tenfold
from tenfold import nn, qnn, te
from tenfold.analysis.layers import model_function, needed_ops, returned
from tenfold.dialects.nn import TransposeOp
from tenfold.driver.model.model import Model
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.passes.nn.choose_layouts import ChooseLayoutsPass
from tests.nn.support import random


def small(*shape):
    """Integers, so that float sums are exact in any order."""
    return (random(shape, "int8") // 64).astype("float32")


def floats(x):
    a = nn.conv2d(x, small(6, 4, 3, 3), small(6), padding=1)
    b = nn.relu(nn.bias_add(a, small(6)))
    gate = nn.conv2d(nn.global_max_pool2d(b), small(6, 6, 1, 1))
    c = nn.concat([nn.multiply(gate, b), x], 1)
    d = nn.pad(nn.slice(c, [1, 0], [9, 4], axes=[1, 2]), [(0, 0), (0, 1), (1, 0), (0, 2)], 3)
    e = nn.add(nn.max_pool2d(d, 2, ceil_mode=True), small(5))
    line = nn.conv1d(nn.reshape(e, (-1, 9, 15)), small(4, 9, 2))
    flat = nn.clip(nn.flatten(line), -99, 99)
    return [a, b, gate, c, d, e, line, flat, nn.dense(flat, small(3, 56))]


def integers(x):
    scales, kernel = [0.5, 1, 2, 0.25], random((4, 4, 3, 1), "int8")
    q = qnn.quantize(x, 0.1, 3)
    sums = qnn.conv2d(q, kernel, 3, padding=(1, 0))
    a = qnn.requantize(sums, scales, 0, 50, 1, axis=1)
    a = qnn.requantize(qnn.conv2d(a, kernel, 1, padding=(1, 0)), 1, 0, 200, 1)
    b = qnn.add(q, a, scales, 0, 1, 1, 1, 0, lhs_axis=1)
    c = qnn.mul(b, te.constant(random((7,), "int8")), 1, 0, [1, 2] * 3 + [3], 0, 200, 0)
    d = qnn.softmax(c, 0.02, 1 / 256, -128, axis=1)
    e = qnn.dense(nn.flatten(nn.max(d, 2)), random((3, 28), "int8"))
    return [q, sums, a, b, c, d, e]


def unchanged(x, tensors):
    """Their values in a program whose schedule names every op, so that the pass changes none."""
    schedule = te.create_schedule([each.op for each in tensors])
    for stage in schedule.stages:
        if stage.op.input_tensors:
            stage.compute_root()
    results = [np.empty(each.shape, each.dtype) for each in tensors]
    tenfold.build(schedule, [x, *tensors])(small(2, 4, 5, 7), *results)
    return results


@pytest.mark.parametrize("network", [floats, integers])
def test_each_layer_keeps_its_value(network):
    builder = ModelBuilder("onnxruntime")
    x = builder.input("x", (2, 4, 5, 7), "float32")
    tensors = [builder.layer(each, f"t{n}", "Op", n) for n, each in enumerate(network(x))]
    module = builder.finish([Port("y", tensors[-1])])
    model = Model(module)
    found = model.compile(outputs=model.layers)(small(2, 4, 5, 7))
    for ours, wanted in zip(found, unchanged(x, tensors), strict=True):
        np.testing.assert_array_equal(ours, wanted, strict=True)

    # The input is transposed, and so are flattened floats, whose sum keeps its order.
    live = needed_ops(returned(model_function(module)))
    assert sum(isinstance(op, TransposeOp) for op in live) == 1 + (network is floats)
    once = str(module)
    ChooseLayoutsPass().apply(Context(), module)
    assert str(module) == once


def test_results_keep_their_layout_under_a_symbolic_batch():
    x, fixed = te.placeholder((te.var("n"), 4, 5, 7)), te.placeholder((2, 4, 5, 7))
    outputs, wanted = floats(x)[1::2], unchanged(fixed, floats(fixed))[1::2]
    found = [np.empty_like(each) for each in wanted]
    function = tenfold.build(te.create_schedule([each.op for each in outputs]), [x, *outputs])
    function(small(2, 4, 5, 7), *found)
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(ours, theirs)
