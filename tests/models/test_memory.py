"""The arena, the stack, and that a model never allocates."""

import io
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold import TenfoldError, te
from tenfold.passes.model.packing import Lifetime, pack
from tests.models.support import assert_same, model_of, product, random

lifetimes = st.builds(
    lambda first, steps, size: Lifetime(first, first + steps, size),
    st.integers(0, 10),
    st.integers(0, 4),
    st.integers(0, 500),
)


@given(st.lists(lifetimes, max_size=14), st.sampled_from([1, 8, 64]))
def test_buffers_that_are_alive_together_never_overlap(buffers, alignment):
    offsets, total = pack(buffers, alignment)
    placed = list(zip(buffers, offsets, strict=True))
    assert all(at % alignment == 0 and 0 <= at <= total - each.size for each, at in placed)
    for (a, a_at), (b, b_at) in itertools.combinations(placed, 2):
        if max(a.first, b.first) <= min(a.last, b.last):
            assert max(a_at, b_at) >= min(a_at + a.size, b_at + b.size)


@given(st.lists(st.integers(1, 500), min_size=2, max_size=30))
def test_a_chain_needs_only_its_largest_pair(sizes):
    _, total = pack([Lifetime(n, n + 1, size) for n, size in enumerate(sizes)], 1)
    assert total == max(map(sum, itertools.pairwise(sizes)))


def test_a_model_reuses_its_arena_and_imports_no_allocator(compiled):
    assert compiled.arena_bytes <= 3 * 256
    assert not {"malloc", "free"} & set(compiled._function.artifact.imports)
    layers = [line for line in compiled.get_source().splitlines() if "main_" in line]
    assert all("noalias" in line for line in layers if line.startswith("define"))


@pytest.mark.parametrize("shape", [(60,), (2, 30), (5, 4, 3)])
def test_a_reshape_is_a_view(shape):
    def reshaped(tensor, new, name):
        def element(*index):
            flat = sum(i * int(np.prod(new[n + 1 :])) for n, i in enumerate(index))
            old = [int(size) for size in tensor.shape]
            return tensor(*(flat // int(np.prod(old[n + 1 :])) % s for n, s in enumerate(old)))

        return te.compute(new, element, name)

    x = te.placeholder((6, 10), "int32", "x")
    first = reshaped(x, (10, 6), "first")
    middle = product(first, te.constant(weights := random((6, 6), "int32")), "middle")
    model = model_of([x], [first, middle, reshaped(middle, shape, "last")])
    # With schedules of their own, the reshapes are not inlined.
    schedules = dict.fromkeys(["first", "last"], lambda s, out: s[out].split(out.op.axis[0], 1))
    run, a = (
        model.compile(schedules=schedules, dump_ir=(dump := io.StringIO())),
        random((6, 10), "int32"),
    )
    assert_same(run(a), (a.reshape(10, 6) @ weights).reshape(shape))
    assert dump.getvalue().split("// IR after")[-1].count("func.call") == 1
    assert run.arena_bytes == 0


def staged_rows(columns, target):
    """Each of 7 rows needs a temporary of `columns` int32, inside a parallel loop."""
    x = te.placeholder((7, columns), "int32", "x")
    doubled = te.compute(x.shape, lambda i, j: x[i, j] * 2, "doubled")
    y = te.compute(x.shape, lambda i, j: doubled[i, j] - doubled[i, columns - 1 - j], "y")

    def schedule(s, out):
        s[out].parallel(out.op.axis[0])
        s[out.op.input_tensors[0]].compute_at(s[out], out.op.axis[0])

    return model_of([x], [y]).compile(target, schedules={"y": schedule})


@pytest.mark.parametrize(
    ("columns", "cores", "scratch", "arena"),
    [(30_000, 3, 120_000, 0), (40_000, 3, 0, 3 * 160_000), (40_000, 1, 0, 160_000)],
)
def test_scratch_is_on_the_stack_or_has_a_part_of_the_arena_for_each_core(
    columns, cores, scratch, arena
):
    run, a = staged_rows(columns, f"llvm -num-cores={cores}"), random((7, columns), "int32")
    assert (run.scratch_bytes, run.arena_bytes) == (scratch, arena)
    assert "malloc" not in run._function.artifact.imports
    for _ in range(5):
        assert_same(run(a), 2 * (a - a[:, ::-1]))


def test_a_microcontroller_keeps_scratch_off_its_stack():
    run = staged_rows(1000, "cortex-m4")
    assert (run.scratch_bytes, run.arena_bytes) == (0, 4000)
    with pytest.raises(TenfoldError, match="cannot run"):
        run(random((7, 1000), "int32"))


def test_a_temporary_of_varying_size_gets_its_largest():
    x = te.placeholder((9,), "int32", "x")
    squares = te.compute((9,), lambda i: x[i] * x[i], "squares")

    def prefix(i):
        return te.sum(squares[k := te.reduce_axis((0, i + 1))], k)

    def schedule(s, out):
        s[out.op.input_tensors[0]].compute_at(s[out], out.op.axis[0])

    run = model_of([x], [te.compute((9,), prefix, "y")]).compile(schedules={"y": schedule})
    a = random((9,), "int32")
    assert_same(run(a), (a * a).cumsum(dtype="int32"))
    assert (run.scratch_bytes, run._function.artifact.imports) == (36, ())


def test_layers_that_do_not_fuse_share_the_arena():
    """They are joined for the scheduler, and must be cut apart again."""

    def step(source, name):
        k = te.reduce_axis((0, 3), "k")
        return te.compute(x.shape, lambda i: te.max(source[(i * (k + 1) + 7) % size], k), name)

    size = 50_000
    layers = [x := te.placeholder((size,), "int32", "x")]
    expected = a = random((size,), "int32")
    for number in range(6):
        layers.append(step(layers[-1], f"step{number}"))
        expected = expected[(np.outer(np.arange(size), [1, 2, 3]) + 7) % size].max(axis=1)
    run = model_of([x], layers[1:]).compile()
    assert_same(run(a), expected)
    assert run.arena_bytes == 2 * size * 4
