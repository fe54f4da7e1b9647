"""`tensorize`, and computes that call an intrinsic, under schedules."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, te
from tenfold.tvm import tir
from tests.schedules.support import call, check, integers, loops, matmul, refused

VIEWS = {"offset_factor": 1}


def strided(*tensors):
    return {
        t: tir.decl_buffer(t.shape, t.dtype, t.name, strides=[te.var("stride"), 1], offset_factor=1)
        for t in tensors
    }


def gemm(m=2, n=4, depth=3, parts="body reset update", marks=(0, 0, 0), binds=strided):
    """Each of the three statements adds its mark to the tile, which shows how often it ran."""
    a, b, c = matmul(m, n, depth)

    def statement(x, y, z, part):
        ib = tir.ir_builder.create()
        with ib.for_range(0, m, "row") as i, ib.for_range(0, n, "column") as j:
            so_far = z.vload([i, j]) if part == "update" else 0
            ib.emit(z.vstore([i, j], so_far + marks[["body", "reset", "update"].index(part)]))
            if part != "reset":
                with ib.for_range(0, depth, "step") as k:
                    ib.emit(z.vstore([i, j], z.vload([i, j]) + x.vload([i, k]) * y.vload([k, j])))
        return ib.get()

    def statements(ins, outs):
        return [
            statement(*ins, *outs, part) if part in parts else None
            for part in ("body", "reset", "update")
        ]

    return te.decl_tensor_intrin(
        c.op, statements, "gemm", binds(a, b, c), default_buffer_params=VIEWS
    )


def tiled(s, C, intrin, depth=3, order="i j k"):
    stage = s[C]
    i, j, i_inner, j_inner = stage.tile(*stage.op.axis, 2, 4)
    outer, k_inner = {"i": i, "j": j}, stage.op.reduce_axis[0]
    if "k" in order:
        outer["k"], k_inner = stage.split(k_inner, depth)
    stage.reorder(*map(outer.get, order.split()), i_inner, j_inner, k_inner)
    stage.tensorize(i_inner, intrin)
    return outer


def vector(formula, inputs=1, lanes=4, dtype="int32", name="vector", **options):
    """An elementwise intrinsic on whole vectors."""
    tensors = [te.placeholder((lanes,), dtype, f"x{n}") for n in range(inputs)]
    z = te.compute((lanes,), lambda i: formula(*(t[i] for t in tensors)))

    def body(ins, outs, *_):
        return outs[0].vstore(0, formula(*(x.vload(0, f"{dtype}x{lanes}") for x in ins)))

    options.setdefault("default_buffer_params", VIEWS)
    return te.decl_tensor_intrin(z.op, body, name, **options)


def by_rows(C, intrin, factor=4):
    s = te.create_schedule(C.op)
    s[C].tensorize(s[C].split(C.op.axis[-1], factor)[1], intrin)
    return s


@pytest.mark.parametrize(
    ("depth", "order", "parts", "marks"),
    [
        (3, "i j", "body reset update", 1),
        (3, "i j", "body", 1),
        (9, "i j k", "body reset update", 310),
        (9, "k j i", "body reset update", 310),
        (3, "i j k", "body reset update", 110),
        (9, "i j k", "body update", 201),
        (9, "j k i", "body update", 201),
    ],
)
def test_which_of_body_reset_and_update_run(depth, order, parts, marks):
    A, B, C = matmul(6, 12, depth)
    s = te.create_schedule(C.op)
    tiled(s, C, gemm(parts=parts, marks=(1, 10, 100)), order=order)
    a, b = integers(6, depth), integers(depth, 12)
    assert "i_inner" not in loops(check(s, [A, B, C], [a, b], a @ b + marks))


@pytest.mark.parametrize("parts", ["body reset update", "body update"])
def test_symbolic_sizes_and_an_empty_reduction(parts):
    m, n, depth = (te.var(name) for name in "mnd")
    A, B, C = matmul(2 * m, 4 * n, 3 * depth)
    s = te.create_schedule(C.op)
    s[C].parallel(tiled(s, C, gemm(parts=parts))["i"])
    f = tenfold.build(s, [m, n, depth, A, B, C])
    for m, n, depth in (1, 1, 1), (3, 2, 5), (2, 2, 0):
        a, b = integers(2 * m, 3 * depth), integers(3 * depth, 4 * n)
        call(f, [m, n, depth, a, b], a @ b)


def test_a_spatial_loop_fused_with_the_outer_reduction():
    A, B, C = matmul(6, 12, 9)
    s = te.create_schedule(C.op)
    outer = tiled(s, C, gemm())
    s[C].reorder(*s[C].split(s[C].fuse(outer["j"], outer["k"]), 4)[::-1])
    a, b = integers(6, 9), integers(9, 12)
    check(s, [A, B, C], [a, b], a @ b)


def test_an_init_and_a_reduction_that_starts_late():
    A, B, _ = matmul(6, 12, 11)
    k = te.reduce_axis((2, 11), "k")
    C = te.compute((6, 12), lambda i, j: te.sum(B[k, j] * A[i, k], axis=k, init=i - j), "C")
    s = te.create_schedule(C.op)
    tiled(s, C, gemm())
    a, b = integers(6, 11), integers(11, 12)
    start = np.subtract.outer(np.arange(6), np.arange(12)).astype("int32")
    check(s, [A, B, C], [a, b], a[:, 2:] @ b[2:] + start)


def test_a_symbolic_pattern_takes_the_real_extents():
    A, B, C = matmul(6, 12, n := te.var("n"))
    s = te.create_schedule(C.op)
    tiled(s, C, gemm(te.var("rows"), te.var("columns"), te.var("depth")), order="i j")
    f = tenfold.build(s, [A, B, C])
    for n in 0, 7:
        a, b = integers(6, n), integers(n, 12)
        call(f, [a, b], a @ b)


def test_cached_tiles_are_compact_and_at_offset_zero():
    A, B, C = matmul(6, 12, 9)
    s = te.create_schedule(C.op)
    tile = s.cache_write(C, "local")
    inputs = [s.cache_read(tensor, "local", [tile]) for tensor in (A, B)]
    s[tile].compute_at(s[C], s[C].tile(*C.op.axis, 2, 4)[1])
    k_outer, k_inner = s[tile].split(s[tile].op.reduce_axis[0], 3)
    s[tile].reorder(k_outer, *s[tile].op.axis, k_inner)
    for cache in inputs:
        s[cache].compute_at(s[tile], k_outer)
    compact = gemm(binds=lambda *ts: {t: tir.decl_buffer(t.shape, t.dtype) for t in ts})
    s[tile].tensorize(s[tile].op.axis[0], compact)
    a, b = integers(6, 9), integers(9, 12)
    check(s, [A, B, C], [a, b], a @ b, check_bounds=True)


@pytest.mark.parametrize("packing", ["compute", "layout", "constant", "aligned"])
def test_packed_operands(packing):
    a, b = integers(6, 9), integers(9, 12)
    A, B = te.placeholder(a.shape, "int32", "A"), te.constant(b, "B")
    k = te.reduce_axis((0, 9), "k")
    packed = te.compute((3, 9, 4), lambda x, y, z: B[y, 4 * x + z], "packed")
    plain = te.compute(b.shape, lambda y, x: B[y, x], "plain")
    read = {
        "compute": lambda j: packed[j // 4, k, j % 4],
        "constant": lambda j: B[k, j],
    }.get(packing, lambda j: plain[k, j])
    C = te.compute((6, 12), lambda i, j: te.sum(A[i, k] * read(j), axis=k), "C")
    s = te.create_schedule(C.op)
    if packing == "aligned":
        s[plain].storage_align(plain.op.axis[0], 16, 1)
    elif packing != "compute":
        s[B if packing == "constant" else plain].transform_layout(lambda y, x: [x // 4, y, x % 4])
    views = strided if packing == "aligned" else lambda x, y, z: strided(x, z)
    tiled(s, C, gemm(binds=views))
    check(s, [A, C], [a], a @ b)


def test_partial_sums_of_rfactor():
    A, k = te.placeholder((5, 12), "int32", "A"), te.reduce_axis((0, 12), "k")
    B = te.compute((5,), lambda i: te.sum(A[i, k], axis=k), "B")
    x, r = te.placeholder((4,), "int32"), te.reduce_axis((0, 4))
    total = te.decl_tensor_intrin(
        te.compute((), lambda: te.sum(x[r], axis=r)).op,
        lambda ins, outs: outs[0].vstore([], sum(ins[0].vload(n) for n in range(4))),
        default_buffer_params=VIEWS,
    )
    s = te.create_schedule(B.op)
    partial = s.rfactor(B, s[B].split(k, 4)[0])
    s[partial].tensorize(s[partial].op.reduce_axis[0], total)
    check(s, [A, B], [a := integers(5, 12)], a.sum(1, dtype="int32"))


@pytest.mark.parametrize("placement", ["root", "inline", "attached"])
def test_producers_and_leading_dimensions(placement):
    A = te.placeholder((3, 5, 9), "int32", "A")
    B = te.compute((3, 5, 8), lambda n, i, j: A[n, 4 - i, j + 1], "B")
    C = te.compute((3, 5, 8), lambda n, i, j: B[n, i, j] - A[n, i, j], "C")
    s = by_rows(C, vector(lambda x, y: x - y, inputs=2))
    if placement == "inline":
        s[B].compute_inline()
    elif placement == "attached":
        s[B].compute_at(s[C], C.op.axis[1])
    a = integers(3, 5, 9)
    assert "vector<4xi32>" in check(s, [A, C], [a], a[:, ::-1, 1:] - a[:, :, :8])


def test_an_inlined_formula_can_be_part_of_the_pattern():
    A = te.placeholder((8,), "int32", "A")
    B = te.compute((8,), lambda i: A[i] * 3, "B")
    C = te.compute((8,), lambda i: 1 + B[i], "C")
    s = by_rows(C, vector(lambda x: x * 3 + 1))
    s[B].compute_inline()
    check(s, [A, C], [a := integers(8)], a * 3 + 1)


def test_a_copy_stage_and_a_column():
    A = te.placeholder((8, 3), "int32", "A")
    C = te.compute((3, 8), lambda i, j: A[j, i], "C")
    x = te.placeholder((4,), "int32")
    column = tir.decl_buffer((4,), "int32", strides=[te.var("stride")], offset_factor=1)
    copy = te.decl_tensor_intrin(
        te.compute((4,), lambda i: x[i]).op,
        lambda ins, outs: outs[0].vstore(0, ins[0].vload(0, "int32x4")),
        binds={x: column},
        default_buffer_params=VIEWS,
    )
    s = te.create_schedule(C.op)
    for tensor in s.cache_write(C, "local"), C:
        s[tensor].tensorize(s[tensor].split(s[tensor].op.axis[1], 4)[1], copy)
    check(s, [A, C], [a := integers(8, 3)], a.T)


def test_scalar_parameters_stand_for_what_is_fixed_in_a_tile():
    A, bias, gain = te.placeholder((3, 8), "int32"), te.placeholder((3,), "int32"), te.var("gain")
    C = te.compute((3, 8), lambda i, j: A[i, j] * gain + (bias[i] - i))
    p, q = te.var("p"), te.var("q")
    s = by_rows(C, vector(lambda x: x * p + q, scalar_params=[p, q]))
    a, b = integers(3, 8), integers(3)
    check(s, [A, bias, gain, C], [a, b, 7], a * 7 + (b - np.arange(3, dtype="int32"))[:, None])


def test_a_c_function_gets_pointers_to_the_tile():
    x = te.placeholder((4,), "int32")

    def body(ins, outs):
        pointers = outs[0].access_ptr("w"), ins[0].access_ptr("r")
        return tir.call_extern("handle", "memcpy", *pointers, tir.const(16, "int64"))

    copy = te.decl_tensor_intrin(
        te.compute((4,), lambda i: x[i]).op, body, default_buffer_params=VIEWS
    )
    A = te.placeholder((5, 13), "int32")
    C = te.compute((4, 12), lambda i, j: A[i + 1, j + 1])
    assert "memcpy" in check(by_rows(C, copy), [A, C], [a := integers(5, 13)], a[1:, 1:])


def test_a_guard_outside_the_tile_is_allowed():
    A = te.placeholder((20,), "int32")
    C = te.compute((20,), lambda i: A[i] + 1)
    s = by_rows(C, vector(lambda x: x + 1))
    s[C].split(s[C].leaf_iter_vars[0], 3)
    check(s, [A, C], [a := integers(20)], a + 1)


def test_an_offset_factor_that_depends_on_the_call():
    A = te.placeholder((2, te.var("n")), "int32", "A")
    C = te.compute((2, 4), lambda i, j: A[i, j] + 1)
    aligned = vector(lambda x: x + 1, default_buffer_params={"offset_factor": 4})
    f = tenfold.build(by_rows(C, aligned), [A, C])
    call(f, [a := integers(2, 8)], a[:, :4] + 1)
    with pytest.raises(TenfoldError, match="offset_factor=4"):
        f(integers(2, 7), integers(2, 4))


X = te.placeholder((3, 16), "int32", "X")
NARROW = te.placeholder((3, 16), "int8", "N")
SHIFT = te.var("shift")


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda i, j: X[i, j] - 1, "has arith.subi of type i32 where the pattern has arith.addi"),
        (lambda i, j: X[i, j] + 2, "the constant 2 : i32 where the pattern has the constant 1"),
        (lambda i, j: X[i, 2 * j] + 1, r"reads X\[.*\* 2.*\] where the pattern reads x0\[i\]"),
        (lambda i, j: NARROW[i, j] + 1, "arith.extsi of type i32 where the pattern has a read"),
        (lambda i, j: X[i, X[i, j]] + 1, "depends on data"),
        (lambda i, j: te.sum(X[i, j], te.reduce_axis((0, 1))), "stage is a reduction"),
        (lambda i, j: (X[i, j] + 1, X[i, j]), "2 outputs"),
    ],
)
def test_a_mismatch_says_where_it_differs(formula, words):
    outputs = te.compute((3, 8), formula, "C")
    C = outputs[0] if isinstance(outputs, tuple) else outputs
    with refused("tensorize", f"axis 'j.inner' of stage 'C' with 'vector'.*{words}"):
        tenfold.lower(by_rows(C, vector(lambda x: x + 1)), [X, NARROW, C])


@pytest.mark.parametrize(
    ("columns", "factor", "options", "words"),
    [
        (16, 8, {}, r"extents \[1, 8\], and the pattern's has \[4\]"),
        (10, 4, {}, "cut short"),
        (8, 4, {"default_buffer_params": {}}, "offset_factor=0"),
        (8, 4, {"default_buffer_params": {"offset_factor": 8}}, "offset_factor=8"),
    ],
)
def test_a_tile_that_does_not_fit(columns, factor, options, words):
    C = te.compute((3, columns), lambda i, j: X[i, j] + 1)
    with refused("tensorize", words):
        tenfold.lower(by_rows(C, vector(lambda x: x + 1, **options), factor), [X, C])


def test_other_refusals():
    A, B, C = matmul(6, 12, 9)
    for intrin, words in [
        (
            gemm(parts="body reset"),
            "'k.outer' is outside the tile, and the intrinsic has no update",
        ),
        (
            gemm(binds=lambda *_: {}),
            r"'C' has the strides \[12, 1\], and its buffer declares \[4, 1",
        ),
        (gemm(depth=2), r"its reduction has the extents \[3\]"),
    ]:
        tiled(s := te.create_schedule(C.op), C, intrin)
        with refused("tensorize", words):
            tenfold.lower(s, [A, B, C])

    C = te.compute((3, 16), lambda i, j: X[i, j] + j, "C")
    with refused("tensorize", "'shift', which must be one value"):
        tenfold.lower(by_rows(C, vector(lambda x: x + SHIFT, scalar_params=[SHIFT])), [X, C])

    B = te.compute((3, 16), lambda i, j: X[i, j] * 2, "B")
    C = te.compute((3, 16), lambda i, j: B[i, j] + 1, "C")
    increment = vector(lambda x: x + 1)
    (s := by_rows(C, increment))[B].compute_inline()
    with refused("tensorize", "the inlined stage 'B' has arith.muli"):
        tenfold.lower(s, [X, C])
    (s := by_rows(C, increment))[B].compute_at(s[C], s[C].leaf_iter_vars[-1])
    with refused("attach-consumer", "legal places"):
        tenfold.lower(s, [X, C])
    (s := by_rows(C, increment))[C].set_store_predicate(C.op.axis[1] < 3)
    with refused("tensorize", "store predicate"):
        tenfold.lower(s, [X, C])
    s = te.create_schedule(C.op)
    outer, inner = s[C].split(C.op.axis[1], 4)
    s[C].reorder(inner, outer)
    s[C].tensorize(outer, increment)
    with refused("tensorize", "solid block"):
        tenfold.lower(s, [X, C])


def blocked_product(intrin, steps):
    A, B = te.placeholder((5, steps, 2, 3), "int32"), te.placeholder((steps, 3, 3, 4), "int32")
    k = te.reduce_axis((0, steps), "k")
    C = te.compute(
        (5, 3, 2, 4), lambda i, j: intrin(A[i, k, :, :], B[k, j, :, :], reduce_axis=k), "C"
    )
    return A, B, C


@pytest.mark.parametrize("parts", ["body reset update", "body update"])
@pytest.mark.parametrize("plan", ["ragged", "outer reduction", "cached", "attached"])
def test_a_compute_that_calls_an_intrinsic_can_be_scheduled(parts, plan):
    A, B, C = blocked_product(gemm(parts=parts), 7)
    D = te.compute(C.shape, lambda *i: C[i] + 1, "D")
    s = te.create_schedule(D.op)
    (i, j, *_), [k] = C.op.axis, C.op.reduce_axis
    if plan == "ragged":
        s[C].parallel(s[C].split(s[C].fuse(i, j), 4)[0])
        s[C].unroll(s[C].split(k, 3)[1])
    elif plan == "outer reduction":
        s[C].reorder(k, j, i)
    elif plan == "cached":
        s[s.cache_read(A, "local", [C])].compute_at(s[C], k)
    else:
        s[s.cache_write(C, "local")].compute_at(s[C], j)
        s[C].compute_at(s[D], s[D].split(D.op.axis[0], 2)[0])
    a, b = integers(5, 7, 2, 3), integers(7, 3, 3, 4)
    check(s, [A, B, D], [a, b], np.einsum("ikxz,kjzy->ijxy", a, b) + 1)


def test_a_call_with_no_reset_needs_a_first_step():
    A, B, C = blocked_product(gemm(parts="body update"), te.var("steps"))
    s = te.create_schedule(C.op)
    with refused("opaque-stage", "Schedule the leading axes"):
        s[C].split(C.op.axis[3], 2)
    f = tenfold.build(s, [A, B, C])
    a, b = integers(5, 2, 2, 3), integers(2, 3, 3, 4)
    call(f, [a, b], np.einsum("ikxz,kjzy->ijxy", a, b))
    with pytest.raises(TenfoldError, match="is empty, and intrinsic 'gemm' has no reset"):
        f(integers(5, 0, 2, 3), integers(0, 3, 3, 4), integers(5, 3, 2, 4))
