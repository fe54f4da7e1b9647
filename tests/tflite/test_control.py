"""IF and WHILE, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tenfold
from tenfold import TenfoldError
from tenfold.programs.references.tflite import cut_file
from tests.tflite.support import Net, assert_matches_litert

STEPS, WIDTH = 6, 3
LIST, ROW = [STEPS, 1, WIDTH], [1, WIDTH]


def op(net, kind, inputs, shape=(), dtype="float32", **options):
    """An input that is no tensor's index is an int32 constant, given as a list or as `np.int32`."""
    inputs = [each if type(each) is int else net.constant(each) for each in inputs]
    return net.op(kind, inputs, net.tensor(shape, dtype), **options)


def test_only_the_taken_branch_runs(tmp_path):
    net = Net()
    sides = net.subgraph(), net.subgraph()
    x, at = net.input([4, WIDTH], "float32"), net.input([], "int32")
    for side in sides:
        rows, place = side.input([4, WIDTH], "float32"), side.input([], "int32")
        place = place if side is sides[0] else np.int32(0)
        side.graph.outputs.append(op(side, "GATHER", [rows, place], [WIDTH]))
    is_inside = op(net, "LESS", [at, np.int32(4)], dtype="bool")
    graphs = {"thenSubgraphIndex": sides[0].index, "elseSubgraphIndex": sides[1].index}
    net.result("IF", [is_inside, x, at], **graphs)
    for place in (3, 2**30):
        assert_matches_litert(net, tmp_path, [net.random_inputs()[0], np.array(place, np.int32)])


def written(body, rows, row, at, form):
    """The two forms that TensorFlow gives a write to a list."""

    def numbers(first, other):
        first = op(body, "RESHAPE", [first, [1]], [1], "int32")
        return op(body, "CONCATENATION", [first, [other, other]], [3], "int32")

    row = op(body, "RESHAPE", [row, [1, *ROW]], [1, *ROW])
    if form == "update":
        return op(body, "DYNAMIC_UPDATE_SLICE", [rows, row, numbers(at, 0)], LIST)
    following = op(body, "ADD", [at, np.int32(2 if form == "shrinking" else 1)], dtype="int32")
    before = op(body, "SLICE", [rows, [0, 0, 0], numbers(at, -1)])
    after = op(body, "SLICE", [rows, numbers(following, 0), [-1, -1, -1]])
    return op(body, "CONCATENATION", [before, row, after])


def recurrence(form="join", steps=STEPS, test="count", is_hybrid=False):
    """As Keras writes it: its variables are a count, a state, a list, the rows and the weights."""
    net = Net()
    condition, body = net.subgraph(), net.subgraph()
    shapes = [([], "int32"), *((each, "float32") for each in (ROW, LIST, LIST, [WIDTH, WIDTH]))]
    count, state, *_ = (condition.input(*each) for each in shapes)
    tests = {"count": op(condition, "LESS", [count, np.int32(steps)], dtype="bool")}
    total = op(condition, "SUM", [state, [0, 1]])
    tests["data"] = op(condition, "LESS", [total, np.float32(1)], dtype="bool")
    tests["both"] = op(condition, "LOGICAL_AND", list(tests.values()), dtype="bool")
    condition.graph.outputs.append(tests[test])

    count, state, rows, x, weights = (body.input(*each) for each in shapes)
    kernel = body.constant(np.int8(np.eye(WIDTH) * 100), 0.01) if is_hybrid else weights
    mixed = op(body, "FULLY_CONNECTED", [state, kernel, -1], ROW)
    state = op(
        body, "TANH", [op(body, "ADD", [mixed, op(body, "GATHER", [x, count], ROW)], ROW)], ROW
    )
    rows = written(body, rows, state, count, form) if form else rows
    body.graph.outputs += [
        op(body, "ADD", [count, np.int32(1)], dtype="int32"),
        state,
        rows,
        x,
        weights,
    ]

    first = [net.constant(np.int32(0)), net.input(ROW, "float32")]
    first += [net.input(LIST, "float32"), net.input(LIST, "float32")]
    first.append(net.constant(net.rng.normal(0, 0.5, (WIDTH, WIDTH)).astype(np.float32)))
    last = [(net.output if n < 3 else net.tensor)(*each) for n, each in enumerate(shapes)]
    net.op("WHILE", first, last, condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    return net


@pytest.mark.parametrize(
    ("options", "loop"),
    [
        ({}, "steps 6 "),
        ({"form": "update", "steps": 4}, "steps 4 "),
        ({"form": None, "test": "both"}, "steps 6 conditional"),
    ],
)
def test_loops(options, loop, tmp_path):
    net = recurrence(**options)
    assert_matches_litert(net, tmp_path, tolerance=1e-5)
    assert loop in str(tenfold.load(net.save(tmp_path)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"form": None, "test": "data"}, "has no bound"),
        ({"test": "both"}, "data decides when it stops"),
        ({"form": "shrinking"}, "the length of a list changes"),
    ],
)
def test_refusals(options, cause, tmp_path):
    with pytest.raises(TenfoldError, match=rf"\(WHILE\): .*{cause}"):
        tenfold.load(recurrence(**options).save(tmp_path))


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_verify_allows_for_a_loop_that_quantises_its_own_floats(is_hybrid, tmp_path):
    net = recurrence(is_hybrid=is_hybrid)
    count, *floats = net.graph.outputs
    loose = cut_file(net.save(tmp_path).read_bytes(), schema, [count, *floats], []).loose
    assert loose & {count, *floats} == set(floats if is_hybrid else ())
