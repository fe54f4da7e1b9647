"""The tuning log, and how `auto_schedule` uses it."""

import codecs
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tenfold
from tenfold import TenfoldError, te
from tenfold.analysis.fingerprint import function_fingerprint
from tenfold.analysis.layers import model_function
from tenfold.analysis.tuning_log import (
    Key,
    Record,
    Status,
    append_record,
    best_record,
    open_log,
    read_log,
)
from tenfold.backend.threads import threads_on
from tenfold.driver.auto_schedule import plan_schedule
from tenfold.target.cpu import parse_target
from tests.tuning.programs import check_gemm, gemm

SAMPLE = Path(__file__).with_name("version1.jsonl")
"""Its timings and failures are made up. Never change it: every later release must read it alike."""
TARGET = "x86-64-v3 -num-cores=2"
RECORD = Record(Key("program", "target", 1), Status.OK, {"2.rows": 3}, "this", "start", 1e-3, 1.5)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "the log é.jsonl"


def with_choices(output, choices):
    schedule = te.create_schedule(output.op)
    plan_schedule(schedule, parse_target(TARGET), choices)
    return str(schedule)


def test_the_stored_sample_still_chooses_its_winner():
    assert {record.status for record in read_log(SAMPLE)} == set(Status)
    output = gemm(names="wxyz")[-1]
    tuned = str(tenfold.auto_schedule(output, TARGET, tuning=SAMPLE))
    assert tuned == with_choices(output, {"2.rows": 2}) != with_choices(output, {})


def test_knobs_and_fields_that_this_release_lacks_are_ignored(log):
    fields = json.loads(SAMPLE.read_text().splitlines()[-1])
    fields |= {"choices": {"2.rows": 10**30, "9.gone": 1}, "note": "new"}
    log.write_text(json.dumps(fields))
    output = gemm()[-1]
    assert str(tenfold.auto_schedule(output, TARGET, tuning=log)) == with_choices(output, {})


@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (25, TARGET, "does not have this program"),
        (24, "x86-64-v3 -num-cores=1", "with 2 threads, but not for .* with 1 thread,"),
        (24, "cortex-a53", "x86-64-v3.* but not for .*cortex-a53"),
    ],
)
def test_a_log_for_something_else_warns_and_gives_the_untuned_schedule(rows, target, message):
    output = gemm(rows)[-1]
    with pytest.warns(UserWarning, match=message) as caught:
        schedule = tenfold.auto_schedule(output, target, tuning=SAMPLE)
    assert caught[0].filename == __file__
    assert str(schedule) == str(tenfold.auto_schedule(output, target))


def test_the_host_is_keyed_by_the_threads_in_use(monkeypatch):
    monkeypatch.setattr("tenfold.backend.threads._threads", 7)
    assert threads_on(parse_target("llvm")) == 7


def test_without_a_log_the_schedule_is_an_ordinary_one():
    tensors = gemm()
    check_gemm(tenfold.auto_schedule(tensors[-1].op), tensors)


def key(tensors):
    module = te.create_schedule(tensors[-1].op).to_module(tensors)
    return function_fingerprint(model_function(module))


def test_the_key_ignores_names_argument_order_and_weights():
    a, b, c = gemm(names=["x y", "é", '"', "\n"])
    assert key(gemm()) == key([a, b, c]) == key([b, a, c])
    weighted = [gemm(weights=np.full((32, 40), n, "float32"))[::2] for n in (1, 2)]
    assert key(weighted[0]) == key(weighted[1]) != key(gemm())


def test_the_key_follows_what_is_computed():
    a, b = te.placeholder((8, 8)), te.placeholder((8, 8))
    bodies = [
        lambda i, j: a[i, j] - b[i, j],
        lambda i, j: a[i, j] - b[j, i],
        lambda i, j: a[i, j] + b[i, j],
        lambda i, j: a[i, j] - a[i, j],
        lambda i, j: a[i, j] - 1,
        lambda i, j: a[i, j] - 2,
    ]
    programs = [[a, b, te.compute((8, 8), body)] for body in bodies]
    programs += [gemm(), gemm(25), gemm(dtype="int32"), gemm(dtype="uint32")]
    assert len(set(map(key, programs))) == len(programs)


def test_a_kill_at_any_byte_loses_only_the_unfinished_record(log, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    append_record(log, RECORD)
    line, later = log.read_bytes(), replace(RECORD, speedup=2.0)
    for length in range(len(line)):
        for zeros in (b"", b"\0" * 9):
            log.write_bytes(line + line[:length] + zeros)
            whole = [RECORD] * (2 if length == len(line) - 1 else 1)
            assert read_log(log) == whole
            append_record(log, later)
            assert read_log(log) == [*whole, later]


def test_concurrent_writers_lose_nothing(log):
    log.write_bytes(SAMPLE.read_bytes()[:70])
    records = [replace(RECORD, schedule=f"{n:03}", detail="x" * 9000) for n in range(64)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda record: append_record(log, record), records))
    assert sorted(read_log(log), key=lambda record: record.schedule) == records


@pytest.mark.parametrize(
    "save",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b"  \n\n"),
        lambda data: data.replace(b"\n", b"\n" + codecs.BOM_UTF8),  # Such files, joined.
        lambda data: data.rstrip(),
    ],
)
def test_a_log_survives_an_editor(log, save):
    log.write_bytes(save(SAMPLE.read_bytes()))
    append_record(log, RECORD)
    assert read_log(log) == [*read_log(SAMPLE), RECORD]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2 .* upgrade tenfold"),
        ('"version": 1', '"version": true', '"version" must be a positive integer, but is true'),
        ("tenfold-tuning", "other", 'lacks "format"'),
        ('"speedup": 1.5', '"speedup": NaN', '"speedup" must be a positive number, but is NaN'),
        ('"seconds"', '"time"', '"seconds" must be a positive number, but is missing'),
        ('"2.rows": 3', '"2.rows": "3"', '"choices" must be an object of integers'),
        ('"ok"', "[]", '"status" must be one of ok, wrong'),
        ("1.5}", "1.", "not one whole JSON object; if this is a tuning log, mend or remove"),
        ("1.5", "[" * 100_000, "not one whole JSON object"),
        ("this", "\xe9", "not UTF-8"),
    ],
    ids=range(10),
)
def test_a_damaged_line_is_named(log, old, new, message):
    append_record(log, RECORD)
    line = log.read_text()
    log.write_text(line + line.replace(old, new) + line, encoding="latin-1")
    with pytest.raises(TenfoldError, match=rf"é.jsonl:2: .*{message}"):
        read_log(log)


@pytest.mark.parametrize(
    "contents", [b"my notes", b'{"a": 1}', b'{"a": ', b"x = 1\n", b"\0a", bytes(9)]
)
def test_another_kind_of_file_is_left_alone(log, contents):
    log.write_bytes(contents)
    with pytest.raises(TenfoldError, match=r"(if this is|it is not) a tuning log"):
        open_log(log)
    assert log.read_bytes() == contents


def test_paths_that_cannot_be_logs(tmp_path):
    output = gemm()[-1]
    for path in (tmp_path, tmp_path / "no" / "log"):
        with pytest.raises(TenfoldError, match="cannot read"):
            tenfold.auto_schedule(output, tuning=path)
        with pytest.raises(TenfoldError, match="cannot write"):
            tenfold.tune(output, log=path)
    with pytest.raises(TenfoldError, match="expected a path"):
        tenfold.auto_schedule(output, tuning=True)


def test_which_record_counts():
    def trial(speedup, status=Status.OK, start="start"):
        return replace(RECORD, status=status, speedup=speedup, start=start)

    winner, crashed = trial(1.2, Status.WINNER), trial(None, Status.CRASHED)
    assert best_record([trial(1.02), crashed]) is None
    assert best_record([trial(1.1), trial(1.3), trial(1.2)]) == trial(1.3)
    assert best_record([trial(3), winner, trial(1.22), crashed]) == winner
    assert best_record([winner, trial(1.5)]) == trial(1.5)
    assert best_record([winner, trial(1.1, start="new")]) == trial(1.1, start="new")


@pytest.mark.parametrize(
    ("reducer", "dtype", "stored"),
    [
        (te.max, "float32", "3c875e725f719837b81b85ae"),
        (te.min, "float16", "a789ebf30ac980fb3c9e0336"),
    ],
)
def test_a_float_extreme_has_the_key_of_version_1_logs(reducer, dtype, stored):
    A, k = te.placeholder((4, 64), dtype), te.reduce_axis((0, 64))
    B = te.compute((4,), lambda i: reducer(A[i, k], axis=k))
    assert (
        function_fingerprint(model_function(te.create_schedule(B.op).to_module([A, B]))) == stored
    )
