"""A graph pass or a model pass that runs out of order refuses, or keeps the answer."""

import numpy as np
import pytest
from xdsl.context import Context

import tenfold
from tenfold.backend.jit import compile_module
from tenfold.driver.pipelines import CompilePass
from tenfold.frontend.mlir import parse_module
from tenfold.passes import pipelines

FLIP = "{order = array<i64: 1, 0>} : (tensor<2x2xf32>) -> tensor<2x2xf32>"
SAME = "{shape = array<i64: 2, 2>} : (tensor<2x2xf32>) -> tensor<2x2xf32>"
FLAT = f'%y = nn.transpose "y"(%x) {FLIP}'
X = np.float32([[1, 2], [3, 4]])


def function(body):
    return f"""func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {{
      {body}
      func.return %y : tensor<2x2xf32>
    }}"""


def layer(body, result):
    return f"""%y = nn.layer "y"(%a = %x) : tensor<2x2xf32> {{
      {body}
      te.yield {result} : tensor<2x2xf32>
    }}"""


def run(text, *names):
    module = parse_module(text, "test")
    for step in pipelines._passes(*names):
        step.apply(Context(), module)
        module.verify()
    return module


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("model-fuse-layers", FLAT, "nn.transpose is in no nn.layer; run model-form-layers"),
        ("model-outline-layers", FLAT, "run model-form-layers first"),
        ("model-plan-arena", FLAT, "run sched-to-loops first"),
        ("model-repeat-layers", FLAT, "run sched-to-loops first"),
        ("sched-to-loops", layer("", "%a"), "nn.layer cannot be scheduled"),
        ("nn-canonicalize", f'%y = nn.transpose "y"(%y) {FLIP}', "before it is defined"),
    ],
)
def test_refusals(name, body, message):
    with pytest.raises(tenfold.TenfoldError, match=message):
        run(function(body), name)


@pytest.mark.parametrize("name", ["nn-to-te", "nn-choose-layouts"])
def test_an_argument_without_its_shape(name):
    text = """func.func @main(%x: tensor<?x2xi8>, %n: index) -> tensor<2x?xi8> {
      %y = nn.transpose "y"(%x) [%n] {order = array<i64: 1, 0>}
        : (tensor<?x2xi8>) -> tensor<2x?xi8>
      func.return %y : tensor<2x?xi8>
    }"""
    with pytest.raises(tenfold.TenfoldError, match=r"'\?' extents of %x; an argument needs"):
        run(text, name)


def test_layers_are_formed_once_and_without_what_nothing_reads():
    text = function(f'%unread = nn.transpose "unread"(%x) {FLIP}\n{FLAT}')
    assert str(run(text, "model-form-layers", "model-form-layers")).count("nn.layer") == 1


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            f'%k = te.constant "k" dense<7.0> : tensor<2x2xf32>\n%r = nn.reshape "r"(%k) {SAME}',
            np.full((2, 2), 7),
        ),
        (f'%r = nn.reshape "r"(%a) {SAME}', X),
    ],
)
def test_only_a_reshape_of_the_input_is_a_view(body, expected):
    module = run(function(layer(body, "%r")), "model-outline-layers")
    CompilePass().apply(Context(), module)
    found = np.empty_like(X)
    compile_module(module, "main")(X, found)
    np.testing.assert_array_equal(found, expected)


def test_the_arena_is_planned_once_and_found_by_name():
    names = ["model-plan-arena", "model-plan-arena", "model-repeat-layers", "model-allocate-arena"]
    text = str(run("func.func @main() { func.return }", *names))
    assert "@main(%repeats: memref<0xi32>" in text
    assert "memref.alloc() : memref<0xi8>" in text


def test_a_declaration_is_left_alone():
    module = parse_module("func.func private @f(i32) -> i32", "test")
    CompilePass().apply(Context(), module)
    assert "@f(i32) -> i32" in str(module)
