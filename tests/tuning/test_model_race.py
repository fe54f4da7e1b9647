"""The race of a whole model decides which of its tuned layers are used."""

import numpy as np
import pytest

import tenfold
from tenfold import nn, te
from tenfold.analysis.tuning_log import Record, Status, append_record, open_log
from tenfold.driver.model.model import layers_in_runs, layers_to_tune
from tenfold.passes.model.apply_tuning import last_race
from tenfold.tuning import model_race, racing
from tests.models.support import assert_same, model_of, random
from tests.models.test_schedules import other_choices

X = random((1, 12, 12, 8), "float32")


@pytest.fixture(scope="module")
def model():
    def conv(x, shape, name, **options):
        weights = te.constant(random(shape, "float32"))
        return nn.conv2d(x, weights, data_layout="NHWC", kernel_layout="OHWI", name=name, **options)

    x = te.placeholder(X.shape, name="x")
    wide = conv(x, (32, 1, 1, 8), "expand")
    filtered = conv(wide, (32, 3, 3, 1), "depthwise", groups=32)
    return model_of([x], [wide, filtered, conv(filtered, (8, 3, 3, 32), "dense")])


@pytest.fixture
def log(model, tmp_path):
    """Each layer has won its own search."""
    open_log(path := tmp_path / "log.jsonl")
    for layer in layers_to_tune(model, "llvm"):
        choices = other_choices(layer, 0)
        append_record(path, Record(layer.key, Status.WINNER, choices, "s", "t", 1.0, 2.0))
    return path


@pytest.mark.parametrize(("fastest", "tuned"), [(0, ""), (1, "012"), (2, "2")])
def test_compile_follows_the_winner(model, log, monkeypatch, fastest, tuned):
    def race(runs, rounds):
        assert all(np.isfinite(run()).all() for run in runs)
        return [[1.0 if n == fastest else 2.0] * rounds for n in range(len(runs))]

    monkeypatch.setattr(racing, "race", race)
    assert layers_in_runs(model, "llvm") == {"expand", "depthwise"}
    winner = tenfold.tune(model, log=log, trials=0)
    record = last_race(layers_to_tune(model, "llvm"), open_log(log))
    assert {key.partition("/")[0] for key in record.choices} == set(tuned)
    assert record.speedup == (2 if fastest else 1)
    assert model.compile(tuning=log).get_source() == winner.get_source()
    assert (winner.get_source() == model.compile().get_source()) == (not fastest)
    assert_same(winner(X), model.compile()(X))


@pytest.mark.parametrize("cause", ["its CPU is another", "it has a branch", "ones fail"])
def test_a_model_that_cannot_be_timed_breaks_no_run(model, log, monkeypatch, cause):
    def race(*_):
        raise tenfold.TenfoldError("index 1 is outside the table")

    monkeypatch.setattr(racing, "race", race)
    monkeypatch.setattr(model_race, "cpu_obstacle", lambda _: cause if "CPU" in cause else None)
    monkeypatch.setattr(model_race, "has_branch", lambda _: "branch" in cause)
    assert_same(tenfold.tune(model, log=log, trials=0)(X), model.compile()(X))
    record = last_race(layers_to_tune(model, "llvm"), open_log(log))
    assert {key.partition("/")[0] for key in record.choices} == {"2"}
    assert cause in record.detail
