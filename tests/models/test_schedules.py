"""Schedules by hand and by tuning change the code, and never the bits."""

import io
from dataclasses import replace

import pytest

import tenfold
from tenfold import TenfoldError, te
from tenfold.analysis.tuning_log import Record, Status, append_record, open_log
from tenfold.driver.model.model import layers_to_tune
from tenfold.target.cpu import parse_target
from tenfold.tuning import model as tuning
from tenfold.tuning.planning import scheduled
from tenfold.tuning.session import Options
from tests.models.support import Residual, assert_same, model_of, product, random

X, HOST = random(Residual.SHAPE), parse_target("llvm")


def test_a_function_with_other_parameters_is_refused(residual):
    with pytest.raises(TenfoldError, match=r"take \(schedule, output\)"):
        residual.model.compile(schedules={"scores": lambda schedule: None})


def test_layers_scheduled_by_hand(residual):
    def convolution(s, out):
        (sums,) = out.op.input_tensors
        data, weights = sums.op.input_tensors
        _, y, x, channel = out.op.axis
        s[out].parallel(y)
        s[out].vectorize(s[out].split(channel, factor=4)[1])
        s[sums].compute_at(s[out], x)
        s[s.cache_read(data, "local", [sums])].compute_at(s[out], y)
        s[weights].transform_layout(lambda o, h, w, i: [i, h, w, o])

    def dense(s, out):
        partial = s.rfactor(out, s[out].split(out.op.reduce_axis[0], factor=8)[1], 2)
        s[partial].vectorize(s[partial].op.axis[2])

    dump, before = io.StringIO(), str(residual.model)
    run = residual.model.compile(schedules={"second": convolution, "scores": dense}, dump_ir=dump)
    assert_same(run(X), residual.expected(X)["scores"])
    assert "sched.rfactor" in dump.getvalue().split("// -----")[0]
    assert str(residual.model) == before


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda s, out: s[out].parallel(out.op.reduce_axis[0]), "rfactor"),
        (lambda s, out: s[out].transform_layout(lambda i, j: [j, i]), "input or output"),
        (lambda s, out: s[out.op.input_tensors[0]].compute_inline(), "not its own"),
        (lambda s, out: s[out].split(out.op.axis[1], te.var("n")), "Use constants"),
    ],
)
def test_schedules_that_are_refused(residual, schedule, message):
    with pytest.raises(TenfoldError, match=message):
        residual.model.compile(schedules={"scores": schedule})


def other_choices(piece, which):
    knobs = scheduled(piece.module, HOST, {})[1].knobs
    assert knobs
    return {key: [v for v in k.alternatives if v != k.default][which] for key, k in knobs.items()}


def test_a_product_takes_the_layers_that_only_finish_it(residual):
    layers = layers_to_tune(residual.model, "llvm")
    assert [layer.name for layer in layers] == ["first", "both", "scores"]


def test_any_choices_give_the_same_bits(residual, compiled, tmp_path):
    open_log(log := tmp_path / "log.jsonl")
    for layer in layers_to_tune(residual.model, "llvm"):
        choices = other_choices(layer, -1)
        append_record(log, Record(layer.key, Status.WINNER, choices, "s", "t", 1.0, 2.0))
    tuned = residual.model.compile(tuning=log)
    assert_same(tuned(X), compiled(X))
    assert tuned.get_source() != compiled.get_source()


def twins():
    x, weights = te.placeholder((8, 16), "int32", "x"), random((16, 16), "int32")
    first = product(x, te.constant(weights), "first")
    model = model_of([x], [first, product(first, te.constant(weights.T), "second")])
    a = random((8, 16), "int32")
    return model, a, a @ weights @ weights.T


def test_a_log_serves_every_layer_of_that_shape(tmp_path):
    (model, a, expected), log = twins(), tmp_path / "log.jsonl"
    first, second = layers_to_tune(model, "llvm")
    assert first.key == second.key
    open_log(log)
    record = Record(first.key, Status.WINNER, other_choices(first, 0), "s", "t", 1.0, 2.0)
    append_record(log, replace(record, key=first.key._replace(threads=99)))
    with pytest.warns(UserWarning, match="has no layer of this model"):
        untuned = model.compile(tuning=log)
    append_record(log, record)
    tuned = model.compile(tuning=log)
    assert_same(tuned(a), expected)
    assert tuned._function.artifact.llvm_ir != untuned._function.artifact.llvm_ir


def test_tune_measures_and_returns_the_compiled_model(tmp_path):
    model, a, expected = twins()
    assert_same(tenfold.tune(model, log=tmp_path / "log.jsonl", trials=1)(a), expected)
    assert open_log(tmp_path / "log.jsonl")


def test_qnn_operators_are_tuned_only_in_a_model():
    y = tenfold.qnn.dense(te.placeholder((1, 8), "int8"), random((4, 8)))
    with pytest.raises(TenfoldError, match=r"tune tenfold\.load of that"):
        tenfold.tune(y, trials=1)


def test_the_budget_is_shared_by_work(residual, monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(tuning, "tune_module", lambda _, __, share, ___: calls.append(share.trials))
    layers = layers_to_tune(residual.model, "llvm")
    for budget in 91, 5:
        tuning.tune_layers(layers, HOST, Options(tmp_path / "log.jsonl", trials=budget))
    assert calls == [42, 28, 21, 4, 1]
