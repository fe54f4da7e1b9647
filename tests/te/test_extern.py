"""`te.extern`, its statements, and its calls."""

import numpy as np
import pytest

from tenfold import TenfoldError, te, tvm
from tenfold.tvm import tir
from tests.te.support import assert_same, emitted, run

DATA = np.random.default_rng(1).integers(-100, 100, (5, 8), dtype="int32")
A = te.placeholder((5, 8), "int32", "A")


def written(statements):
    """An `fcompute` from a function of the builder and a pointer for each buffer."""

    def fcompute(ins, outs):
        ib = tir.ir_builder.create()
        statements(ib, *map(ib.buffer_ptr, [*ins, *outs]))
        return ib.get()

    return fcompute


def test_a_sort_with_scratch_storage_and_branches():
    n, m = te.var("n"), te.var("m")
    X = te.placeholder((n, m), "int32")

    @written
    def sort(ib, x, out, swaps):
        with ib.for_range(0, n, kind="parallel") as i:
            row, held = ib.allocate("int32", (m,), "row"), ib.allocate("int32", 1, scope="local")
            swaps[i] = 0
            with ib.for_range(0, m) as j:
                row[j] = x[i * m + j]
            with ib.for_range(0, m) as done, ib.for_range(1, m - done) as j:
                with ib.if_scope(row[j - 1] <= row[j]):
                    pass
                with ib.else_scope():
                    held[0] = row[j]
                    row[j] = row[j - 1]
                    row[j - 1] = held[0]
                    swaps[i] += 1.0
            with ib.for_range(0, m, dtype="int64") as j:
                out[i, j] = row[j]

    outputs = te.extern([(n, m), (n,)], [X], sort, dtype=["int32", "float32"])
    ordered, swaps = run(outputs, {X: DATA}, shapes=[(5, 8), (5,)])
    assert_same(ordered, np.sort(DATA))
    assert swaps.tolist() == [np.triu(row[:, None] > row).sum() for row in DATA]


@pytest.mark.parametrize("kind", ["serial", "unroll", "vectorize", "parallel"])
def test_an_extern_between_computes(kind):
    @written
    def reverse(ib, x, out):
        with ib.for_range(0, 5) as i, ib.for_range(0, 8, kind=kind) as j:
            out[i, j] = x[i, 7 - j]

    middle = te.extern(A.shape, [te.compute(A.shape, lambda *i: A[i] + 1)], reverse)
    out = te.compute(A.shape, lambda *i: middle[i] * 2)
    assert_same(run(out, {A: DATA}), (DATA[:, ::-1] + 1) * 2)


def test_a_load_happens_where_its_value_is_used():
    @written
    def count(ib, out):
        out[0] = 1
        doubled = out[0] * 2
        with ib.for_range(0, 3):
            out[0] = doubled
        out[1] = doubled

    assert run(te.extern((2,), [], count, dtype="int32"), {}).tolist() == [8, 16]


def test_vectors():
    a, b = DATA[0, :4], DATA[1, 4:]
    table = [
        (lambda x, y, _: x * y + 1, a * b + 1),
        (lambda x, y, _: x // y + x % 7, a // b + a % 7),
        (lambda x, y, _: te.max(x, y) >> 1, np.maximum(a, b) >> 1),
        (lambda x, y, _: tir.Select(x < y, x, -y), np.where(a < b, a, -b)),
        (lambda x, y, _: x.astype("uint8x4").astype("int32x4"), a & 255),
        (lambda x, y, _: te.floor(x * 0.25).astype("int32x4"), a // 4),
        (lambda x, y, _: tir.Ramp(5, -2, 4) + tir.Broadcast(3, 4), [8, 6, 4, 2]),
        (lambda x, y, _: tir.Shuffle([x, y, 9], [8, 0, 7, 1]), [9, a[0], b[3], a[1]]),
        (lambda x, y, _: x + tir.Shuffle([y], [2]), a + b[2]),
        (lambda x, y, p: p[tir.Ramp(1, 8, 4)], DATA[:4, 1]),
        (
            lambda x, y, p: tir.reinterpret("int8x4", p[0]).astype("int32x4"),
            a[:1].view("int8"),
        ),
        (
            lambda x, y, _: tir.call_llvm_pure_intrin(
                "int32x4", "llvm.smin.v4i32", tir.const(1, "uint32"), x, y
            ),
            np.minimum(a, b),
        ),
    ]

    def body(ins, outs):
        ib = tir.ir_builder.create()
        x, y = ins[0].vload([0, 0], "int32x4"), ins[0].vload([1, 4], "int32x4")
        for row, (formula, _) in enumerate(table):
            ib.emit(outs[0].vstore([row, 0], formula(x, y, ins[0])))
        ib.emit(outs[0].vstore([len(table), tir.Ramp(3, -1, 4)], x))
        return ib.get()

    result = run(te.extern((len(table) + 1, 4), [A], body), {A: DATA})
    np.testing.assert_array_equal(result, [*(expected for _, expected in table), a[::-1]])


def test_c_functions():
    def body(ins, outs):
        ib = tir.ir_builder.create()
        source, size = ins[0].access_ptr("r", offset=8), tir.const(16, "uint64")
        ib.emit(tir.call_extern("handle", "memcpy", outs[0].data, source, size))
        ib.emit(outs[0].vstore(4, tir.call_extern("int32", "abs", ins[0][0].astype("int8") - 99)))
        ib.emit(outs[0].vstore(5, te.fmod(ins[0][1] * 2.0, 7).astype("int32")))
        return ib.get()

    expected = [*DATA[1, :4], abs(DATA[0, 0] - 99), np.fmod(DATA[0, 1] * 2, 7)]
    assert run(te.extern((6,), [A], body), {A: DATA}).tolist() == expected


def test_python_functions():
    @tvm.register_func("tests.te.scale", override=True)
    def scale(source, target, factor):
        assert (source.shape, source.dtype, target.dtype) == ((5, 8), "int32", "uint8")
        tvm.nd.array(source.numpy().T * factor).copyto(target)

    out = te.extern(
        (8, 5), [A], lambda i, o: tir.call_packed("tests.te.scale", i[0], o[0], 3), dtype="uint8"
    )
    assert_same(run(out, {A: DATA}), (DATA.T * 3).astype("uint8"))


def test_declared_buffers_learn_their_layout():
    stride = te.var("stride")
    buffer = tir.decl_buffer((5, 8), "int32", strides=[stride, 1], offset_factor=1)
    out = te.extern(
        (1,),
        [A],
        lambda i, o: o[0].vstore(0, i[0][10] + stride + i[0].elem_offset),
        in_buffers=buffer,
    )
    assert run(out, {A: DATA}).tolist() == [DATA[1, 2] + 8]


def leak(ib, a, out):
    with ib.for_range(0, 2) as i:
        scratch = ib.allocate("int32", 1)
    return i, scratch


@pytest.mark.parametrize(
    ("words", "statements"),
    [
        ("cannot store float32", lambda ib, a, out: out.__setitem__(0, 0.5)),
        ("2 indices or a flat one", lambda ib, a, out: a[0, 0, 0]),
        ("holds int32, not int8", lambda ib, a, out: a.buffer.vload(0, "int8x4")),
        ("after an if_scope", lambda ib, a, out: ib.else_scope().__enter__()),
        ("unknown loop kind", lambda ib, a, out: ib.for_range(0, 1, kind="fast").__enter__()),
        ("must be a statement", lambda ib, a, out: ib.emit("text")),
        ("among the inputs", lambda ib, a, out: ib.emit(A[0, 0])),
        ("used outside", lambda ib, a, out: ib.emit(leak(ib, a, out)[0])),
        ("no storage here", lambda ib, a, out: ib.emit(leak(ib, a, out)[1][0])),
        ("only be passed to a call", lambda ib, a, out: a.buffer.access_ptr("r") + 1),
    ],
)
def test_refused_statements(words, statements):
    with pytest.raises(TenfoldError, match=words):
        emitted(te.extern((4,), [A], written(statements)))


def test_refused_declarations():
    def nothing(ins, outs):
        return tir.ir_builder.create().get()

    with pytest.raises(ValueError, match="share no dtype"):
        te.extern((4,), [A, te.placeholder((4,))], nothing)
    with pytest.raises(ValueError, match="but 'A' is int32"):
        te.extern((4,), [A], nothing, in_buffers=tir.decl_buffer((5, 8)))
    padded = tir.decl_buffer((5, 8), "int32", strides=[9, 1])
    with pytest.raises(ValueError, match="compact"):
        emitted(te.extern((4,), [A], nothing, in_buffers=padded))
