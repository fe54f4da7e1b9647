"""Loops and branches in a model, built without a file."""

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, nn, qnn, te
from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.language.control import Failure, branch, loop
from tenfold.programs.timing import time_layers
from tests.deployment.machines import run_self_test
from tests.models.support import assert_same

RNG = np.random.default_rng(0)
WEIGHTS = RNG.integers(-128, 128, (5, 5), np.int8)
TABLE = np.arange(10, 17, dtype=np.int32)


def model_of(function, **inputs):
    builder = ModelBuilder()
    results = function(*(builder.input(name, *type_) for name, type_ in inputs.items()))
    return Model(builder.finish([Port(f"y{n}", each) for n, each in enumerate(results)]))


def recurrence(steps):
    """A backward loop with an int8 product, two tensors that swap, and a branch in each step."""

    def graph(rows, first, bias):
        def step(carried, given):
            (state, left, right), (row,) = carried, given
            sums = nn.add(qnn.dense(state, WEIGHTS), nn.add(bias, bias))
            is_odd = nn.elementwise(lambda x: x % 2 == 1, nn.sum(row))
            (mixed,) = branch(is_odd, lambda: [nn.add(sums, row)], lambda: [sums], "mixed")
            state = nn.cast(mixed, "int8")
            return [state, right, left], [state, nn.reshape(left, (1, 1)), te.constant(TABLE)]

        pair = te.constant(np.uint8([200])), te.constant(np.uint8([3]))
        last, stacked = loop(step, [first, *pair], [rows], "steps", reverse=True)
        return [*last, *stacked]

    types = {"rows": ((steps, 5), "int32"), "first": ((2, 5), "int8"), "bias": ((5,), "int32")}
    return model_of(graph, **types)


def expected(rows, state, bias):
    pair, states, lefts = [200, 3], [], []
    for row in rows[::-1]:
        sums = state.astype(np.int32) @ WEIGHTS.T.astype(np.int32) + 2 * bias
        state = (sums + row * (row.sum() % 2)).astype(np.int8)
        states.insert(0, state)
        lefts.insert(0, [[pair[0]]])
        pair.reverse()
    stacks = np.int8(states), np.uint8(lefts), np.tile(TABLE, (len(rows), 1))
    return state, *np.uint8(pair)[:, None], *stacks


def sample(steps):
    shapes = ((steps, 5), np.int32), ((2, 5), np.int8), ((5,), np.int32)
    return [RNG.integers(-100, 100, shape, dtype) for shape, dtype in shapes]


def check(run, steps):
    inputs = sample(steps)
    for pair in zip(run(*inputs), expected(*inputs), strict=True):
        assert_same(*pair)


def test_a_loop_survives_saving_and_its_code_does_not_grow(tmp_path):
    recurrence(7).save(tmp_path / "loop.mlir")
    model = tenfold.load(tmp_path / "loop.mlir")
    short, long = model.compile(), recurrence(3001).compile()
    check(short, 7)
    check(long, 3001)
    assert len(long.get_source("ll")) < 1.5 * len(short.get_source("ll"))
    assert sum(model.layer(name).multiply_adds for name in model.layers) == 7 * 2 * 25
    assert set(time_layers(model, Request(), sample(7), 0.01)) >= {"steps"}


def test_one_step_needs_no_loop():
    model = recurrence(1)
    assert "nn.loop" not in str(model)
    check(model.compile(), 1)


def test_a_loop_runs_on_bare_metal(tmp_path):
    tenfold.export(recurrence(4), tmp_path, "s", target="cortex-m4", self_test=sample(4))
    run_self_test("cortex-m4", tmp_path, "s")


def test_only_the_taken_side_runs():
    def graph(at):
        def outside():
            is_low = nn.elementwise(lambda x: x < 0, at)
            return branch(is_low, lambda: Failure("it is negative"), lambda: [at], "inner")

        is_inside = nn.elementwise(lambda x: te.all(x >= 0, x < len(TABLE)), at)
        return branch(is_inside, lambda: [nn.take(TABLE, at)], outside, "outer")

    run = model_of(graph, at=((1,), "int32")).compile()
    assert [run(np.int32([n])).item() for n in (0, 6, 7, 10**9)] == [10, 16, 7, 10**9]
    with pytest.raises(TenfoldError, match="it is negative"):
        run(np.int32([-1]))


def test_a_conditional_loop_stops_early_or_at_its_bound():
    def graph(start, at):
        def step(carried, _):
            doubled = nn.add(nn.add(carried[1], carried[1]), nn.take(TABLE, at))
            return [is_small(doubled), doubled], []

        return loop(step, [is_small(start), start], [], "doubling", steps=5, conditional=True)[0][
            1:
        ]

    def is_small(number):
        return nn.elementwise(lambda x: x < 100, number)

    run = model_of(graph, start=((), "int32"), at=((), "int32")).compile()
    cases = {(20, 0): 110, (-10, 0): -10, (-11, 0): -42, (100, 99): 100}
    assert {case: run(*(np.array(n, np.int32) for n in case)).item() for case in cases} == cases


def test_the_layers_of_a_body_share_the_arena():
    def graph(flag, x):
        def chain():
            y = x
            for _ in range(6):
                y = nn.softmax(nn.transpose(y))
            return [y]

        return [nn.relu(*branch(flag, chain, chain, "either"))]

    run = model_of(graph, flag=((), "bool"), x=((256, 256), "float32")).compile()
    assert run.arena_bytes <= 4.1 * 256 * 256 * 4
    np.testing.assert_allclose(run(np.array(False), np.ones((256, 256), np.float32)), 1 / 256)


def test_a_loop_takes_no_schedule():
    with pytest.raises(TenfoldError, match=r"nn\.loop takes no schedule"):
        recurrence(2).compile(schedules={"steps": lambda schedule, output: None})


def test_a_shape_cannot_depend_on_data():
    flag, x = te.placeholder((), "bool"), te.placeholder((4,))
    with pytest.raises(TenfoldError, match=r"are \(float32\[4\]\) and \(float32\[2\]\)"):
        branch(flag, lambda: [x], lambda: [nn.slice(x, [0], [2])], "y")
    with pytest.raises(TenfoldError, match="that loop 'y' carries"):
        loop(lambda carried, _: ([nn.concat([*carried, x])], []), [x], [], "y", steps=3)


def test_the_results_of_one_loop_have_names_of_their_own(tmp_path):
    (path := tmp_path / "last.mlir").write_text("""
!row = tensor<1xi32>
func.func @main(%first: !row, %x: tensor<3x1xi32>) -> (!row, tensor<3x1xi32>) {
  %last, %all = nn.loop "y" carry(%old = %first) over(%new = %x) : !row, tensor<3x1xi32> {
    te.yield %new, %old : !row, !row
  }
  func.return %last, %all : !row, tensor<3x1xi32>
}""")
    model = tenfold.load(path)
    assert [info.name for info in model.outputs] == ["y", "y.1"]
    rows, last = model.compile(outputs=["y.1", "y"])(np.int32([7]), np.int32([[1], [2], [3]]))
    assert (rows.tolist(), last.tolist()) == ([[7], [1], [2]], [3])
