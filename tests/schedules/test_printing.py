"""What a schedule and its loops look like: as Python, as IR, and in a notebook."""

import html
import inspect
import io
import re

import numpy as np
import pytest

import tenfold
from tenfold import te
from tenfold.driver.passes import run_passes
from tenfold.frontend.mlir import read_module
from tenfold.passes.pipelines import loops_to_native, tensors_to_loops
from tests.schedules.support import check, integers, matmul
from tests.schedules.test_tensorize import gemm, tiled


def statements(s, args):
    """The lowered ops, less those that compute indices, which an equal condition may reorder."""
    ops = tenfold.lower(s, args).module.walk()
    return [
        (op.name, op.attributes) for op in ops if not op.name.startswith(("arith", "affine.ap"))
    ]


def assert_rebuilds(s, args, *parameters):
    namespace = {"te": te}
    exec(str(s), namespace)
    again = namespace["schedule"](*(op.output(0) for op in s.outputs), *parameters)
    assert str(again) == str(s)
    assert statements(again, args) == statements(s, args)
    return again


def schedule(C):
    s = te.create_schedule(C.op)
    B = s.stages[1].op.output(0)
    C_local = s.cache_write(C, "local")
    i, j = s[C].op.axis
    i_outer, j_outer, i_inner, j_inner = s[C].tile(i, j, 4, 8)
    s[C].parallel(i_outer)
    s[C].unroll(i_inner)
    s[C].vectorize(j_inner)
    s[C_local].compute_at(s[C], j_outer)
    s[B].transform_layout(lambda ax0, ax1: [ax1 // 8, ax0, ax1 % 8])
    _, j_c = s[C_local].op.axis
    s[C_local].vectorize(j_c)
    return s


def test_a_schedule_prints_as_a_person_would_write_it():
    assert str(schedule(matmul(9, 16, 5)[2])) == inspect.getsource(schedule)


def test_every_primitive_is_rebuilt():
    n, k = te.var("n"), te.reduce_axis((2, 9), "k")
    A = te.placeholder((n, 9), "int32", "A")
    B = te.compute((n, 9), lambda i, j: A[i, j] + 1, "B")
    P, Q = te.compute((n, 9), lambda i, j: (B[i, j] * 2, B[i, j] - 1), "P")
    C = te.compute((n,), lambda i: te.sum(P[i, k] * Q[i, k], axis=k), "C")
    D = te.compute((n, 3), lambda i, j: te.max(A[i, k] + C[i], axis=k), "D")
    s = te.create_schedule([D.op, C.op])
    cache = s.cache_read(A, "shared", [B, D])
    s[cache].transform_layout(lambda i, j: [j * n + i])
    s[B].compute_inline()
    first, _ = s.cache_write([P, Q], "local")
    s[first].compute_at(s[P], s[P].op.axis[0])
    s[first].rolling_buffer()
    s[P].storage_align(s[P].op.axis[0], 8, 3)
    s[P].set_scope("local")
    s[P].split(s[P].op.axis[1], 3, disable_predication=True)
    s[P].compute_root()
    partial = s.rfactor(C, s[C].split(k, nparts=2)[0], -1)
    s[partial].reorder(*partial.op.reduce_axis, *partial.op.axis)
    s[partial].bind(s[partial].fuse(*partial.op.axis), te.thread_axis("vthread"))
    s[C].unroll(s[C].op.reduce_axis[0])
    outer, inner = s[D].split(D.op.axis[0], 2 * n + 1)
    s[D].pragma(outer, "auto_unroll_max_step", 8)
    s[D].prefetch(C, inner, 1)
    s[D].set_store_predicate(te.all(k < 5, te.any(D.op.axis[1] != 1, inner == n)))
    again = assert_rebuilds(s, [A, C, D], n)
    a, c, d = integers(3, 9), integers(3), np.full((3, 3), 77, "int32")
    tenfold.build(s, [A, C, D])(a, c, d)
    check(again, [A, C, D], [a], [c, d])


def test_what_only_the_user_can_name_is_a_parameter():
    A, B, C = matmul(6, 12, 9)
    s = te.create_schedule(C.op)
    i = tiled(s, C, intrin := gemm())["i"]
    s[C].set_store_predicate(A[i, 0] > 0)
    assert str(s).startswith("def schedule(C, gemm, predicate):")
    assert_rebuilds(s, [A, B, C], intrin, lambda i: A[i, 0] > 0)


def test_a_scan_is_rebuilt():
    A, state = te.placeholder((7, 4), "int32", "A"), te.placeholder((7, 4), "int32")
    update = te.compute((7, 4), lambda t, i: state[t - 1, i] + A[t, i], "update")
    scan = te.scan(te.compute((1, 4), lambda t, i: A[0, i]), update, state)
    s = te.create_schedule(scan.op)
    s[scan].unroll(s[scan].split(scan.op.scan_axis, 2)[1])
    s[update].vectorize(update.op.axis[1])
    assert_rebuilds(s, [A, scan])


@pytest.mark.parametrize(
    "name", ["", "s", "lambda", "x_1", "0 é 名", '"\\\n%s{0}<b>&amp;', "malloc"]
)
def test_any_text_is_a_name(name, tmp_path):
    A, W = te.placeholder((te.var(name),), "int32", name), te.constant(integers(3), name)
    k = te.reduce_axis((0, 3), name)
    B = te.compute(A.shape, lambda *i: te.sum(A[i] * W[k], axis=k), name, varargs_names=[name])
    C = te.compute(A.shape, lambda *i: B[i] + 1, name, varargs_names=[name])
    s = te.create_schedule(C.op)
    s[B].compute_at(s[C], s[C].split(C.op.axis[0], 4)[0])
    s[B].unroll(k)
    check(s, [A, C], [a := integers(7)], a * integers(3).sum(dtype="int32") + 1, check_bounds=True)
    assert_rebuilds(s, [A, C])

    (path := tmp_path / "program.mlir").write_text(str(s.to_module([A, C])))
    module = read_module(path)
    assert [op.label.data for op in module.walk() if op.name == "te.compute"] == [name, name]
    run_passes(module, tensors_to_loops())
    path.write_text(str(module))
    read_module(path)
    assert "<b>" not in tenfold.lower(s, [A, C])._repr_html_()


def test_a_notebook_shows_the_same_text_in_colour():
    A, B, C = matmul(9, 16, 5)
    lowered = tenfold.lower(schedule(C), [A, B, C])
    page = lowered._repr_html_()
    assert html.unescape(re.sub("<.*?>", "", page)) == str(lowered) == str(lowered["main"])
    for token in "affine.for", "%i_outer", "memref&lt;9x5xi32&gt;", "&quot;parallel&quot;":
        assert re.search(f'<span style="color:#\\w+">{token}</span>', page)


def test_dump_ir_shows_every_pass(capsys):
    A, B, C = matmul(9, 16, 5)
    tenfold.build(schedule(C), [A, B, C], dump_ir=(stream := io.StringIO()))
    names = [step.name for step in tensors_to_loops() + loops_to_native()]
    assert re.findall("// IR after (.*)", stream.getvalue()) == names
    tenfold.lower(schedule(C), [A, B, C], dump_ir=True)
    assert "// IR after sched-to-loops" in capsys.readouterr().err
