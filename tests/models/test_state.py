"""Models that carry state from call to call."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, nn
from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model
from tenfold.frontend.models.builder import ModelBuilder, Port
from tenfold.programs.timing import time_layers
from tests.deployment.machines import call, link, run_self_test
from tests.models.support import assert_same

TABLE = np.arange(0, 80, 10, dtype=np.int32)
WINDOW = np.int32([1, 2, 3])


def streaming_model():
    """Looks `at` up, and shifts it through a window. Two bytes swap places in each call."""
    builder = ModelBuilder()
    at = builder.input("at", (1,), "int32")
    window = builder.state("window", WINDOW)
    left, right = (builder.state(name, np.int8([n])) for name, n in (("left", -5), ("right", 7)))
    builder.state("unused", np.zeros(1000, np.float32))
    shifted = nn.concat([nn.slice(window, [1], [3]), nn.take(TABLE, at)])
    builder.update(window, shifted := builder.layer(shifted, "shifted", "TEST", 0))
    builder.update(left, right)
    builder.update(right, left)
    total = nn.add(nn.sum(shifted, keepdims=True), nn.cast(left, "int32"))
    total = builder.layer(total, "total", "TEST", 1)
    return Model(builder.finish([Port("total", total, aliases=("sum",)), Port("before", window)]))


def expected(places):
    window, pair = WINDOW, [-5, 7]
    for place in places:
        before, window = window, np.append(window[1:], TABLE[place])
        yield np.int32([window.sum() + pair[0]]), before
        pair.reverse()


def follows(run, places, start=0):
    for place, wanted in list(zip(places, expected(places), strict=True))[start:]:
        for pair in zip(run(np.int32([place])), wanted, strict=True):
            assert_same(*pair)


@pytest.fixture(scope="module")
def model():
    return streaming_model()


@pytest.fixture(scope="module")
def code(model):
    return model.compile()


def test_state_carries_until_it_is_reset(model, code):
    assert [info.name for info in model.inputs] == ["at"]
    assert [info.name for info in model.state] == ["window", "left", "right"]
    run = code.stream()
    assert run.state_bytes == 25
    follows(run, [1, 7, 0, 3, 3])
    run.reset()
    follows(run, [2, 5])
    follows(run.stream(), [4, 4, 6])
    follows(run, [2, 5, 1], start=2)


def test_a_call_that_fails_changes_no_state(code):
    follows(run := code.stream(), [1])
    for bad in (np.int32([8]), np.int64([1]), np.int32([1, 2])):
        with pytest.raises(TenfoldError):
            run(bad)
    follows(run, [1, 2, 3], start=1)


def test_threads_take_turns_on_one_stream(code):
    run = code.stream()
    with ThreadPoolExecutor(4) as pool:
        totals = sorted(pool.map(lambda _: run(np.int32([1]))[0].item(), range(400)))
    assert totals == sorted(total.item() for total, _ in expected([1] * 400))


def test_a_file_starts_anew_and_a_copy_goes_on(model, code, tmp_path):
    follows(run := code.stream(), [1, 2])
    run.save(tmp_path / "s.tenfold")
    follows(loaded := tenfold.load_compiled(tmp_path / "s.tenfold"), [3, 4, 5])
    follows(loaded.stream(), [6])
    for twin in (pickle.loads(pickle.dumps(run)), copy.copy(run), run):
        follows(twin, [1, 2, 7, 0], start=2)
    model.save(tmp_path / "s.mlir")
    follows(tenfold.load(tmp_path / "s.mlir").compile(), [3, 4, 5])


def test_chosen_outputs_keep_the_state(model):
    run, places = model.compile(outputs=["sum", "shifted"]), [1, 2, 3]
    assert [run(at=np.int32([n]))[0] for n in places] == [total for total, _ in expected(places)]


def test_layers_are_timed(model):
    assert time_layers(model, Request(), [np.int32([1])], 0.001)["total"] > 0


@pytest.mark.parametrize("target", ["llvm", "cortex-m4"])
def test_the_self_test_streams(model, target, tmp_path):
    tenfold.export(model, tmp_path, "s", target=target, self_test=[np.int32([3])])
    run_self_test(target, tmp_path, "s")


def test_the_header_has_state_and_shapes(model, tmp_path):
    tenfold.export(model, tmp_path, "s")
    (tmp_path / "main.c").write_text(r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include "s.h"
        int main(void) {
            void *arena = malloc(S_ARENA_BYTES), *state = malloc(S_STATE_BYTES);
            int32_t at, total[S_OUTPUT0_ELEMENTS], before[S_OUTPUT1_DIM0];
            int shape[S_OUTPUT1_RANK] = S_OUTPUT1_SHAPE;
            for (at = 0; at < 6; at++) {
                if (at % 3 == 0) s_reset(state);
                if (s_run(&at, total, before, arena, state)) return 1;
                printf("%d ", (int)total[0]);
            }
            return shape[0] != 3;
        }""")
    printed = call(*link("llvm", tmp_path, tmp_path / "main.c", tmp_path / "s.o"))
    wanted = [*expected([0, 1, 2]), *expected([3, 4, 5])]
    assert printed.split() == [str(total.item()) for total, _ in wanted]
