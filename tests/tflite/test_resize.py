"""RESIZE_NEAREST_NEIGHBOR and RESIZE_BILINEAR against LiteRT's and TFLM's kernels."""

import pytest

import tenfold
from tests.tflite.support import Net, assert_equal, assert_matches_litert, compiled, middle

FLAGS = [(False, False), (True, False), (False, True)]
SIZES = [(1, 1), (10, 21), (13, 3), (2, 7)]


def resizes(kind, dtype, shape, sizes=SIZES):
    """One output for each size and each pair of flags."""
    net, quantization = Net(), () if dtype == "float32" else (0.1, middle(dtype))
    x = net.input(shape, dtype, *quantization)
    for aligned, centred in FLAGS + [(True, True)] * ("NEAREST" in kind):
        for size in sizes:
            y = net.output([shape[0], *size, shape[3]], dtype, *quantization)
            net.op(kind, [x, net.constant(size)], y, alignCorners=aligned, halfPixelCenters=centred)
    return net


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("kind", ["RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"])
def test_against_litert(tmp_path, kind, dtype):
    assert_matches_litert(resizes(kind, dtype, (2, 5, 7, 3)), tmp_path)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("kind", ["RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"])
def test_against_tflm_from_a_single_row(tmp_path, kind, dtype):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    net = resizes(kind, dtype, (1, 1, 6, 17), [(3, 11), (1, 4)])
    interpreter, inputs = runtime.Interpreter.from_bytes(net.bytes()), net.random_inputs()
    interpreter.set_input(inputs[0], 0)
    interpreter.invoke()
    expected = list(map(interpreter.get_output, range(len(net.graph.outputs))))
    assert_equal(compiled(net.save(tmp_path), match="tflm")(inputs), expected)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_step_that_runs_past_the_end_stays_at_the_last_element(tmp_path, dtype):
    """The runtimes read outside the axis here."""
    net = resizes("RESIZE_BILINEAR", dtype, (2, 1, 1, 3), [(55, 97)])
    inputs = net.random_inputs()
    repeated = inputs[0].repeat(55, 1).repeat(97, 2)
    assert_equal(compiled(net.save(tmp_path))(inputs), [repeated] * len(FLAGS))


@pytest.mark.parametrize(
    ("size", "flags", "message"),
    [
        ((3, 3), True, "both align_corners and half_pixel_centers"),
        ((0, 3), False, "cannot resize"),
        ((3,), False, "cannot resize"),
        ((2**30, 1), False, "cannot resize"),
    ],
)
def test_refusals(tmp_path, size, flags, message):
    net = Net()
    inputs = [net.input([1, 2, 2, 1], "float32"), net.constant(size)]
    y = net.output([], "float32")
    net.op("RESIZE_BILINEAR", inputs, y, alignCorners=flags, halfPixelCenters=flags)
    with pytest.raises(tenfold.TenfoldError, match=message):
        tenfold.load(net.save(tmp_path))
