"""Tuning logs store choices by key, so each key must keep its meaning."""

import re

import numpy as np

from tenfold import qnn, te
from tenfold.driver.passes import run_passes
from tenfold.passes.pipelines import tensors_to_loops
from tenfold.passes.qnn.to_te import lower_and_plan
from tenfold.passes.sched.auto import Choices
from tenfold.target.cpu import parse_target

TUNED = {
    "q0.lanes": 8,
    "q0.pixels": 7,
    "q0.staged_bytes": 12288,
    "q1.registers": 1,
    "q1.pixels": 5,
    "q1.parallel": 0,
    "11.vectors": 2,
    "11.rows": 4,
}


def three_products():
    """A depthwise convolution, a pointwise one, and a float product."""
    X = te.placeholder((1, 28, 28, 32), "int8")
    layouts = {"data_layout": "NHWC", "kernel_layout": "OHWI"}
    A = qnn.conv2d(X, np.ones((32, 3, 3, 1), np.int8), padding=1, groups=32, **layouts)
    B = qnn.conv2d(qnn.requantize(A, 1, 0, 64, 0), np.full((48, 1, 1, 32), 99, np.int8), **layouts)
    W, k = te.placeholder((48, 40), "float32"), te.reduce_axis((0, 48))
    Y = te.compute(
        (28, 28, 40), lambda h, w, j: te.sum(B[0, h, w, k].astype("float32") * W[k, j], k)
    )
    return te.create_schedule(Y.op).to_module([X, W, Y])


def test_the_choices_of_the_first_logs_still_apply():
    module, choices = three_products(), Choices(TUNED)
    lower_and_plan(module.ops.first, parse_target("x86-64-v3 -num-cores=2"), choices)
    values = {key: knob.value for key, knob in choices.asked.items()}
    assert values.items() >= TUNED.items()
    run_passes(module, tensors_to_loops())
    buffers = re.findall(r"memref.alloca?\(\).*memref<([\dx]+)x[if]\d+>", str(module))
    assert {"1x1x7x8", "1x1x5x1x1x8", "1x4x16"} <= set(buffers)
    assert str(module).count('"parallel"') == 2
