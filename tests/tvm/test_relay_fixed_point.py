"""Fixed-point multiplication as classic notebooks write it, with only the imports changed."""

import numpy as np
import pytest

import tenfold.tvm as tvm
from tenfold.tvm import relay, te
from tenfold.tvm import tir as T
from tenfold.tvm.relay.expr import Expr
from tenfold.tvm.relay.op import _make
from tenfold.tvm.topi import tag
from tests.support.environment import require_tool

SHAPE = [2, 256, 16]


def through_a_file(built):
    require_tool("cc")
    folder = tvm.contrib.utils.tempdir()  # It is gone before the library runs.
    built.export_library(folder.relpath("model.so"), fcompile=False)
    return tvm.runtime.load_module(folder.relpath("model.so"))


def infer(mod, inputs):
    with tvm.transform.PassContext(opt_level=3, disabled_pass={"AlterOpLayout"}):
        built = relay.build(mod, target="llvm", params={})
    graph = tvm.contrib.graph_executor.GraphModule(through_a_file(built)["default"](tvm.cpu()))
    graph.run(**inputs)
    (output,) = (graph.get_output(n).asnumpy() for n in range(graph.get_num_outputs()))
    return output


def scaled(x, multiplier, shift):
    """x * multiplier / 2^shift with halves going up, in Python's integers."""
    x, multiplier, shift = (np.asarray(each).astype(object) for each in (x, multiplier, shift))
    return ((x * multiplier + (1 << (shift - 1))) >> shift).astype("int32")


@pytest.mark.parametrize(
    ("multiplier", "shift", "inputs", "outputs"),
    [
        (1288490240, -2, [160, 30], [24, 5]),
        (1395864320, 1, [466, 15], [606, 19]),
        (1288490188, 0, [318, 800], [191, 480]),
    ],
)
def test_per_tensor(multiplier, shift, inputs, outputs, capsys):
    a = relay.var("a", relay.TensorType((1, 2), "int32"))
    mod = tvm.IRModule.from_expr(relay.fixed_point_multiply(a, multiplier, shift))
    mod.show()
    assert capsys.readouterr().out == (
        "def @main(%a: Tensor[(1, 2), int32]) {\n"
        f"  fixed_point_multiply(%a, multiplier={multiplier}, shift={shift})\n"
        "}\n"
    )
    assert infer(mod, {"a": np.int32([inputs])}).tolist() == [outputs]


def per_axis(axes):
    x = relay.var("X", shape=SHAPE, dtype="int32")
    tables = [relay.var(name, shape=[256], dtype="int32") for name in ("Y", "l_shift", "r_shift")]
    out = _make.fixed_point_multiply_per_axis(x, *tables, 31, 1, axes)
    assert isinstance(out, Expr)
    return tvm.IRModule.from_expr(out)


def test_a_size_given_as_an_axis_prints_and_is_refused_at_the_build():
    mod = per_axis([256])
    assert str(mod).splitlines() == [
        "def @main(%X: Tensor[(2, 256, 16), int32], %Y: Tensor[(256), int32], "
        "%l_shift: Tensor[(256), int32], %r_shift: Tensor[(256), int32]) {",
        "  fixed_point_multiply_per_axis(%X, %Y, %l_shift, %r_shift, "
        "is_lshift_required=True, is_rshift_required=True, axes=[256])",
        "}",
    ]
    with pytest.raises(IndexError, match=r"axes=\[256\].*not their sizes; did you mean axes=\[1\]"):
        relay.build(mod)


def test_per_axis():
    draw = np.random.default_rng(0).integers
    x, y = draw(-1000, 1000, SHAPE, "int32"), draw(2**30, 2**31, 256, "int32")
    left, right = draw(0, 10, (2, 256), "int32")
    mod, inputs = per_axis([1]), {"X": x, "Y": y, "l_shift": left}
    with pytest.raises(ValueError, match="no value was set for 'r_shift'"):
        infer(mod, inputs)
    other = relay.fixed_point_multiply(relay.var("a", shape=(1, 2), dtype="int32"), 1, 0)
    with pytest.raises(ValueError, match="no input 'X', 'Y', 'l_shift'; it has 'a'"):
        infer(tvm.IRModule.from_expr(other), inputs)
    wanted = scaled(x << left[:, None], y[:, None], right[:, None] + 31)
    np.testing.assert_array_equal(infer(mod, inputs | {"r_shift": right}), wanted, strict=True)


def test_per_channel_requantize():
    shape, zero = [1, 128, 56, 56], relay.const(0)
    data, scales = relay.var("data", shape=shape, dtype="int32"), relay.const([1.7, 0.6] * 64)
    out = relay.qnn.op.requantize(
        data, scales, zero, relay.const(1.0), zero, axis=1, out_dtype="int32"
    )
    mod = relay.transform.InferType()(tvm.IRModule.from_expr(out))
    tensor = "Tensor[(1, 128, 56, 56), int32]"
    assert str(mod).splitlines() == [
        f"def @main(%data: {tensor} /* ty={tensor} */) -> {tensor} {{",
        "  qnn.requantize(%data, meta[relay.Constant][0] /* ty=Tensor[(128), float32] */, "
        "0 /* ty=int32 */, 1f /* ty=float32 */, 0 /* ty=int32 */, "
        f'axis=1, out_dtype="int32") /* ty={tensor} */',
        "}",
    ]
    x = np.random.default_rng(0).integers(-1000, 1000, shape, "int32")
    q31 = np.int64(np.float32([1.7, 0.6] * 64).astype("float64") * 2**31)[:, None, None]
    np.testing.assert_array_equal(infer(mod, {"data": x}), (x * q31 + 2**30) >> 31)


def test_written_by_hand(capsys):
    """This version takes its right shift from the left one, which then cancels itself."""

    @tvm.te.tag_scope(tag=tag.ELEMWISE)
    def multiply(x: te.Tensor, y: te.Tensor, left_shift: te.Tensor):
        def element(*i):
            wide, total = x(*i).astype("int64"), left_shift(*i) + 31
            wide = T.Select(T.const(1, "bool"), wide << left_shift(*i), wide)
            print(total)
            half = T.const(1, "int64") << (total - 1)
            return ((wide * y(*i).astype("int64") + half) >> total).astype(x.dtype)

        return te.compute(x.shape, element)

    names = ["x", "y", "left_shift", "right_shift"]
    inputs = [te.placeholder((1, 2), name=name, dtype="int32") for name in names]
    z = multiply(*inputs[:3])
    f = tvm.build(te.create_schedule(z.op), [*inputs, z], "llvm")
    values = (125333333, 3650000, 1, -1, 0)
    arrays = [tvm.nd.array(np.full((1, 2), value, z.dtype), tvm.cpu(0)) for value in values]
    f(*arrays)
    print(arrays[-1])
    assert capsys.readouterr().out == "left_shift[i0, i1] + 31\n[[213025 213025]]\n"
