"""A file that cannot be used gets its cause and a way out, and never another kind of error."""

import sys

import numpy as np
import pytest

from tenfold import TenfoldError
from tenfold.frontend.tflite import read_tflite
from tests.tflite.assortments import sparse
from tests.tflite.support import Net, classifier, compiled, schema


def refusal(path, **options):
    with pytest.raises(TenfoldError) as error:
        read_tflite(path, **options)
    return str(error.value)


def named(net, name):
    return next(tensor for tensor in net.graph.tensors if tensor.name == name)


def producer(net, name):
    index = net.graph.tensors.index(named(net, name))
    return next(operator for operator in net.graph.operators if operator.outputs == [index])


def operand(net, name, position):
    return net.graph.tensors[producer(net, name).inputs[position]]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 5\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04 and so on", "unpack"),
        (b"\x08\x07\x12\x07pytorch", "not a .tflite file"),
        (b"\x1c\0\0", "truncated"),
        (classifier().bytes()[:900], "truncated or corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_model(tmp_path, contents, cause):
    (tmp_path / "a.tflite").write_bytes(contents)
    message = refusal(tmp_path / "a.tflite")
    assert cause in message
    assert "a.tflite" in message


def test_a_missing_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite", None)
    assert "pip install 'tenfold[tflite]'" in refusal(classifier().save(tmp_path))


def test_unsupported_operators_are_listed_together(tmp_path):
    net = Net()
    x = net.input([4], "int8", 0.1)
    for kind, name in [("UNIQUE", "a"), ("RELU", "b"), ("CUSTOM", "c"), ("UNIQUE", "d")]:
        x = net.op(kind, [x], net.tensor([4], "int8", 0.1, name=name), custom="Mine")
    net.op("RELU", [x, x], net.output([4], "int8", 0.1, name="e"))
    assert refusal(net.save(tmp_path)).splitlines()[1:4] == [
        "  layers 'a', 'd' (UNIQUE): the operator is not supported",
        "  layer 'c' (Mine): the operator is not supported",
        "  layer 'e' (RELU): tenfold cannot honour its input 1; export the model without it",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"match": "xnnpack"}, "'litert' or 'tflm'"),
        ({"batch": 0}, "positive integer"),
        ({"batch": 1.5}, "positive integer"),
        ({"batch": 2**40}, "the limit is"),
    ],
)
def test_options(tmp_path, options, cause):
    assert cause in refusal(classifier().save(tmp_path), **options)


FAULTS = [
    (lambda n: named(n, "image"), "shapeSignature", [-1, -1, -1, 3], "the open shape"),
    (lambda n: named(n, "image"), "shape", [1, -2, 6, 3], "negative|at least"),
    (lambda n: named(n, "image"), "shape", [1, 2**30, 2**30, 3], "the limit is"),
    (lambda n: named(n, "image"), "shape", [1] * 33, "33 axes"),
    (lambda n: named(n, "image"), "type", schema.TensorType.STRING, "is string"),
    (lambda n: named(n, "conv"), "shape", [1, 6, 6, 5], "'conv' .CONV_2D.*is declared"),
    (lambda n: named(n, "conv"), "type", schema.TensorType.INT16, "must be int8"),
    (lambda n: named(n, "conv"), "quantization", None, "no scale"),
    (lambda n: named(n, "conv"), "buffer", 1, "in two ways"),
    (lambda n: named(n, "conv"), "buffer", 99, "refers to buffer 99"),
    (lambda n: named(n, "conv").quantization, "scale", [0.0], "the scale 0"),
    (lambda n: named(n, "conv").quantization, "scale", [np.nan], "the scale nan"),
    (lambda n: named(n, "conv").quantization, "scale", [1.0] * 4, "per channel"),
    (lambda n: named(n, "conv").quantization, "zeroPoint", [128], "zero point 128"),
    (lambda n: named(n, "flat"), "shape", [1, 25], r"\[1, 25\] is declared"),
    (lambda n: named(n, "softmax").quantization, "scale", [0.5], "scale 1/256"),
    (lambda n: operand(n, "conv", 1), "shape", [4, 3, 3, 4], "needs 144 bytes and has 108"),
    (lambda n: operand(n, "conv", 1), "shape", [4, 27], "must have 4 axes"),
    (lambda n: operand(n, "conv", 1), "buffer", 0, "has no data"),
    (lambda n: operand(n, "conv", 1), "type", schema.TensorType.INT4, "needs 54 bytes"),
    (lambda n: operand(n, "conv", 1), "sparsity", schema.SparsityParametersT(), "sparse layout"),
    (lambda n: operand(n, "conv", 1).quantization, "scale", [1.0] * 3, "3 scales"),
    (lambda n: operand(n, "conv", 1).quantization, "quantizedDimension", 1, "along axis 1"),
    (lambda n: producer(n, "conv"), "inputs", [3], "input 1 is missing"),
    (lambda n: producer(n, "conv"), "inputs", [-2], "refers to tensor -2"),
    (lambda n: producer(n, "conv"), "opcodeIndex", 50, "operator code 50"),
    (lambda n: producer(n, "conv"), "builtinOptions", None, "options are missing"),
    (lambda n: producer(n, "conv").builtinOptions, "strideH", 0, "stride is 0"),
    (lambda n: producer(n, "conv").builtinOptions, "padding", 2, "padding code"),
    (lambda n: producer(n, "conv").builtinOptions, "fusedActivationFunction", 4, "activation 4"),
    (lambda n: producer(n, "average").builtinOptions, "filterWidth", 2**30, "kernel is"),
    (lambda n: producer(n, "joined").builtinOptions, "axis", 4, "no axis 4"),
    (lambda n: producer(n, "logits").builtinOptions, "weightsFormat", 1, "shuffled"),
    (lambda n: producer(n, "softmax").builtinOptions, "beta", -1.0, "beta"),
    (lambda n: operand(n, "conv", 1).quantization, "zeroPoint", [0, 5, 0, 0], "1's zero point = 5"),
    (lambda n: operand(n, "depthwise", 1).quantization, "zeroPoint", [4] * 4, "1's zero point = 4"),
    (lambda n: operand(n, "logits", 1).quantization, "zeroPoint", [3] * 7, "1's zero point = 3"),
    (lambda n: operand(n, "logits", 2).quantization, "zeroPoint", [9] * 7, "2's zero point = 9"),
    (lambda n: named(n, "conv").quantization, "detailsType", 1, "has no scale and zero point"),
    (lambda n: producer(n, "conv").builtinOptions, "quantizedBiasType", 4, "QuantizedBiasType = 4"),
    (lambda n: producer(n, "sum"), "inputs", [6, 9, 6], "cannot honour its input 2"),
    (lambda n: n.graph, "outputs", [], "no output"),
    (lambda n: n.model, "subgraphs", [], "no subgraph"),
    (lambda n: n.model, "version", 4, "schema version 4"),
]


@pytest.mark.parametrize(("find", "field", "value", "cause"), FAULTS, ids=[f[3] for f in FAULTS])
def test_faults(tmp_path, find, field, value, cause):
    net = classifier()
    setattr(find(net), field, value)
    with pytest.raises(TenfoldError, match=cause):
        read_tflite(net.save(tmp_path))


def test_an_option_that_is_newer_than_the_schema(tmp_path):
    """A table of five fields stands in for a later version of one that has a single field."""
    net = classifier()
    producer(net, "mean").builtinOptions = options = schema.StridedSliceOptionsT()
    options.shrinkAxisMask = 1
    assert "its option number 4 of ReducerOptions" in refusal(net.save(tmp_path))


def test_a_subgraph_that_runs_itself(tmp_path):
    net = Net()
    body = net.subgraph()
    for graph in (net, body):
        x, y = graph.input([2], "float32"), graph.output([2], "float32")
        graph.op("STABLEHLO_COMPOSITE", [x], y, decompositionSubgraphIndex=body.index)
    assert "run each other too deeply" in refusal(net.save(tmp_path))


@pytest.mark.parametrize(
    ("shape", "cause"), [([2, 2], "sparse layout"), ([2, 2**30], "out of all proportion")]
)
def test_sparse_tensors_of_another_shape(tmp_path, shape, cause):
    net = Net()
    weights = sparse(net, np.float32([[0, 0, 1], [2, 0, 0]]), (1, 1))
    net.graph.tensors[weights].shape = shape
    net.result("DENSIFY", [weights])
    assert cause in refusal(net.save(tmp_path))


def test_an_empty_sparse_tensor_with_a_huge_block(tmp_path):
    net = Net()
    tensor = net.graph.tensors[weights := sparse(net, np.ones((2, 2), np.float32), (2, 2))]
    tensor.shape, tensor.sparsity.traversalOrder = [0, 0], [2, 3, 0, 1]
    tensor.sparsity.dimMetadata = [schema.DimensionMetadataT(denseSize=2**20)] * 4
    net.result("DENSIFY", [weights])
    assert "needs 0 bytes" in refusal(net.save(tmp_path))


def test_floats_with_a_scale_among_quantised_weights(tmp_path):
    net = Net()
    weights = [net.random([2, 3], dtype, 0.1) for dtype in ("int8", "float32")]
    state = net.tensor([1, 6], "float32", variable=True)
    net.result("SVDF", [net.input([1, 3], "float32"), *weights, -1, state], rank=1)
    assert "is float32, and must be quantised" in refusal(net.save(tmp_path))


def test_the_cut_that_is_offered_has_each_output_of_an_operator(tmp_path):
    net = Net()
    parts = [net.tensor([3], "float32", name=name) for name in "ab"]
    net.op("UNPACK", [net.input([2, 3], "float32")], parts, num=2)
    net.result("CUSTOM", parts, custom="Mine")
    assert "outputs=['a', 'b']" in refusal(net.save(tmp_path))


def test_operators_out_of_order(tmp_path):
    net = classifier()
    net.graph.operators.reverse()
    assert "nothing before computes it" in refusal(net.save(tmp_path))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("given", "result"), [(3e38, 1e-45), (1e-45, 3e38)])
def test_absurd_scales_still_compile(tmp_path, given, result):
    net = Net()
    x = net.input([1, 4], "int8", given, 1)
    for kind, more in [
        ("ADD", [x]),
        ("MUL", [x]),
        ("RELU6", []),
        ("TANH", []),
        ("MEAN", [net.constant([0])]),
        ("FULLY_CONNECTED", net.weights([4, 4], "int8", 1, bias=False)),
    ]:
        shape = [4] if kind == "MEAN" else [1, 4]
        net.op(kind, [x, *more], net.output(shape, "int8", result, 5))
    for output in compiled(net.save(tmp_path))([np.ones((1, 4), np.int8)]):
        assert (output == 5).all()  # Zero, at any scale.


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
def test_weights_of_another_type_than_the_data(tmp_path, kind):
    net = Net()
    x, weights = net.input([1, 1, 1, 4], "uint8", 0.1), net.random([1, 1, 1, 4], "int8", 0.1)
    net.op(kind, [x, weights, -1], net.output([], "uint8", 0.1))
    assert "'t1' is int8, and must be uint8 here" in refusal(net.save(tmp_path))
