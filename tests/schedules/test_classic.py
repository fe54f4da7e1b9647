"""Scripts in the manner of classic TVM's tutorials, with nothing changed but the import."""

import numpy as np
import pytest

import tenfold.tvm as tvm
import tenfold.tvm.testing
from tenfold.tvm import te
from tests.schedules.support import integers

DEVICE = tvm.cpu(0)


def run(s, args, inputs, *expected):
    assert "func.func @main" in str(tvm.lower(s, args, simple_mode=True))
    func = tvm.build(s, args, target=tvm.target.Target(target="llvm", host="llvm"), name="kernel")
    outputs = [tvm.nd.array(np.zeros_like(array), DEVICE) for array in expected]
    func(*(tvm.nd.array(array, DEVICE) for array in inputs), *outputs)
    for output, array in zip(outputs, expected, strict=True):
        tenfold.tvm.testing.assert_allclose(output.numpy(), array)


def floats(*shape):
    return integers(*shape, dtype="float32")


@pytest.mark.parametrize("steps", range(4))
def test_optimising_a_matrix_product(steps):
    M, N, K, block = 70, 96, 37, 32
    k = te.reduce_axis((0, K), "k")
    A, B = te.placeholder((M, K), name="A"), te.placeholder((K, N), name="B")
    packedB = te.compute(
        (N / block, K, block), lambda big, k, little: B[k, big * block + little], name="packedB"
    )
    C = te.compute(
        (M, N),
        lambda m, n: te.sum(A[m, k] * packedB[n // block, k, tvm.tir.indexmod(n, block)], axis=k),
        name="C",
    )
    s = te.create_schedule(C.op)
    if steps >= 2:
        CC = s.cache_write(C, "global")
    mo, no, mi, ni = s[C].tile(C.op.axis[0], C.op.axis[1], block, block)
    stage = s[C]
    if steps >= 2:
        s[CC].compute_at(s[C], no)
        stage, (mi, ni) = s[CC], s[CC].op.axis
    if steps >= 1:
        (kaxis,) = stage.op.reduce_axis
        ko, ki = stage.split(kaxis, factor=4)
        stage.reorder(ko, mi, ki, ni)
        stage.vectorize(ni)
        stage.unroll(ki)
    if steps >= 3:
        s[C].parallel(mo)
        big, _, little = s[packedB].op.axis
        s[packedB].vectorize(little)
        s[packedB].parallel(big)
    run(s, [A, B, C], [a := floats(M, K), b := floats(K, N)], a @ b)


def test_a_factored_row_sum():
    n, m = te.var("n"), te.var("m")
    A, k = te.placeholder((n, m), name="A"), te.reduce_axis((0, m), "k")
    B = te.compute((n,), lambda i: te.sum(A[i, k], axis=k), name="B")
    s = te.create_schedule(B.op)
    _, ki = s[B].split(B.op.reduce_axis[0], factor=16)
    BF = s.rfactor(B, ki)
    assert "B.rf" in str(s[B].op.body)
    s[B].parallel(s[B].split(s[B].op.axis[0], factor=32)[0])
    s[BF].compute_at(s[B], s[B].op.reduce_axis[0])
    run(s, [A, B], [a := floats(37, 53)], a.sum(1))


def test_a_convolution_of_symbolic_size():
    n = te.var("n")
    image, weights = te.placeholder((n, n), name="Input"), te.placeholder((3, 3), name="Filter")
    di, dj = te.reduce_axis((0, 3), name="di"), te.reduce_axis((0, 3), name="dj")
    out = te.compute(
        (n - 2, n - 2), lambda i, j: te.sum(image[i + di, j + dj] * weights[di, dj], axis=[di, dj])
    )
    a, w = floats(9, 9), floats(3, 3)
    expected = np.einsum("ijxy,xy->ij", np.lib.stride_tricks.sliding_window_view(a, (3, 3)), w)
    run(te.create_schedule(out.op), [image, weights, out], [a, w], expected)


def test_tuple_inputs():
    def combine(x, y):
        return tvm.tir.Select(x[1] >= y[1], x[0], y[0]), tvm.tir.Select(x[1] >= y[1], x[1], y[1])

    argmax = te.comm_reducer(combine, lambda t0, t1: (tvm.tir.const(-1, t0), te.min_value(t1)))
    m, n = te.var("m"), te.var("n")
    A, k = te.placeholder((m, n), name="A"), te.reduce_axis((0, n), "k")
    B0, B1 = te.compute((m, n), lambda i, j: (A[i, j] + 2, A[i, j] * 3), name="B")
    T0, T1 = te.compute((m,), lambda i: argmax((k.var, B0[i, k] + B1[i, k]), axis=k), name="T")
    s = te.create_schedule(T0.op)
    F0, F1 = s.rfactor(T0, s[T0].split(k, factor=4)[1])
    assert F0.op is F1.op
    s[F0].compute_at(s[T0], s[T0].op.axis[0])
    s[B0].compute_at(s[T1], s[T1].op.axis[0])
    a = np.random.default_rng(0).permutation(55).reshape(5, 11).astype("float32")
    run(s, [A, T0, T1], [a], a.argmax(1).astype("int32"), a.max(1) * 4 + 2)


def test_a_scan_with_two_states_and_a_stage_inside():
    m, n = te.var("m"), te.var("n")
    X = te.placeholder((m, n), name="X")
    state1, state2 = te.placeholder((m, n)), te.placeholder((m, 2))
    init1, init2 = te.compute((1, n), lambda _, i: X[0, i]), te.compute((1, 2), lambda _, i: 0.0)
    doubled = te.compute((m, n), lambda t, i: state1[t - 1, i] * 2, name="s1")
    update1 = te.compute((m, n), lambda t, i: doubled[t, i] + X[t, i], name="s2")
    update2 = te.compute((m, 2), lambda t, i: state2[t - 1, i] + state1[t - 1, 0])
    scan1, scan2 = tvm.te.scan([init1, init2], [update1, update2], [state1, state2], inputs=[X])
    s = te.create_schedule(scan1.op)
    xo, xi = s[update1].split(update1.op.axis[1], factor=8)
    s[update1].vectorize(xi)
    s[update1].parallel(xo)
    s[doubled].compute_at(s[update1], xo)
    x = floats(6, 19)
    first, second = x.copy(), np.zeros((6, 2), "float32")
    for t in range(1, 6):
        first[t], second[t] = first[t - 1] * 2 + x[t], second[t - 1] + first[t - 1, 0]
    run(s, [X, scan1, scan2], [x], first, second)


def test_an_extern_between_scheduled_stages():
    @tvm.register_func("tests.classic.transposed", override=True)
    def transposed(x, y):
        tvm.nd.array(x.numpy().T).copyto(y)

    A = te.placeholder((5, 7), name="A")
    B = te.compute((5, 7), lambda i, j: A[i, j] + 1, name="B")
    C = te.extern(
        (7, 5),
        [B],
        lambda ins, outs: tvm.tir.call_packed("tests.classic.transposed", ins[0], outs[0]),
    )
    D = te.compute(C.shape, lambda i, j: C[i, j] * 2, name="D")
    s = te.create_schedule(D.op)
    s[B].compute_inline()
    s[D].vectorize(D.op.axis[1])
    run(s, [A, D], [a := floats(5, 7)], (a.T + 1) * 2)


def test_tensorizing_with_a_matrix_vector_product():
    def intrin_gemv(m, depth):
        a, b = te.placeholder((depth,), name="a"), te.placeholder((m, depth), name="b")
        k = te.reduce_axis((0, depth), name="k")
        c = te.compute((m,), lambda i: te.sum(a[k] * b[i, k], axis=k), name="c")
        Ab = tvm.tir.decl_buffer(a.shape, a.dtype, name="A", offset_factor=1, strides=[1])
        Bb = tvm.tir.decl_buffer(
            b.shape, b.dtype, name="B", offset_factor=1, strides=[te.var("s1"), 1]
        )
        Cb = tvm.tir.decl_buffer(c.shape, c.dtype, name="C", offset_factor=1, strides=[1])

        def intrin_func(ins, outs):
            (aa, bb), cc = ins, outs[0]
            ib = tvm.tir.ir_builder.create()
            with ib.for_range(0, depth) as r:
                column = bb.vload([0, tvm.tir.Ramp(r, bb.strides[0], m)])
                ib.emit(cc.vstore(0, cc.vload(0, f"float32x{m}") + aa.vload(r) * column))
            size = tvm.tir.const(4 * m, "int64")
            reset = tvm.tir.call_extern("handle", "memset", cc.access_ptr("w"), 0, size)
            return ib.get(), reset, ib.get()

        return te.decl_tensor_intrin(c.op, intrin_func, binds={a: Ab, b: Bb, c: Cb})

    A, B = te.placeholder((5, 12), name="A"), te.placeholder((16, 12), name="B")
    k = te.reduce_axis((0, 12), name="k")
    C = te.compute((5, 16), lambda i, j: te.sum(A[i, k] * B[j, k], axis=k), name="C")
    s = te.create_schedule(C.op)
    x, y = C.op.axis
    (yo, yi), (zo, zi) = s[C].split(y, factor=8), s[C].split(k, factor=4)
    s[C].reorder(x, yo, zo, yi, zi)
    s[C].tensorize(yi, intrin_gemv(8, 4))
    run(s, [A, B, C], [a := floats(5, 12), b := floats(16, 12)], a @ b.T)
