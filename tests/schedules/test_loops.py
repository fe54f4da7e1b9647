"""The primitives that shape a stage's loops: each gives the right values, and the loops it says."""

import numpy as np
import pytest

import tenfold
from tenfold import te
from tests.schedules.support import allocations, call, check, integers, loops, matmul

A = te.placeholder((7, 13), "int32", "A")
B = te.compute((7, 13), lambda i, j: A[i, j] * 3 + i - j, "B")
DATA = integers(7, 13)
EXPECTED = (DATA * 3 + np.subtract.outer(np.arange(7), np.arange(13))).astype("int32")


def names(axes):
    return [axis.var.name for axis in axes]


def scheduled(plan):
    s = te.create_schedule(B.op)
    plan(s[B], *B.op.axis)
    return check(s, [A, B], [DATA], EXPECTED)


@pytest.mark.parametrize(
    ("options", "extents"),
    [
        ({"factor": 4}, [4, 4]),
        ({"nparts": 3}, [3, 5]),
        ({"factor": 20}, [1, 20]),
        ({"nparts": 20}, [20, 1]),
        ({"factor": np.int64(1)}, [13, 1]),
    ],
)
def test_split(options, extents):
    def plan(stage, i, j):
        parts = stage.split(j, **options)
        assert names(stage.leaf_iter_vars) == ["i", "j.outer", "j.inner"]
        assert names(stage.all_iter_vars) == ["i", "j", "j.outer", "j.inner"]
        assert [int(part.dom.extent) for part in parts] == extents

    assert "scf.if" not in scheduled(plan)


def test_a_split_without_its_guard():
    X = te.placeholder((n := te.var("n"),), "int32")
    Y = te.compute((n,), lambda i: X[i] + 1)
    s = te.create_schedule(Y.op)
    s[Y].split(Y.op.axis[0], 4, disable_predication=True)
    assert "= 0 to 4 {" in check(s, [X, Y], [x := integers(12)], x + 1)


def test_tile_and_reorder():
    text = scheduled(lambda stage, i, j: stage.tile(i, j, 2, 5))
    assert loops(text) == ["i_outer", "j_outer", "i_inner", "j_inner"]

    def plan(stage, i, j):
        stage.reorder(stage.split(j, 4)[1], i)

    assert loops(scheduled(plan)) == ["j_inner", "j_outer", "i"]


def test_fuse():
    def plan(stage, i, j):
        assert stage.fuse(i) is i
        fused, single = stage.fuse(j, i), stage.fuse()
        assert (fused.var.name, int(fused.dom.extent), int(single.dom.extent)) == (
            "i.j.fused",
            91,
            1,
        )

    assert loops(scheduled(plan)) == ["i_j_fused"]


@pytest.mark.parametrize("mark", ["unroll", "vectorize", "parallel"])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_any_spatial_loop_can_be_marked(mark, position):
    def plan(stage, i, j):
        getattr(stage, mark)([i, *stage.split(j, 4)][position])

    assert f'tenfold.loop = "{mark}"' in scheduled(plan)


def test_reduction_loops_outside_and_fused():
    A, B, C = matmul(5, 7, 11)
    a, b = integers(5, 11), integers(11, 7)
    (i, j), [k] = C.op.axis, C.op.reduce_axis
    s = te.create_schedule(C.op)
    k_outer, k_inner = s[C].split(k, 4)
    s[C].reorder(k_outer, i, k_inner, j)
    s[C].unroll(k_inner)
    assert loops(check(s, [A, B, C], [a, b], a @ b)) == ["i", "j", "k_outer", "i", "k_inner", "j"]
    s = te.create_schedule(C.op)
    assert s[C].fuse(j, k).iter_type == 2
    check(s, [A, B, C], [a, b], a @ b)


def test_pragmas_and_virtual_threads():
    text = scheduled(lambda stage, i, j: stage.pragma(i, "auto_unroll_max_step", 16))
    assert text.count('"unroll"') == 1
    with pytest.warns(UserWarning, match="'faster' is ignored"):
        scheduled(lambda stage, i, j: stage.pragma(i, "faster"))
    assert loops(scheduled(lambda stage, i, j: stage.bind(i, te.thread_axis("vthread")))) == [*"ij"]
    s = te.create_schedule(B.op)
    s[B].pragma(B.op.axis[0], "debug_skip_region")
    check(s, [A, B], [DATA], np.full_like(DATA, 77))


def test_a_store_predicate_leaves_the_other_elements():
    s, (i, j) = te.create_schedule(B.op), B.op.axis
    limit = te.var("limit")
    s[B].set_store_predicate(te.all(j < limit + i, A[i, j] > 0))
    s[B].vectorize(s[B].split(j, 4)[1])
    keep = np.tri(7, 13, 2, bool) & (DATA > 0)
    check(s, [A, limit, B], [DATA, 3], np.where(keep, EXPECTED, 77))


def test_one_build_serves_every_size():
    m, n, depth, factor = (te.var(name) for name in ("m", "n", "depth", "factor"))
    A, B, C = matmul(m, n, depth)
    s = te.create_schedule(C.op)
    tile = s.cache_write(C, "local")
    i_outer, j_outer, _, j_inner = s[C].tile(*C.op.axis, 3, 8)
    s[tile].compute_at(s[C], j_outer)
    s[tile].reorder(*s[tile].split(s[tile].op.reduce_axis[0], factor), *s[tile].op.axis)
    s[tile].vectorize(s[tile].op.axis[1])
    s[C].vectorize(j_inner)
    s[C].parallel(i_outer)
    lowered = tenfold.lower(s, [A, B, factor, C])
    assert allocations(str(lowered)) == {"C.local": "3x8xi32"}
    f = tenfold.build(lowered)
    for m, n, depth in (1, 1, 1), (7, 19, 5), (6, 16, 4), (0, 3, 2), (2, 3, 0):
        a, b = integers(m, depth), integers(depth, n)
        call(f, [a, b, 2], a @ b)
    with pytest.raises(tenfold.TenfoldError, match=r"'B' has the wrong shape.*depth is the extent"):
        f(integers(2, 3), integers(4, 2), 2, integers(2, 2))
    with pytest.raises(tenfold.TenfoldError, match="factor factor is not positive"):
        f(integers(2, 3), integers(3, 2), 0, integers(2, 2))


def test_a_register_tile_has_plain_vector_code_and_no_guards():
    A, B, _ = matmul(50, 70, 33, "float32")
    packed = te.compute((5, 33, 16), lambda x, y, z: B[y, te.min(16 * x + z, 69)], "packed")
    k = te.reduce_axis((0, 33), "k")
    C = te.compute((50, 70), lambda i, j: te.sum(A[i, k] * packed[j // 16, k, j % 16], axis=k))
    s = te.create_schedule(C.op)
    tile = s.cache_write(C, "local")
    _, j_outer, _, j_inner = s[C].tile(*C.op.axis, 4, 16)
    s[C].vectorize(j_inner)
    s[tile].compute_at(s[C], j_outer)
    s[tile].reorder(k, *s[tile].op.axis)
    s[tile].vectorize(s[tile].op.axis[1])
    a, b = integers(50, 33, dtype="float32"), integers(33, 70, dtype="float32")
    check(s, [A, B, C], [a, b], a @ b)
    assembly = tenfold.build(s, [A, B, C], "x86-64-v3").get_source("asm")
    steps = [block for block in assembly.split("\n.LBB") if block.count("vfmadd") >= 8]
    first = steps[0].partition("\n\tj")[0]
    assert first.count("vfmadd") == 8
    assert first.count("vmovups") + first.count("vmovaps") == 2  # One row of `packed`.
    assert "gather" not in assembly


@pytest.mark.parametrize("both", [False, True])
def test_tile_by_factors_that_the_caller_gives(both):
    n = te.var("n")
    s = te.create_schedule(B.op)
    s[B].tile(*B.op.axis, n + 1 if both else 3, n)
    scope = {"te": te}
    exec(str(s), scope)
    assert str(scope["schedule"](B, n)) == str(s)
    function = tenfold.build(s, [A, n, B])
    for factor in (1, 4, 20):
        call(function, [DATA, factor], EXPECTED)
    with pytest.raises(tenfold.TenfoldError, match="factor n is not positive"):
        call(function, [DATA, 0], EXPECTED)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_loop_too_long_to_unroll_stays_a_loop(vectorized):
    X = te.placeholder((50_001, 4), "int32", "X")
    Y = te.compute(X.shape, lambda i, j: X[i, j] + i * j, "Y")
    s = te.create_schedule(Y.op)
    s[Y].unroll(Y.op.axis[0])
    (s[Y].vectorize if vectorized else s[Y].unroll)(Y.op.axis[1])
    data = integers(50_001, 4)
    expected = (data + np.outer(range(50_001), range(4))).astype("int32")
    with pytest.warns(UserWarning, match="loop 'i' is not unrolled.*Split it") as caught:
        check(s, [X, Y], [data], expected)
    assert [warning.filename for warning in caught] == [__file__]
