""".onnx files: whole networks, and ONNX's own node tests, which have every operator."""

import pickle

import numpy as np
import onnx
import onnx.parser

from tenfold.frontend.onnx.converters import CONVERTERS
from tests.onnx import oracle
from tests.onnx.nodes.cases import all_cases, with_constants
from tests.onnx.support import MICROSOFT, Net, binarised, classifier
from tests.readers.models import read_model
from tests.readers.mutations import INTEGERS, REALS, mutate_bytes
from tests.readers.reader import Reader, each_file

_ATTRIBUTES = "axis axes perm pads strides dilations kernel_shape group alpha ceil_mode to k"
_DTYPES = ("int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64", "bool")
_LARGEST_CASE = 30_000

_FUNCTIONS = """
<ir_version: 10, opset_import: ["" : 20, "my" : 1, "com.microsoft" : 1]>
net (float[2, 6] x, bool flag) => (float[n] y) <int64 two = {2}, int64 last = {-1}> {
    parts = SplitToSequence <axis = 1> (x, two)
    first = SequenceAt (parts, last)
    square = com.microsoft.FusedMatMul <transB = 1> (first, first)
    made = my.Either <slope = 0.5> (square, flag)
    more = SequenceInsert (parts, made, two)
    fewer = SequenceErase (more, last)
    y = ConcatFromSequence <axis = 0, new_axis = 1> (fewer)
}
<domain: "my", opset_import: ["" : 20, "com.microsoft" : 1]>
Either <slope> (x, flag) => (y) {
    y = If <then_branch = a () => (float[2, 2] r) { r = LeakyRelu <alpha: float = @slope> (x) },
            else_branch = b () => (float[2, 2] r) { r = com.microsoft.FastGelu (x) }> (flag)
}
"""


def _assortment():
    net = Net()
    x, grid = net.input(2, 4, 5, 6, dtype="uint8"), net.grid(0.1, "uint8")
    weights = net.integers((4, 2, 2, 2)), net.scales(0.01, 4), np.int8(0)
    x = net.op("QLinearConv", x, *grid, *weights, *grid, np.int32([1, 2, 3, 4]), group=2)
    x = net.op("QLinearAveragePool", x, *grid, *grid, domain=MICROSOFT, kernel_shape=[2, 2])
    x = net.op("Pad", net.dequantize(x, grid), [0, 0, 1, 1, 0, 0, 1, 1])
    a, b = net.op("Split", net.op("Slice", x, [1], [9], [3], [2]), [2, 2], axis=1, results=2)
    x = net.op("Concat", net.op("MatMul", a, net.op("Transpose", b, perm=[0, 1, 3, 2])), b, axis=3)
    x = net.thresholds(net.op("ReduceMean", net.op("Clip", x, 0.0, 6.0), [2]), np.ones((2, 9)))
    rows = net.op("Concat", net.op("Gather", net.op("Shape", x), [0]), [-1], axis=0)
    x = net.op("Softmax", net.op("Reshape", x, rows))
    return net.output(*net.op("TopK", x, [2], results=2), net.op("ArgMax", x, axis=1))


def _node_test(cases, random):
    """One of them, in which some more of the inputs may be constants."""
    model, feeds = with_constants(pickle.loads(random.choice(cases)))
    for declared, value in zip(list(model.graph.input), feeds, strict=True):
        if isinstance(value, np.ndarray) and value.dtype in _DTYPES and random.random() < 0.3:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
            model.graph.input.remove(declared)
    return model.SerializeToString()


def _nodes(owners):
    for node in (node for owner in owners for node in owner.node):
        yield node
        yield from _nodes(each.g for each in node.attribute)


def _mutate_node(node, model, random):
    pick, graph = random.choice, model.graph
    match random.randrange(7):
        case 0:
            domain, _, node.op_type = pick([*CONVERTERS]).rpartition(".")
            node.domain = oracle.QONNX if domain == "qonnx" else domain
        case 1 if node.input:
            names = [each.name for each in (*graph.initializer, *graph.input)]
            other = pick(["", pick(names or [""]), pick(pick(graph.node).output)])
            node.input[random.randrange(len(node.input))] = other
        case 2:
            del node.input[random.randint(0, len(node.input)) :]
        case 3 | 4 | 5:
            names = [each.name for each in node.attribute] + [pick(_ATTRIBUTES.split())]
            if not node.domain and onnx.defs.has(node.op_type):
                names += onnx.defs.get_schema(node.op_type).attributes
            integers = random.choices(INTEGERS, k=random.randint(1, 4))
            value = pick([pick(INTEGERS), pick(INTEGERS), integers, integers, pick(REALS), "text"])
            node.attribute.append(onnx.helper.make_attribute(pick(sorted(names)), value))
        case _:
            graph.output.add(name=pick(node.output))


def _mutate_input(declared, random):
    pick, type_ = random.choice, declared.type.tensor_type
    match random.randrange(5):
        case 0:
            type_.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(pick(_DTYPES)))
        case 1:
            del type_.shape.dim[random.randint(0, len(type_.shape.dim)) :]
        case 2 | 3 if type_.shape.dim:
            pick(type_.shape.dim).dim_value = pick([0, pick(INTEGERS), pick(INTEGERS)])
        case _:
            type_.shape.dim.add(dim_value=pick([0, 1, 2]))


def _mutate_constant(tensor, random):
    array, pick = onnx.numpy_helper.to_array(tensor).copy(), random.choice
    if array.dtype not in _DTYPES:
        return
    with np.errstate(all="ignore"):
        match random.randrange(4):
            case 0:
                array = np.resize(array, random.choices([0, 1, 1, 2, 5], k=random.randrange(5)))
            case 1 | 2 if array.size:
                value = pick(REALS if array.dtype.kind == "f" else INTEGERS)
                array.flat[random.randrange(array.size)] = np.array(value).astype(array.dtype)
            case _:
                array = array.astype(pick(_DTYPES))
    tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def _mutate(data, random):
    if random.random() < 0.1:
        return mutate_bytes(data, random)
    model = onnx.ModelProto.FromString(data)
    graph, nodes = model.graph, list(_nodes([model.graph, *model.functions]))
    for _ in range(random.randint(1, 2)):
        match random.randrange(4):
            case 0 if graph.input:
                _mutate_input(random.choice(graph.input), random)
            case 1 if graph.initializer:
                _mutate_constant(random.choice(graph.initializer), random)
            case _:
                _mutate_node(random.choice(nodes), model, random)
    return model.SerializeToString()


def onnx_files(scratch):
    nets = [classifier(), binarised(), binarised(4), _assortment()]
    models = [*(net.model() for net in nets), onnx.parser.parse_model(_FUNCTIONS)]
    cases = [
        case
        for name, case in sorted(all_cases().items())
        if len(case) < _LARGEST_CASE and "_expanded" not in name and "_cast" not in name
    ]

    def mutate(data, random):
        return _mutate(_node_test(cases, random) if random.random() < 0.7 else data, random)

    samples = [{"a.onnx": model.SerializeToString()} for model in models]
    return Reader(samples, each_file(mutate), read_model)
