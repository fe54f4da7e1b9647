"""The operators on floats, integers and bools, and those that move elements, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

import tenfold
from tenfold import TenfoldError
from tests.tflite import assortments
from tests.tflite.support import Net, assert_equal, assert_matches_litert, compiled, litert_runner

CLOSE = 2e-6


@pytest.mark.parametrize("make", assortments.WITH_REFERENCE_KERNELS)
def test_the_reference_kernels_agree(tmp_path, make):
    assert_matches_litert(make(), tmp_path, tolerance=CLOSE)


def test_moving_wide_elements(tmp_path):
    assert_matches_litert(assortments.movement("float32"), tmp_path)


def test_sizes_follow_an_open_batch(tmp_path):
    net = assortments.sizes()
    run = compiled(net.save(tmp_path), shapes={"t0": (range(1, 6), 4, 3)})
    for batch in (2, 5):
        inputs = net.random_inputs(batch)
        assert_equal(run(inputs), litert_runner(net)(inputs), CLOSE)


def response_normalization():
    net = Net()
    x = net.input([1, 2, 3, 7], "float32")
    for radius in (0, 2, 9):
        net.result("LOCAL_RESPONSE_NORMALIZATION", [x], radius=radius, bias=2, alpha=0.1, beta=0.6)
    return net


@pytest.mark.parametrize("make", [assortments.mediapipe, response_normalization])
def test_the_default_path_agrees(tmp_path, make):
    inputs = (net := make()).random_inputs()
    expected = litert_runner(net, OpResolverType.AUTO)(inputs)
    assert_equal(compiled(net.save(tmp_path))(inputs), expected, CLOSE)


def test_halves_infinities_and_nan(tmp_path):
    net = Net()
    x = net.input([10], "float32")
    for kind in ("ROUND", "FLOOR", "ABS"):
        net.result(kind, [x])
    net.result("ARG_MAX", [x, net.constant(0)], "int32", outputType=2)
    net.result("CAST", [x], "bool")
    values = np.float32([0.5, 1.5, -2.5, -0.0, np.nan, np.inf, -np.inf, 1e-30, 90, -90])
    assert_matches_litert(net, tmp_path, [values])


def test_what_the_reference_kernels_leave_open(tmp_path):
    net = Net()
    x, n, c = net.input([4], "float32"), net.input([2], "int32"), net.constant
    net.result("CAST", [x], "int8")
    net.result("MAXIMUM", [x, c(np.float32(1))])
    net.result("REDUCE_MIN", [x, c(0)])
    for kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        net.result(kind, [c([7, -(2**31)]), n], "int32")
    results = compiled(net.save(tmp_path))(
        [np.float32([-300, np.nan, np.inf, 2]), np.int32([0, -1])]
    )
    reals = [np.float32([1, np.nan, np.inf, 2]), np.array(np.nan, np.float32)]
    whole = np.int32([[0, -(2**31)], [0, -(2**31)], [7, 0]])
    assert_equal(results, [np.int8([-128, 0, 127, 2]), *reals, *whole])


@pytest.mark.parametrize(
    "read",
    [
        lambda n, x, at: n.result("GATHER", [x, at]),
        lambda n, x, at: n.result("GATHER_ND", [x, at]),
        lambda n, x, at: n.result("SLICE", [x, at, n.constant([1])]),
        lambda n, x, at: n.result("SCATTER_ND", [at, n.random([], "float32"), n.constant([4])]),
    ],
    ids=["gather", "gather_nd", "slice", "scatter_nd"],
)
def test_an_index_outside_the_data_fails_the_call(tmp_path, read):
    net = Net()
    read(net, net.input([4], "float32"), net.input([1], "int32"))
    run, data = compiled(net.save(tmp_path)), np.zeros(4, np.float32)
    run([data, np.int32([3])])
    for index in (4, -1, -(2**31)):
        with pytest.raises(TenfoldError, match=r"outside|bounds"):
            run([data, np.int32([index])])


def test_a_slice_that_misses_its_declared_size_fails_the_call(tmp_path):
    net = Net()
    x, begin, end = net.input([6], "float32"), net.input([1], "int32"), net.input([1], "int32")
    net.op("STRIDED_SLICE", [x, begin, end, net.constant([-1])], net.output([2], "float32"))
    run, data = compiled(net.save(tmp_path)), np.arange(6, dtype=np.float32)
    assert run([data, np.int32([-2]), np.int32([2])])[0].tolist() == [4, 3]
    with pytest.raises(TenfoldError, match=r"outside|bounds"):
        run([data, np.int32([4]), np.int32([3])])
    net.graph.tensors[-1].shapeSignature = [-1]
    with pytest.raises(TenfoldError, match="size of axis 0 of its result is computed at run time"):
        tenfold.load(net.save(tmp_path))


def test_a_shape_from_data_must_be_the_declared_one(tmp_path):
    net, data = Net(), np.arange(6, dtype=np.float32)
    inputs = [net.input([6], "float32"), net.input([2], "int32")]
    net.op("RESHAPE", inputs, net.output([2, 3], "float32"))
    run = compiled(net.save(tmp_path))
    assert_equal(run([data, np.int32([2, -1])]), [data.reshape(2, 3)])
    with pytest.raises(TenfoldError, match=r"'t1' must be \[2, 3\]"):
        run([data, np.int32([3, 2])])


def test_a_variable_starts_again_after_reset(tmp_path):
    run, frame = (
        tenfold.load(assortments.streaming().save(tmp_path)).compile(),
        np.ones((1, 2), "f"),
    )
    assert [run(frame)[2].item() for _ in range(3)] == [40, 41, 42]
    run.reset()
    assert run(frame)[2].item() == 40


def test_constants_of_other_widths_and_behind_the_flatbuffer(tmp_path):
    net, reals = Net(), np.float32([1.5, -256, 2**-100])
    brain = net.constant((reals.view(np.uint32) >> 16).astype(np.uint16), stored_as="bfloat16")
    pairs = net.constant(np.int8([-2, 1, -1]), stored_as="int2")
    outside = net.constant(np.zeros(3, np.float32))
    for each in (brain, pairs, outside):
        net.result("CAST", [each])
    buffer = net.model.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, 4096, reals.nbytes
    (path := tmp_path / "a.tflite").write_bytes(net.bytes().ljust(4096, b"\0") + reals.tobytes())
    assert_equal(compiled(path)([]), [reals, np.float32([-2, 1, -1]), reals])
