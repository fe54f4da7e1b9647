"""The operators that move elements, by constant indices and by those from data."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenfold
from tests.models.open_nets import assert_serves, feed_for, size_of
from tests.onnx import oracle
from tests.onnx.support import Net, results


def assert_equals_runtime(net, folder, feed=None):
    """Gives the model."""
    model, feed = tenfold.load(net.save(folder)), net.feeds(1)[0] | (feed or {})
    (expected,) = oracle.unfused(net.model(), [feed])
    found = results(model.compile(), feed)
    for name, ours, theirs in zip(net.outputs, found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=name, strict=True)
    return model


@pytest.mark.parametrize("is_constant", [False, True])
def test_borders_and_blocks(tmp_path, is_constant):
    net = Net()
    x = net.random.normal(size=(2, 4, 4, 6)) if is_constant else net.input(2, 4, 4, 6)
    for mode in ("constant", "reflect", "edge", "wrap"):
        net.output(net.op("Pad", x, [2, 1, 3, 0], None, [-1, 2], mode=mode))
    net.output(net.op("Pad", x, [0, -1, -1, 2, 0, 0, 1, -2], mode="reflect"))
    net.output(net.op("Pad", x, [0, -1, 0, 2, 0, 1, 0, -7], net.input()))
    net.output(net.op("Tile", x, [1, 2, 1, 3]), net.op("SpaceToDepth", x, blocksize=2))
    net.output(*(net.op("DepthToSpace", x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")))
    net.output(net.op("Trilu", x, np.int64(-1)), net.op("Trilu", x, upper=0))
    net.output(net.op("Compress", x, [True, False, True], axis=-1))
    net.output(net.op("ReverseSequence", x, [4, 2], batch_axis=0, time_axis=1))
    net.output(net.op("Slice", x, [-100], [-(2**63)], [3], [-1]), net.op("Size", x))
    net.output(*net.op("Dropout", x, results=2))
    assert_equals_runtime(net, tmp_path)


def test_constants_in_every_form(tmp_path):
    net = Net()
    values, places = (numpy_helper.from_array(x) for x in (np.float32([5, 7]), np.int64([1, 4])))
    sparse = helper.make_sparse_tensor(values, places, [2, 3])
    net.output(net.op("Add", net.op("Constant", sparse_value=sparse), net.input(3)))
    net.output(net.op("Constant", value_ints=[1, 2]), net.op("Constant", value_float=0.5))
    net.output(net.op("Range", *np.int32([7, -4, -3])), net.op("Range", 0.0, 1.0, 0.25))
    net.output(net.op("EyeLike", net.input(3, 4), k=1, dtype=TensorProto.INT32))
    net.output(net.op("NonZero", net.op("Less", np.float32([[0, 3], [1, 1]]), 2.0)))
    sizes = net.op("CumSum", net.op("Shape", x := net.input(2, 3)), np.int64(0), exclusive=1)
    count = net.op("Mod", net.op("ReduceProd", net.op("Shape", x)), net.op("ReduceMax", [7, 3]))
    net.output(net.op("Reshape", x, count), net.op("Tile", x, net.op("Max", sizes, [1])))
    assert_equals_runtime(net, tmp_path)


def test_reductions_of_constants(tmp_path):
    net, numbers = Net(), np.int32([[-7, 2, 0], [9, 4, 3]])
    for kind in ("Sum", "Mean", "Prod", "Max", "Min"):
        net.output(net.op(f"Reduce{kind}", numbers, [1], keepdims=0))
    net.output(net.op("ReduceMax", np.zeros((2, 0), np.int32), [1]), net.input(1))
    net.output(net.op("CumSum", numbers, np.int64(1), reverse=1, exclusive=1))
    assert_equals_runtime(net, tmp_path)


def test_a_sparse_initializer_with_coordinates(tmp_path):
    net = Net()
    model = net.output(net.op("Add", net.input(3), "sparse")).model()
    values = numpy_helper.from_array(np.float32([5, 7]), "sparse")
    places = numpy_helper.from_array(np.int64([[0, 1], [1, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    (path := tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    assert tenfold.load(path).compile()(np.ones(3, np.float32)).tolist() == [[1, 6, 1], [1, 1, 8]]
    model.graph.sparse_initializer[0].dims[1] = 2
    path.write_bytes(model.SerializeToString())
    with pytest.raises(tenfold.TenfoldError, match="indices of sparse tensor 'sparse' do not fit"):
        tenfold.load(path)


@pytest.mark.parametrize("constants", ["none", "indices", "all"])
def test_gathers_and_scatters(tmp_path, constants):
    net, feed = Net(), {}

    def given(array):
        if constants == "all" or (constants == "indices" and array.dtype == np.int64):
            return array
        feed[name := net.input(*array.shape, dtype=array.dtype)] = array
        return name

    def data(*shape):
        return given(net.integers(shape, "int32") // 2**22)

    x, places = data(3, 4, 5), given(net.random.integers(-4, 4, (2, 6, 5)))
    rows = given(np.int64([[[2, -1], [0, 0]], [[2, 3], [-2, 1]], [[1, 2], [0, 0]]]))
    net.output(net.op("Gather", x, places, axis=1), net.op("GatherElements", x, places, axis=1))
    net.output(net.op("GatherND", x, rows), net.op("GatherND", x, rows, batch_dims=1))
    for how in ("none", "add", "mul", "max", "min"):
        net.output(net.op("ScatterND", x, rows, data(3, 2, 5), reduction=how))
        net.output(net.op("ScatterElements", x, places, data(2, 6, 5), axis=1, reduction=how))
    net.output(net.op("OneHot", rows, np.int64(3), np.float32([-1, 2]), axis=1))
    assert_equals_runtime(net, tmp_path, feed)


def test_constant_boxes_are_copies(tmp_path):
    net = Net()
    x, box = net.input(3, 6, 4), np.moveaxis(np.indices((2, 3)), 0, -1) + np.int64([1, -4])
    net.output(net.op("ScatterND", x, box, net.input(2, 3, 4)))
    net.output(net.op("ScatterND", x, [[0], [1], [2]], net.input(3, 6, 4)))
    net.output(net.op("Gather", x, [[5, 3, 1]], axis=1), net.op("Gather", x, np.int64(-1)))
    text = str(assert_equals_runtime(net, tmp_path))
    assert "nn.scatter" not in text
    assert "nn.gather" not in text


def test_an_index_outside_its_own_axis_is_an_error(tmp_path):
    """[0, 5] lies inside the memory of a [3, 4] tensor."""
    cases = {
        "GatherND": lambda x, at: [x, at],
        "ScatterND": lambda x, at: [x, at, np.ones(1)],
        "GatherElements": lambda x, at: [x, at],
        "ScatterElements": lambda x, at: [x, at, np.ones((1, 2))],
    }
    for kind, operands in cases.items():
        net = Net()
        along = {"axis": 1} if "Elements" in kind else {}
        net.output(
            net.op(kind, *operands(net.input(3, 4), net.input(1, 2, dtype="int64")), **along)
        )
        run, x = tenfold.load(net.save(tmp_path)).compile(), np.zeros((3, 4), np.float32)
        assert run(x, np.int64([[0, -4]])).size
        for place in ([0, 5], [1, -5], [0, 2**63 - 1], [-(2**63), 0], [2**62, 0]):
            with pytest.raises(tenfold.TenfoldError, match=r"out.of.bounds"):
                run(x, np.int64([place]))


def test_means_and_caches(tmp_path):
    net = Net(opset=29)
    x, starts = net.input(2, 4, dtype="int8"), net.input(2, dtype="int64")
    updates = np.int8([[127, 127, -4]])
    net.output(net.op("ScatterElements", x, [[0, 0, 1]], updates, axis=1, reduction="mean"))
    new = np.int8([[1, 2], [3, 4]])
    for mode in ("linear", "circular"):
        net.output(net.op("TensorScatter", x, new, starts, axis=1, mode=mode))
    path, cache = net.save(tmp_path), np.full((2, 4), 1, np.int8)
    run = tenfold.load(path).compile()
    mean, linear, _ = run(cache, np.int64([2, 0]))
    assert mean.tolist() == [[85, -2, 1, 1], [1, 1, 1, 1]]
    assert linear.tolist() == [[1, 1, 1, 2], [3, 4, 1, 1]]
    with pytest.raises(tenfold.TenfoldError, match=r"out.of.bounds"):
        run(cache, np.int64([3, 0]))
    circular = tenfold.load(path, outputs=net.outputs[2:]).compile()
    assert circular(cache, np.int64([3, 5])).tolist() == [[2, 1, 1, 1], [1, 3, 4, 1]]


def test_empty_tensors(tmp_path):
    net = Net()
    x, empty = net.input(2, 5), net.input(2, 0)
    none = net.op("Slice", x, [3], [3], [1])
    net.output(empty, net.op("Exp", none), net.op("Concat", none, x, empty, axis=1))
    net.output(*net.op("Split", x, [3, 0, 2], axis=1, results=3))
    net.output(net.op("Pad", empty, [0, 1, 0, 1], 3.0), net.op("Tile", x, [0, 2]))
    net.output(net.op("Reshape", empty, [0, 7], allowzero=1), net.op("ReduceSum", empty, [1]))
    net.output(net.op("Gather", x, net.input(0, dtype="int64")), net.op("Range", 1.0, 0.0, 1.0))
    net.output(net.op("ScatterND", x, net.input(0, 1, dtype="int64"), net.input(0, 5)))
    net.output(net.op("MatMul", empty, net.input(0, 3)), net.op("Shape", none))
    assert_equals_runtime(net, tmp_path)


def test_sequences(tmp_path):
    net = Net()
    x = net.input(2, 7)
    parts = net.op("SplitToSequence", x, np.int64(3), axis=1)
    parts = net.op("SequenceInsert", net.op("SequenceErase", parts, np.int64(0)), x, np.int64(-1))
    rows = net.op("Identity", net.op("SplitToSequence", x, keepdims=0))
    net.output(net.op("ConcatFromSequence", parts, axis=1), net.op("SequenceLength", parts))
    net.output(net.op("ConcatFromSequence", rows, axis=-1, new_axis=1))
    net.output(net.op("SequenceAt", net.op("SequenceConstruct", x, net.input(3)), np.int64(-1)))
    body = helper.make_graph(
        [helper.make_node("Neg", ["row"], ["negated"])],
        "body",
        [helper.make_tensor_value_info("row", TensorProto.FLOAT, None)],
        [helper.make_tensor_value_info("negated", TensorProto.FLOAT, None)],
    )
    net.output(net.op("ConcatFromSequence", net.op("SequenceMap", rows, body=body), axis=0))
    assert_equals_runtime(net, tmp_path)


def test_an_open_axis(tmp_path):
    net = Net()
    x = net.input(2, "n", 4)
    for mode in ("reflect", "edge", "wrap"):
        net.output(net.op("Pad", x, [2, 1], None, [1], mode=mode))
    net.output(net.op("Tile", x, [1, 2, 1]), net.op("Trilu", x), net.op("GatherND", x, [[1, -1]]))
    net.output(net.op("ScatterND", x, [[0, -1]], np.ones((1, 4)), reduction="add"))
    last = net.op("Expand", [-1], [2, 1, 4])
    net.output(net.op("GatherElements", x, last, axis=1))
    net.output(net.op("ScatterElements", x, last, np.ones((2, 1, 4)), axis=1))
    depth = size_of(net, x, 1)
    net.output(net.op("OneHot", [0, -1], depth, np.float32([0, 1])))
    run = tenfold.load(net.save(tmp_path), shapes={"x0": (2, range(3, 20), 4)}).compile()
    assert_serves(net, run, [feed_for(net, n=n) for n in (3, 10, 19)], 0)
