"""`tenfold.tune` from end to end, with real worker processes. Nothing depends on the timings."""

import io
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import redirect_stderr
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pytest

import tenfold
from benchmarks import tuning as benchmark
from tenfold import TenfoldError, te
from tenfold.analysis.tuning_log import Status, read_log
from tenfold.target.cpu import host_target, parse_target
from tenfold.tuning import worker, worker_pool
from tenfold.tuning.messages import NEEDS_JOB, Request
from tenfold.tvm import tir
from tests.support.cluster import dask_client
from tests.support.environment import ROOT
from tests.tuning.programs import check_gemm, gemm, trials


@pytest.fixture
def log(tmp_path):
    yield tmp_path / "tuning.jsonl"
    assert not worker_pool._processes


def patch_worker(monkeypatch, code):
    """Runs `code` in each worker process before it serves."""
    prologue = "import os, time\nfrom tenfold.tuning import worker, racing\n"
    monkeypatch.setattr(worker_pool, "WORKER", f"{prologue}{code}\nworker.main()")


def wait_until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_search_is_logged_resumed_and_used(log, capsys):
    tensors = gemm(names=["é", 'a "b"', "c\n", "ß"])
    with redirect_stderr(Terminal()) as terminal:
        tenfold.tune(tensors[-1], log=log, trials=3)
    assert "100%  3 trials" in terminal.getvalue().split("\r")[-1]
    tensors = gemm()
    schedule = tenfold.tune(tensors[-1].op, log=str(log), trials=2, seconds=1e6)
    assert capsys.readouterr() == ("", "")
    check_gemm(schedule, tensors)
    assert str(schedule) == str(tenfold.auto_schedule(tensors[-1], tuning=log))
    assert [record.status for record in read_log(log)] == [
        *["ok"] * 3,
        "winner",
        "ok",
        "ok",
        "winner",
    ]
    assert len({record.schedule for record in trials(log)}) == 5
    assert len({record.key for record in read_log(log)}) == 1


@pytest.mark.parametrize(("final", "kept"), [(0.5, True), (1.1, False)])
def test_the_play_off_decides(log, monkeypatch, final, kept):
    """Every trial seems twice as fast as the start."""
    race = f"[[1.0] * rounds] + [[0.5 if bar else {final}] * rounds] * (len(runs) - 1)"
    patch_worker(monkeypatch, f"worker.race = lambda runs, rounds, bar: {race}")
    output = gemm()[-1]
    tuned = str(tenfold.tune(output, log=log, trials=1))
    assert (tuned != str(tenfold.auto_schedule(output))) == kept
    assert tuned == str(tenfold.auto_schedule(output, tuning=log))


def test_a_budget_that_is_spent_at_once_gives_the_start(log):
    output = gemm()[-1]
    assert str(tenfold.tune(output, log=log, seconds=1e-6)) == str(tenfold.auto_schedule(output))
    assert trials(log) == []


FAULTS = """
build = worker.Bench.build
def faulty(bench, choices):
    match len(open({log!r}).readlines()):
        case 0: os.abort()
        case 1: raise KeyError("a fault of the compiler")
        case 2: return lambda a, b, c: c.fill(1)
    return build(bench, choices)
worker.Bench.build = faulty
"""


def test_a_crash_an_error_or_a_wrong_result_costs_one_trial(log, monkeypatch):
    patch_worker(monkeypatch, FAULTS.format(log=str(log)))
    tensors = gemm(dtype="int32")
    with ThreadPoolExecutor(1) as pool, pytest.warns(UserWarning, match="is 1, and") as caught:
        schedule = tenfold.tune(tensors[-1], log=log, trials=4, executor=pool)
    assert caught[0].filename == __file__
    check_gemm(schedule, tensors)
    crashed, failed, wrong, ok = trials(log)
    assert (crashed.status, wrong.status, ok.status) == ("crashed", "wrong", "ok")
    assert signal.strsignal(signal.SIGABRT) in crashed.detail
    assert (failed.status, failed.detail) == ("failed", "KeyError: 'a fault of the compiler'")


def test_a_hang_costs_one_trial(log, monkeypatch):
    patch_worker(monkeypatch, "worker.Bench.build = lambda *_: time.sleep(1e6)")
    with pytest.warns(UserWarning, match="no trial of this search worked: .*within 0.1 seconds"):
        tenfold.tune(gemm()[-1], log=log, trials=1, timeout=0.1)
    assert [record.status for record in read_log(log)] == [Status.TIMEOUT, Status.WINNER]


def test_the_program_is_sent_once_to_each_worker(log):
    sizes = []

    class Counting(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            sizes.append(len(pickle.dumps(arguments)))
            return super().submit(function, *arguments)

    weights = np.random.default_rng(0).random((32, 40), "float32")
    with Counting(1) as pool:
        tenfold.tune(gemm(weights=weights)[-1], log=log, trials=3, executor=pool)
    assert [record.status for record in trials(log)] == ["ok"] * 3
    assert sum(size > weights.nbytes for size in sizes) == 1


def test_a_worker_that_nobody_releases_ends_once_it_is_idle(monkeypatch):
    monkeypatch.setattr(worker_pool, "IDLE_SECONDS", 0.01)
    answer = "lambda bench, request: worker.Reply('ok', str(os.getpid()))"
    patch_worker(monkeypatch, f"worker.Bench.__init__ = print\nworker.Bench.answer = {answer}")
    request = pickle.dumps(Request([], 1, 120))
    pid = worker_pool.deliver("job", 0, request, pickle.dumps(None)).detail
    wait_until(lambda: not is_running(pid))
    assert worker_pool.deliver("job", 1, request, None).status == NEEDS_JOB


def test_a_pool_of_processes(log):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        tenfold.tune(gemm()[-1], log=log, trials=2, executor=pool, workers=2)
    assert [record.status for record in trials(log)] == ["ok"] * 2


def test_a_dask_cluster(log):
    tensors = gemm()
    with dask_client(log.parent, workers=2) as client:
        with pytest.raises(TenfoldError, match=r"client\.get_executor\(\)"):
            tenfold.tune(tensors[-1], executor=client)
        executor = client.get_executor()
        schedule = tenfold.tune(tensors[-1], log=log, trials=4, executor=executor, workers=2)
    check_gemm(schedule, tensors)
    assert [record.status for record in trials(log)] == ["ok"] * 4


def test_a_worker_with_another_cpu_is_refused(log):
    foreign = "x86-64-v3" if host_target().arch != "x86_64" else "cortex-a53"
    with ThreadPoolExecutor(1) as pool, pytest.raises(TenfoldError, match="has another CPU"):
        tenfold.tune(gemm()[-1], foreign, log=log, executor=pool)
    assert read_log(log) == []


def test_a_cpu_that_merely_runs_the_code_is_refused_too(monkeypatch):
    target = parse_target("llvm")
    monkeypatch.setattr(worker, "host_target", lambda: replace(target, cpu="successor"))
    with pytest.raises(TenfoldError, match="its CPU is successor, not skylake"):
        worker.check_cpu(replace(target, cpu="skylake"))
    worker.check_cpu(replace(target, cpu="x86-64-v3"))


def test_a_closed_executor_is_refused():
    (pool := ThreadPoolExecutor(1)).shutdown()
    with pytest.raises(TenfoldError, match="An executor must be open"):
        tenfold.tune(gemm()[-1], executor=pool)


SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import tenfold
from tenfold.tuning import worker_pool
from tests.tuning.programs import gemm

worker_pool.WORKER = '''
import os, time
from tenfold.tuning import worker
build = worker.Bench.build
def hang_later(bench, choices):
    if os.path.getsize("log"):
        os.symlink(str(os.getpid()), "pid")
        time.sleep(1e6)
    return build(bench, choices)
worker.Bench.build = hang_later
worker.main()
'''
print("started", flush=True)
with ThreadPoolExecutor(1) as pool:
    tenfold.tune(gemm()[-1], log="log", trials=9, timeout=1e6, executor=eval(sys.argv[1]))
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(
    ("stop", "executor"), [("SIGINT", "None"), ("SIGINT", "pool"), ("SIGKILL", "None")]
)
def test_stopping_a_script_keeps_its_trials_and_ends_its_worker(tmp_path, stop, executor):
    """The script has no `if __name__ == "__main__"`, and still runs only once."""
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "script.py", executor],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as script:
        try:
            wait_until(lambda: (tmp_path / "pid").is_symlink() or script.poll() is not None)
            script.send_signal(signal.Signals[stop])
            assert script.communicate(timeout=120)[0] == b"started\n"
        finally:
            script.kill()
    assert script.returncode == -signal.Signals[stop]
    wait_until(lambda: not is_running(os.readlink(tmp_path / "pid")))
    assert [record.status for record in read_log(tmp_path / "log")] == ["ok"]


def symbolic():
    n, m, scale = te.var("n"), te.var("m"), te.var("scale", "float32")
    a, at = te.placeholder((n, m), name="A"), te.placeholder((n,), "int32", name="at")
    k = te.reduce_axis((0, m))
    return a, te.compute((n - 1,), lambda i: te.sum(a[at[i + 1], k] * scale, axis=k))


def test_sizes_come_from_examples_and_from_values(log):
    a, output = symbolic()
    inputs = {a: np.ones((40, 100), "float32"), "scale": 2}
    tenfold.tune(output, log=log, trials=1, inputs=inputs)
    assert [record.status for record in trials(log)] == ["ok"]
    with pytest.raises(TenfoldError, match=r"fails on the given inputs: .*'A'"):
        tenfold.tune(output, trials=1, inputs=inputs | {"at": np.full(40, 40, "int32")})


SIZES = {"n": 4, "m": 4, "scale": 1.0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a typical value for .*'m'"),
        ({"inputs": [np.ones(3)]}, "must map placeholders"),
        ({"inputs": {"B": 1}}, "'B' is not an input of this program"),
        ({"inputs": {"A": np.ones((4, 4))}}, "float32 with rank 2, not of float64"),
        ({"inputs": SIZES | {"A": np.ones((4, 5), "float32")}}, r"must have shape \(4, 4\)"),
        ({"inputs": SIZES | {"n": 2.5}}, "'n' must be one int32"),
        ({"inputs": SIZES | {"n": 0}}, "impossible shape"),
        ({"seconds": float("nan")}, "seconds must be a positive number"),
        ({"timeout": "1"}, "timeout must be a positive number"),
        ({"trials": 1.5}, "trials must be an integer"),
        ({"seed": None}, "seed must be an integer"),
        ({"workers": 2}, "needs an executor"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(TenfoldError, match=message):
        tenfold.tune(symbolic()[1], **options)


def test_programs_that_cannot_be_tuned():
    a = te.placeholder((4,))
    with pytest.raises(TenfoldError, match="nothing to tune"):
        tenfold.tune(a)
    b = te.extern((4,), [a], lambda ins, outs: tir.call_packed("mine", ins[0], outs[0]))
    with pytest.raises(TenfoldError, match="calls a registered Python function"):
        tenfold.tune(b, trials=1)


def test_the_benchmark_script(capsys, monkeypatch):
    monkeypatch.setattr(benchmark, "_ROUNDS", 1)
    monkeypatch.setattr(tenfold, "set_num_threads", lambda count: None)
    assert benchmark.main(["softmax", "--trials", "1"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[1:4] == ["1", "1", "0"]
