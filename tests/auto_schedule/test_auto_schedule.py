"""auto_schedule gives NumPy's answer on awkward sizes, and finds the structure that it promises."""

import random

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenfold
from tenfold import te
from tenfold.passes.sched.auto import Choices, plan
from tenfold.target.cpu import parse_target

HOST = "llvm -num-cores=4"
HASWELL = "llvm -mtriple=x86_64-unknown-linux-gnu -mcpu=haswell -num-cores=4"


def data(*shapes, dtype="float32"):
    """Small whole numbers, so that any order of summation gives the same floats."""
    rng = np.random.default_rng(0)
    return [rng.integers(-4, 5, shape).astype(dtype) for shape in shapes]


def inputs_for(arrays):
    return [
        te.placeholder(a.shape, a.dtype.name, name=n) for a, n in zip(arrays, "ABC", strict=False)
    ]


def check(inputs, output, arrays, expected, target=HOST, schedule=None):
    schedule = schedule or tenfold.auto_schedule(output.op, target)
    result = np.full(expected.shape, 77, output.dtype)
    tenfold.build(schedule, [*inputs, output], target)(*arrays, result)
    np.testing.assert_array_equal(result, expected)
    return str(schedule)


def einsum(formula, a, b):
    """A contraction with its second operand written first."""
    (left, right), out = formula.split("->")[0].split(","), formula.split("->")[1]
    sizes = dict(zip(left + right, [*a.shape, *b.shape], strict=True))
    reduces = {c: te.reduce_axis((0, sizes[c]), name=c) for c in sizes if c not in out}

    def element(*indices):
        at = reduces | dict(zip(out, indices, strict=True))
        term = b(*(at[c] for c in right)) * a(*(at[c] for c in left))
        return te.sum(term, axis=list(reduces.values()))

    return te.compute([sizes[c] for c in out], element, name="out")


@pytest.mark.parametrize(
    ("formula", "shapes"),
    [
        ("ik,kj->ij", [(101, 131), (131, 203)]),
        ("ik,jk->ij", [(37, 67), (83, 67)]),
        ("ki,kj->ij", [(29, 13), (29, 70)]),
        ("bik,bkj->bij", [(5, 19, 33), (5, 33, 21)]),
        ("ikl,lkj->ij", [(9, 3, 17), (17, 3, 40)]),
        ("ik,kj->ij", [(40, 9001), (9001, 65)]),
    ],
)
def test_contractions_are_found_however_they_are_written(formula, shapes):
    arrays = data(*shapes)
    inputs = inputs_for(arrays)
    printed = check(inputs, einsum(formula, *inputs), arrays, np.einsum(formula, *arrays))
    assert "cache_write" in printed


@pytest.mark.parametrize(
    ("formula", "shapes"),
    [
        ("ik,k->i", [(203, 517), (517,)]),
        ("ik,jk->ij", [(2, 300), (33, 300)]),
        ("k,k->", [(700_001,), (700_001,)]),
        ("ik,ik->", [(701, 1003), (701, 1003)]),
    ],
)
def test_contiguous_reductions_are_factored(formula, shapes):
    arrays = data(*shapes)
    inputs = inputs_for(arrays)
    printed = check(inputs, einsum(formula, *inputs), arrays, np.einsum(formula, *arrays))
    assert "rfactor" in printed
    assert "parallel" in printed or not formula.endswith("->")


def test_one_schedule_serves_every_size():
    m, n, k = map(te.var, "mnk")
    a, b = te.placeholder((m, k), name="A"), te.placeholder((k, n), name="B")
    out = einsum("ik,kj->ij", a, b)
    f = tenfold.build(tenfold.auto_schedule(out.op, HOST), [a, b, out], HOST)
    for rows, columns, depth in [(1, 1, 1), (7, 65, 3), (50, 130, 71), (3, 5, 0), (0, 4, 2)]:
        x, y = data((rows, depth), (depth, columns))
        result = np.full((rows, columns), 77, "float32")
        f(x, y, result)
        np.testing.assert_array_equal(result, x @ y)


def test_constant_weights_are_packed_while_compiling_and_the_epilogue_is_fused():
    x, weights, bias = data((23, 50), (75, 50), (75,))
    (a,) = inputs_for([x])
    product, offsets = einsum("ik,jk->ij", a, te.constant(weights, "W")), te.constant(bias, "bias")
    biased = te.compute(product.shape, lambda i, j: product[i, j] + offsets[j])
    out = te.compute(product.shape, lambda i, j: te.max(biased[i, j], 0.0))
    check([a], out, [x], np.maximum(x @ weights.T + bias, 0))
    lowered = str(tenfold.lower(tenfold.auto_schedule(out.op, HASWELL), [a, out], target=HASWELL))
    (allocation,) = [line for line in lowered.splitlines() if "memref.alloc" in line]
    assert "23x75" not in allocation
    assert "75x50" not in lowered


def convolution(image, weights, layout, stride):
    """3 by 3 with one ring of zeros, in the layout "hwc" or "chw"."""
    size = dict(zip(layout, map(int, image.shape), strict=True))

    def pad(*indices):
        at = dict(zip(layout, indices, strict=True))
        inside = te.all(at["h"] >= 1, at["h"] <= size["h"], at["w"] >= 1, at["w"] <= size["w"])
        return te.if_then_else(inside, image(*(at[c] - int(c != "c") for c in layout)), 0.0)

    padded = te.compute([size[c] + 2 * (c != "c") for c in layout], pad, name="padded")
    y, x, c = (te.reduce_axis((0, n)) for n in (3, 3, size["c"]))

    def element(*indices):
        at = dict(zip(layout, indices, strict=True))
        read = {"h": at["h"] * stride + y, "w": at["w"] * stride + x, "c": c}
        return te.sum(padded(*(read[d] for d in layout)) * weights[y, x, c, at["c"]], [y, x, c])

    shape = [weights.shape[3] if d == "c" else -(-size[d] // stride) for d in layout]
    return te.compute(shape, element, name="conv")


@pytest.mark.parametrize(("layout", "stride"), [("hwc", 1), ("hwc", 2), ("chw", 1)])
def test_convolutions(layout, stride):
    image, weights = data((37, 29, 19), (3, 3, 19, 22))
    windows = sliding_window_view(np.pad(image, ((1, 1), (1, 1), (0, 0))), (3, 3), axis=(0, 1))
    expected = np.einsum(f"hwiyx,yxic->{layout}", windows[::stride, ::stride], weights)
    arrays = [np.einsum(f"hwc->{layout}", image).copy(), weights]
    inputs = inputs_for(arrays)
    assert "cache_write" in check(inputs, convolution(*inputs, layout, stride), arrays, expected)


def normalised(a):
    k = te.reduce_axis((0, a.shape[1]))
    top = te.compute(a.shape[:1], lambda i: te.max(a[i, k], axis=k), name="top")
    gap = te.compute(a.shape, lambda i, j: top[i] - a[i, j], name="gap")
    total = te.compute(a.shape[:1], lambda i: te.sum(gap[i, k], axis=k), name="total")
    return te.compute(a.shape, lambda i, j: gap[i, j] * total[i], name="out")


def normalised_reference(x):
    gap = x.max(axis=1, keepdims=True) - x
    return gap * gap.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("shape", [(301, 517), (1000, 10)])
def test_row_statistics_are_computed_strip_by_strip(shape):
    arrays = data(shape)
    inputs = inputs_for(arrays)
    printed = check(inputs, normalised(*inputs), arrays, normalised_reference(*arrays))
    assert "s[top].compute_at(s[out]" in printed
    assert "s[gap].compute_inline()" in printed


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float32", "float64"])
def test_transposes_use_no_gather_in_full_blocks(dtype):
    arrays = data((70, 133), dtype=dtype)
    (a,) = inputs_for(arrays)
    check([a], te.compute((133, 70), lambda i, j: a[j, i]), arrays, arrays[0].T)
    b = te.placeholder((128, 256), dtype)
    out = te.compute((256, 128), lambda i, j: b[j, i])
    f = tenfold.build(tenfold.auto_schedule(out.op, HASWELL), [b, out], HASWELL)
    assert "gather" not in f.get_source()


def test_argmax_keeps_its_ties():
    argmax = te.comm_reducer(
        lambda x, y: (te.Select(x[1] >= y[1], x[0], y[0]), te.max(x[1], y[1])),
        lambda index, value: (te.const(-1, index), te.min_value(value)),
    )
    (x,) = data((37, 200), dtype="int32")
    (a,), k = inputs_for([x]), te.reduce_axis((0, 200))
    where, _ = te.compute((37,), lambda i: argmax((k.var, a[i, k]), axis=k))
    check([a], where, [x], x.argmax(axis=1))


def test_threads_only_where_the_work_pays():
    def printed(size, target=HOST):
        a = te.placeholder((size,))
        return str(tenfold.auto_schedule(te.compute((size,), lambda i: a[i] + 1.0).op, target))

    assert "parallel" not in printed(1000)
    assert "parallel" in printed(1_000_000)
    assert "parallel" not in printed(1_000_000, "llvm -num-cores=1")
    assert "vectorize" not in printed(1000, "cortex-m4")


def test_the_tile_follows_the_registers_and_not_the_names():
    def steps(target, names):
        a, b = (te.placeholder((600, 600), name=name) for name in names)
        s = tenfold.auto_schedule(einsum("ik,kj->ij", a, b).op, target)
        return [(op.name, op.options) for op in s.script.steps]

    assert steps(HASWELL, "AB") == steps(HASWELL, ["weights", "conv2d"])
    assert steps(HASWELL, "AB") != steps(HASWELL.replace("haswell", "skylake-avx512"), "AB")


@pytest.mark.parametrize("seed", range(6))
def test_any_choices_give_the_same_answer(seed):
    arrays = data((45, 300), (300, 77))
    inputs = inputs_for(arrays)
    out, rng, overrides = normalised(einsum("ik,kj->ij", *inputs)), random.Random(seed), {}
    for _ in range(3):
        s, choices = te.create_schedule(out.op), Choices(overrides)
        plan(s.script, parse_target(HOST), s.script.program.stages[-1].tensors, choices)
        overrides = {key: rng.choice(knob.alternatives) for key, knob in choices.asked.items()}
    a, b = (array.astype("float64") for array in arrays)
    result = np.empty((45, 77), "float32")
    tenfold.build(s, [*inputs, out], HOST)(*arrays, result)
    np.testing.assert_allclose(result, normalised_reference(a @ b), rtol=1e-6)


def test_a_total_is_computed_once_and_not_for_each_strip():
    arrays = data((9000,))
    (a,), k = inputs_for(arrays), te.reduce_axis((0, 9000))
    total = te.compute((), lambda: te.sum(a[k], axis=k), name="total")
    out = te.compute(a.shape, lambda i: a[i] - total(), name="out")
    printed = check([a], out, arrays, arrays[0] - arrays[0].sum())
    assert "s[total].compute_at" not in printed


def test_a_large_stencil_shares_rows_and_prefetches():
    (x,) = data((1203, 1001), dtype="int32")
    (a,) = inputs_for([x])
    across = te.compute((1203, 1000), lambda i, j: a[i, j] + a[i, j + 1], name="across")
    out = te.compute((1202, 1000), lambda i, j: across[i, j] - across[i + 1, j], name="out")
    printed = check([a], out, [x], -np.diff(x[:, :-1] + x[:, 1:], axis=0))
    assert "s[across].compute_inline()" in printed
    assert "s[out].prefetch(A" in printed
