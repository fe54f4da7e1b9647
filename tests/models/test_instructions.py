"""Whole models reach the target's dot instruction, from every frontend."""

import re

import numpy as np
import pytest

import tenfold
from tenfold import tvm
from tenfold.tvm import relay
from tests.onnx import support as onnx
from tests.tflite import support as tflite

X86 = "llvm -mtriple=x86_64-linux-gnu -mcpu="
INSTRUCTIONS = {
    X86 + "cascadelake": "vpdpbusd",
    "x86-64-v3": "vpmaddwd",
    "cortex-a76": "sdot",
    "cortex-m4": "smlad",
}


def tflite_convolution(folder, target):
    net = tflite.Net()
    x = net.input([1, 7, 7, 8], "int8", 0.05, -3)
    weights = net.weights([8, 3, 3, 8], "int8", 0.05)
    y = net.output([1, 5, 5, 8], "int8", 0.2, 2)
    net.op("CONV_2D", [x, *weights], y, padding=tflite.VALID, strideH=1, strideW=1)
    return tenfold.load(net.save(folder)).compile(target)


def onnx_convolution_and_softmax(folder, target):
    net = onnx.Net()
    x = net.qdq(net.input(1, 8, 7, 7), net.grid(0.03))
    x = net.op("Conv", x, net.weights((8, 8, 3, 3), net.scales(0.004, 8)))
    net.output(net.op("Softmax", net.qdq(x, net.grid(0.04)), axis=1))
    return tenfold.load(net.save(folder)).compile(target)


def relay_convolution(folder, target):
    zero, one = relay.const(0), relay.const(1.0)
    kernel = relay.const(np.random.default_rng(0).integers(-127, 128, (8, 8, 3, 3), np.int8))
    x = relay.var("x", shape=(1, 8, 7, 7), dtype="int8")
    x = relay.qnn.conv2d(x, kernel, relay.const(3), zero, one, one, (3, 3), 8)
    x = relay.qnn.requantize(x, relay.const(1 / 512), zero, one, zero)
    return relay.build(tvm.IRModule.from_expr(x), target).get_lib()


@pytest.mark.parametrize("target", INSTRUCTIONS)
@pytest.mark.parametrize(
    "compiled", [tflite_convolution, onnx_convolution_and_softmax, relay_convolution]
)
def test_a_convolution_uses_the_dot_instruction(tmp_path, compiled, target):
    assembly = compiled(tmp_path, target).get_source("asm")
    assert re.search(rf"\b{INSTRUCTIONS[target]}\b", assembly)
