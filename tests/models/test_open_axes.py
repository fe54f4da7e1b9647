"""One compile serves every size of a range, with the bits of a compile for that size."""

import pickle

import numpy as np
import pytest

import tenfold
from tenfold.errors import TenfoldError
from tests.deployment.machines import call, link, run_self_test
from tests.models.open_nets import (
    assert_has_bits_of_fixed_sizes,
    assert_serves,
    feed_for,
    size_of,
    tokens,
    transformer,
)
from tests.onnx.support import Net
from tests.tflite import support as tflite

END = 2**63 - 1


@pytest.mark.parametrize("quantised", [False, True])
def test_a_transformer_serves_every_batch_and_length(tmp_path, quantised):
    net = transformer(quantised=quantised)
    shapes = {"x0": (1 if quantised else range(1, 4), range(1, 513))}
    run = tenfold.load(path := net.save(tmp_path), shapes=shapes).compile()
    sizes = [(1, 1), (2, 7), (3, 128), (1, 512), (2, 33), (1, 17)]
    feeds = [tokens(1 if quantised else batch, length) for batch, length in sizes]
    assert_serves(net, run, feeds, 0.05 if quantised else 1e-5)
    assert_has_bits_of_fixed_sizes(path, run, feeds[4])


def test_shape_arithmetic_decides_shapes_and_is_data(tmp_path):
    net = Net()
    x = net.input("n", "t", 6)
    shape, n, t = net.op("Shape", x), size_of(net, x, 0), size_of(net, x, 1)
    length = net.op("Squeeze", t)
    wanted = net.op("Concat", n, [-1], t, [1], axis=0)
    wanted = net.op("Where", net.op("Equal", wanted, [-1]), [1], wanted)
    places = net.op("Range", np.int64(0), length, np.int64(1))
    half = net.op("Div", net.op("Add", t, [1]), [2])
    scaled = net.op("Floor", net.op("Mul", net.op("Cast", t, to=1), 0.75))
    ones = net.op("ConstantOfShape", net.op("Concat", t, t, axis=0))
    net.output(
        shape,
        net.op("Size", x),
        net.op("Div", x, net.op("Sqrt", net.op("Cast", length, to=1))),
        net.op("Expand", np.arange(2.0), wanted),
        net.op("Range", length, np.int64(-2), np.int64(-3)),
        net.op("Less", places, net.op("Unsqueeze", places, [1])),
        net.op("Trilu", net.op("Add", ones, 1.0), upper=0),
        net.op("Reshape", x, [0, -1, 3]),
        net.op("Reshape", x, net.op("Concat", net.op("Mul", n, t), [-1], axis=0)),
        net.op("Flatten", net.op("Transpose", x)),
        net.op("Slice", x, [0], half, [1]),
        net.op("Slice", x, net.op("Cast", scaled, to=7), [END], [1]),
        net.op("Slice", x, [1], [END], [1], [2]),
        net.op("Slice", x, [-1], [-END], [1], [-1]),
        net.op("Slice", x, [-3], [5], [1]),
        net.op("Gather", x, np.int64(-1), axis=1),
        net.op("Tile", x, net.op("Concat", [1, 2], n, axis=0)),
        net.op("Concat", x, net.op("Slice", x, [0], [-1], [1]), x, axis=1),
        net.op("Pad", x, [0, 2, 0, 1, 1, 0]),
        net.op("Slice", x, [0], [0], [2]),
    )
    run = tenfold.load(net.save(tmp_path), shapes={"x0": (range(1, 4), range(1, 40), 6)}).compile()
    sizes = [(1, 1), (3, 2), (2, 7), (1, 39), (3, 20)]
    assert_serves(net, run, [feed_for(net, n=n, t=t) for n, t in sizes])


def test_products_and_reductions_run_along_open_axes(tmp_path):
    net = Net(opset=17)
    a, b = net.input("m", "k"), net.input("k", "n")
    net.output(
        net.op("MatMul", a, b),
        net.op("Softmax", a, axis=0),
        net.op("LogSoftmax", a),
        net.op("ReduceSum", a),
        net.op("ReduceMean", a, axes=[1]),
        net.op("ReduceMax", b, axes=[0]),
        net.op("ArgMax", a, axis=1),
        net.op("CumSum", a, np.int64(1)),
    )
    shapes = {"x0": (range(1, 20), range(1, 300)), "x1": (range(1, 300), range(1, 70))}
    run = tenfold.load(path := net.save(tmp_path), shapes=shapes).compile()
    sizes = [(1, 1, 1), (19, 299, 69), (7, 15, 33), (2, 64, 16), (13, 131, 3)]
    feeds = [feed_for(net, m=m, k=k, n=n) for m, k, n in sizes]
    assert_serves(net, run, feeds, 1e-4)
    for feed in feeds[2::2]:
        assert_has_bits_of_fixed_sizes(path, run, feed)


def test_images_of_any_size_pass_through_convolutions_and_pools(tmp_path):
    net = Net()
    x = net.input(1, 3, "h", "w")

    def weights(*shape):
        return net.random.normal(0, 0.3, shape)

    x = net.op("Relu", net.op("Conv", x, weights(5, 3, 3, 3), pads=[1] * 4, strides=[2, 2]))
    x = net.op("Conv", x, weights(5, 1, 3, 2), group=5, auto_pad="SAME_UPPER", strides=[2, 1])
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
    net.output(
        net.op("MaxPool", x, ceil_mode=1, **window),
        net.op("AveragePool", x, **window),
        net.op("GlobalAveragePool", x),
    )
    shapes = {"x0": (1, 3, range(3, 50), range(3, 70))}
    run = tenfold.load(path := net.save(tmp_path), shapes=shapes).compile()
    feeds = [feed_for(net, h=h, w=w) for h, w in [(3, 3), (49, 69), (16, 37), (10, 4)]]
    assert_serves(net, run, feeds)
    assert_has_bits_of_fixed_sizes(path, run, feeds[2])


def test_a_step_lets_a_skip_connection_meet_its_upsampled_half(tmp_path):
    net = Net()
    x = net.input(1, 2, 4, "w")
    small = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    large = net.op("Resize", small, None, [1.0, 1.0, 2.0, 2.0])
    again = net.op("ConvTranspose", small, net.random.normal(size=(2, 2, 2, 2)), strides=[2, 2])
    path = net.output(net.op("Sum", x, large, again)).save(tmp_path)
    with pytest.raises(TenfoldError, match=r"layer 'sum3_0' .* give w \(axis 3 of input 'x0'\)"):
        tenfold.load(path, shapes={"x0": (1, 2, 4, range(2, 41))})
    run = tenfold.load(path, shapes={"x0": (1, 2, 4, range(4, 41, 4))}).compile()
    assert_serves(net, run, [feed_for(net, w=w) for w in (4, 20, 40)])
    with pytest.raises(TenfoldError, match="with w 4 to 40 in steps of 4, not"):
        run(np.zeros((1, 2, 4, 6), np.float32))


def test_a_tflite_model_takes_an_open_batch_and_image(tmp_path):
    net = tflite.Net()
    x = net.input([1, 1, 1, 3], "int8", 0.05, -3, name="x", open_axes=[0, 1, 2])
    inner = [net.tensor([], "int8", 0.2, 2) for _ in range(2)]
    window = {"strideH": 2, "strideW": 2}
    y = net.op("CONV_2D", [x, *net.weights([4, 3, 3, 3], "int8", 0.05)], inner[0], **window)
    weights = net.weights([1, 3, 3, 4], "int8", 0.2, axis=3)
    y = net.op("DEPTHWISE_CONV_2D", [y, *weights], inner[1], strideH=1, strideW=2)
    net.result("MAX_POOL_2D", [y], "int8", 0.2, 2, filterHeight=2, filterWidth=3, **window)
    net.result("RESHAPE", [y, net.constant([-1, 4])], "int8", 0.2, 2)
    net.result("MEAN", [y, net.constant([1, 2])], "int8", 0.1, -5)
    shape = net.op("SHAPE", [y], net.tensor([4], "int32"), outType=2)
    net.result("RESHAPE", [y, shape], "int8", 0.2, 2)
    shapes = {"x": (range(1, 3), range(1, 30), range(1, 40), 3)}
    run, theirs = tflite.compiled(net.save(tmp_path), shapes=shapes), tflite.litert_runner(net)
    for shape in [(1, 1, 1, 3), (2, 29, 39, 3), (1, 8, 14, 3), (2, 5, 4, 3)]:
        inputs = [tflite.random_array(net.rng, shape, "int8")]
        tflite.assert_equal(run(inputs), theirs(inputs))


def test_a_quantised_mean_and_softmax_keep_their_bits(tmp_path):
    net = Net()
    x = net.qdq(net.input(2, 5, "t"), net.grid(0.03))
    mean = net.op("GlobalAveragePool", x)
    shares = net.qdq(net.op("Softmax", x), (np.float32(1 / 256), np.int8(-128)))
    again = net.qdq(net.op("ReduceMean", x, [2]), net.grid(0.01))
    path = net.output(mean, again, shares).save(tmp_path)
    run = tenfold.load(path, shapes={"x0": (2, 5, range(1, 200))}).compile()
    for length in (3, 131):
        assert_has_bits_of_fixed_sizes(path, run, feed_for(net, t=length))


@pytest.mark.parametrize("bits", [1, 2])
def test_a_binarised_network_takes_an_open_batch(tmp_path, bits):
    net = Net(opset=13)

    def levels(x):
        return net.bipolar(x) if bits == 1 else net.quant(x, 1.0, bits, narrow=1)

    x = levels(net.input("batch", 40))
    for shape in (40, 24), (24, 5):
        sums = net.op("MatMul", x, levels(net.random.normal(size=shape)))
        x = levels(net.normalize(sums, shape[1], 4))
    run = tenfold.load(path := net.output(x).save(tmp_path), batch=range(1, 9)).compile()
    assert_has_bits_of_fixed_sizes(path, run, feed_for(net, batch=5))


def joined():
    """The file gives all four axes other names. The graph needs the two batches equal."""
    net = Net()
    a, b = net.input("a", "length"), net.input("b", "past")
    both = net.op("Concat", a, b, axis=1)
    return net.output(net.op("Neg", both), net.op("Slice", a, [0], [END], [1], [2]))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    shapes = {"x0": (range(1, 5), range(1, 10)), "x1": (range(1, 4), range(2, 9, 2))}
    return tenfold.load(joined().save(tmp_path_factory.mktemp("joined")), shapes=shapes)


@pytest.fixture(scope="module")
def run(model):
    return model.compile()


def test_a_model_shows_its_ranges_and_how_they_are_tied(model):
    assert model.open_axes == {"a": range(1, 4), "length": range(1, 10), "past": range(2, 9, 2)}
    assert model.inputs[1].shape == (range(1, 4), range(2, 9, 2))
    assert [info.shape[1] for info in model.outputs] == [range(3, 18), range(1, 6)]
    assert model.outputs[0].shape_for({"a": 2, "length": 5, "past": 4}) == (2, 9)
    assert str(model.inputs[0]) == "x0: float32[a, length] with a 1 to 3 and length 1 to 9"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(1, 10), (1, 2)], "length 1 to 9, not \\(1, 10\\); load the model with a range that"),
        ([(1, 0), (1, 2)], "'x0' must have shape"),
        ([(1, 1), (1, 3)], "past 2 to 8 in steps of 2"),
        ([(4,), (1, 2)], "add the batch axis"),
        ([(2, 4), (3, 2)], "axis 0 of 'x1' is a, so it must have size 2 where axis 0 of 'x0' is 2"),
    ],
)
def test_a_call_with_other_sizes_is_refused(run, shapes, message):
    with pytest.raises(TenfoldError, match=message):
        run(*(np.zeros(shape, np.float32) for shape in shapes))


def test_an_open_axis_is_broadcast_only_if_it_is_fixed(tmp_path):
    net, x = Net(), np.float32([[1, 2, 4]])
    net.output(net.op("Sub", net.input("a", "b"), net.op("Transpose", "x0")))
    tied = tenfold.load(path := net.save(tmp_path), shapes={"x0": (range(1, 3), range(1, 5))})
    with pytest.raises(TenfoldError, match="axes 0 and 1 must be equal, unless shapes= fixes one"):
        tied.compile()(x)
    fixed = tenfold.load(path, shapes={"x0": (1, range(1, 5))})
    np.testing.assert_array_equal(fixed.compile()(x), x - x.T)


@pytest.mark.parametrize("form", ["mlir", "pickle", "module"])
def test_open_axes_are_stored(model, run, tmp_path, form):
    if form == "mlir":
        model.save(tmp_path / "m.mlir")
        again = tenfold.load(tmp_path / "m.mlir").compile()
    elif form == "pickle":
        again = pickle.loads(pickle.dumps(run))
    else:
        run.save(path := tmp_path / "m.tenfold")
        again = tenfold.load_compiled(path)
    assert (again.inputs, again.outputs) == (model.inputs, model.outputs)
    net = joined()
    assert_serves(net, again, [feed_for(net, a=n, b=n, length=3 * n, past=2 * n) for n in (1, 3)])


def test_c_passes_the_sizes_and_has_macros_for_their_limits(model, tmp_path):
    tenfold.export(model, tmp_path, "m", self_test=True)
    run_self_test("llvm", tmp_path, "m")
    (tmp_path / "main.c").write_text(r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include "m.h"
        int main(void) {
            void *arena = malloc(M_ARENA_BYTES);
            float a[] = {1, 2, 3}, b[] = {4, 5}, both[M_OUTPUT0_ELEMENTS], odd[2];
            int at;
            if (m_run(a, b, both, odd, 1, 3, M_PAST_MIN, arena)) return 1;
            for (at = 0; at < 5; at++) printf("%g ", both[at]);
            printf("%g %d\n", odd[1], M_OUTPUT0_ELEMENTS);
            puts(m_message(m_run(a, b, both, odd, 1, M_LENGTH_MAX + 1, 2, arena)));
            puts(m_message(m_run(a, b, both, odd, 1, 3, 3, arena)));
            return 0;
        }""")
    printed = call(*link("llvm", tmp_path, tmp_path / "main.c", tmp_path / "m.o"))
    assert printed.splitlines() == [
        "-1 -2 -3 -4 -5 3 51",
        "the size of the open axis 'length' must be 1 to 9",
        "the size of the open axis 'past' must be 2 to 8 in steps of 2",
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda net, x: net.op("Squeeze", x), "only some sizes"),
        (lambda net, x: net.op("Add", x, np.ones((2, 6))), r"cannot take \[2, t\]"),
        (lambda net, x: net.op("Reshape", x, [4, -1]), r"cannot take \[2, t\]"),
        (lambda net, x: net.op("TopK", x, [2], results=2)[0], "only some sizes"),
    ],
)
def test_a_layer_that_needs_the_size_is_refused_by_name(tmp_path, build, message):
    net = Net()
    path = net.output(name := build(net, net.input(2, "t"))).save(tmp_path)
    with pytest.raises(TenfoldError, match=f"layer '{name}' .*{message}") as caught:
        tenfold.load(path, shapes={"x0": (2, range(1, 7))})
    assert "give t (axis 1 of input 'x0') a fixed size" in str(caught.value)


def test_what_no_size_would_mend_keeps_its_own_refusal(tmp_path):
    net = Net()
    path = net.output(net.op("Softmax", net.input(2, "t"), axis=5)).save(tmp_path)
    with pytest.raises(TenfoldError, match="axis 5") as caught:
        tenfold.load(path, shapes={"x0": (2, range(1, 9))})
    assert "fixed size" not in str(caught.value)


@pytest.mark.parametrize("sizes", [range(9), range(5, 5), range(9, 1, -1), range(1, 2**40)])
def test_a_range_must_rise_from_one(tmp_path, sizes):
    with pytest.raises(TenfoldError, match=r"an axis of 'x0' (must be a positive|can be at most)"):
        tenfold.load(joined().save(tmp_path), shapes={"x0": (1, sizes)})
