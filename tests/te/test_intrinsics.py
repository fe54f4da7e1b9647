"""Declaring tensor intrinsics, and calling them as the body of a compute."""

import numpy as np
import pytest

from tenfold import TenfoldError, te
from tenfold.tvm import tir
from tests.te.support import assert_same, emitted, run

DATA = np.random.default_rng(2).integers(-100, 100, (6, 8), dtype="int32")
A = te.placeholder((6, 8), "int32", "A")
VIEWS = {"offset_factor": 1}


def scaled_sum(length=4):
    x, y = (te.placeholder((length,), "int32", name) for name in "xy")
    scale = te.var("scale")
    z = te.compute((length,), lambda i: x[i] * scale + y[i], "z")

    def body(ins, outs, scalars):
        ib = tir.ir_builder.create()
        with ib.for_range(0, length) as i:
            ib.emit(outs[0].vstore(i, ins[0].vload(i) * scalars[0] + ins[1].vload(i)))
        return ib.get()

    return te.decl_tensor_intrin(z.op, body, scalar_params=[scale], default_buffer_params=VIEWS)


def column_sums(with_reset):
    """Sums two rows of four, which lie any distance apart."""
    x, r = te.placeholder((2, 4), "int32", "x"), te.reduce_axis((0, 2))
    z = te.compute((4,), lambda j: te.sum(x[r, j], axis=r))
    rows = tir.decl_buffer(x.shape, x.dtype, strides=[te.var("stride"), 1], offset_factor=1)

    def statements(ins, outs):
        total = ins[0].vload([0, 0], "int32x4") + ins[0].vload([1, 0], "int32x4")
        reset = outs[0].vstore(0, tir.const(0, "int32x4")) if with_reset else None
        return (
            outs[0].vstore(0, total),
            reset,
            outs[0].vstore(0, outs[0].vload(0, "int32x4") + total),
        )

    return te.decl_tensor_intrin(z.op, statements, binds={x: rows}, default_buffer_params=VIEWS)


@pytest.mark.parametrize("length", [4, te.var("length")], ids=str)
def test_slices_and_scalars(length):
    intrin = scaled_sum(length)
    doubled = te.compute(A.shape, lambda *i: A[i] * 2)
    out = te.compute((6, 4), lambda i: intrin(A[i, 0:4], doubled[5 - i, 4:], i + 1))
    assert isinstance(out.op, te.TensorComputeOp)
    assert [(axis.var.name, axis.iter_type) for axis in out.op.axis] == [("i", 0), ("ax0", 4)]
    scale = np.arange(1, 7, dtype="int32")[:, None]
    assert_same(run(out, {A: DATA}), DATA[:, :4] * scale + DATA[::-1, 4:] * 2)


@pytest.mark.parametrize("with_reset", [True, False])
def test_an_outer_reduction(with_reset):
    intrin, k = column_sums(with_reset), te.reduce_axis((0, 3))
    assert (intrin.reduce_init is not None) == with_reset
    out = te.compute(
        (2, 4), lambda i: intrin(A[2 * k : 2 * k + 2, 4 * i : 4 * i + 4], reduce_axis=k)
    )
    assert_same(run(out, {A: DATA}), DATA.sum(0, dtype="int32").reshape(2, 4))


def test_a_vector_load_honours_the_last_stride():
    x = te.placeholder((4,), "int32")
    z = te.compute((4,), lambda i: x[i])
    column = tir.decl_buffer((4,), "int32", strides=[te.var("stride")], offset_factor=1)
    copy = te.decl_tensor_intrin(
        z.op,
        lambda ins, outs: outs[0].vstore(0, ins[0].vload(0, "int32x4")),
        binds={x: column},
        default_buffer_params=VIEWS,
    )
    out = te.compute((8, 4), lambda j: copy(A[1:5, j]))
    assert_same(run(out, {A: DATA}), DATA[1:5].T)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("takes 2 slice", lambda f, i: f(A[i, 0:4], 1)),
        (r"slice of 'A' has shape \[3\]", lambda f, i: f(A[i, 0:3], A[i, 0:4], 1)),
        ("cannot have a step", lambda f, i: f(A[i, 0:8:2], A[i, 0:4], 1)),
        ("is float32", lambda f, i: f(te.placeholder((4,))[:], A[i, 0:4], 1)),
        ("no update", lambda f, i: f(A[i, :4], A[i, :4], 1, reduce_axis=te.reduce_axis((0, 2)))),
    ],
)
def test_refused_calls(words, call):
    with pytest.raises(TenfoldError, match=words):
        te.compute((6, 4), lambda i: call(scaled_sum(), i))


def test_refused_declarations():
    x = te.placeholder((4,), "int32")
    z = te.compute((4,), lambda i: x[i])
    with pytest.raises(TypeError, match=r"\.op of a compute"):
        te.decl_tensor_intrin(z, lambda ins, outs: None)
    with pytest.raises(TypeError, match="must be a statement"):
        te.decl_tensor_intrin(z.op, lambda ins, outs: None)
    with pytest.raises(ValueError, match="only placeholders"):
        te.decl_tensor_intrin(te.compute((4,), lambda i: z[i]).op, lambda ins, outs: None)
    stray = te.decl_tensor_intrin(z.op, lambda ins, outs: outs[0].vstore(0, te.var("stray")))
    with pytest.raises(ValueError, match="scalar_params"):
        emitted(te.compute((1, 4), lambda i: stray(x[:])))
