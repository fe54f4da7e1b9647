"""Parallel loops and the thread pool."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tenfold.backend import threads
from tenfold.backend.packed import register_func
from tenfold.errors import TenfoldError
from tests.backend.support import build, run_script

# Adds 1 + 2 + 3 to a[lower:upper:3], by way of a captured vector and a temporary.
COUNT = """
func.func @f(%a: memref<?xi32>, %lower: index, %upper: index, %bad: index) {
  %c0 = arith.constant 0 : index
  %one = arith.constant dense<[0, 1, 1]> : vector<3xi32>
  %two = arith.constant dense<[1, 1, 2]> : vector<3xi32>
  %lanes = arith.addi %one, %two : vector<3xi32>
  affine.for %i = %lower to %upper step 3 {
    %c3 = arith.constant 3 : index
    %t = memref.alloc(%c3) : memref<?xi32>
    %ok = arith.cmpi ne, %i, %bad : index
    cf.assert %ok, "a bad iteration"
    vector.store %lanes, %t[%c0] : memref<?xi32>, vector<3xi32>
    %v = vector.load %t[%c0] : memref<?xi32>, vector<3xi32>
    %old = memref.load %a[%i] : memref<?xi32>
    %new = vector.reduction <add>, %v, %old : vector<3xi32> into i32
    memref.store %new, %a[%i] : memref<?xi32>
    memref.dealloc %t : memref<?xi32>
  } {tenfold.loop = "parallel"}
  func.return
}"""

CALLBACK = """
func.func @f(%n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %n step %one : i32 {
    native.call_packed "test.iteration"(%i) : (i32) -> ()
  } {tenfold.loop = "parallel"}
  func.return
}"""


@pytest.fixture(scope="module")
def count():
    return build(COUNT)


@pytest.fixture(autouse=True)
def _restore_threads():
    before = threads.get_num_threads()
    yield
    threads.set_num_threads(before)


def check(count, lower, upper, calls=1):
    a, expected = np.zeros((2, 1000), "int32")
    for _ in range(calls):
        count(a, lower, upper, -1)
    expected[lower:upper:3] = 6 * calls
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize("number", [1, 2, 7, 3])
def test_every_iteration_runs_once(count, number):
    threads.set_num_threads(number)
    for lower, upper in [(0, 0), (9, 2), (4, 5), (1, 6), (0, 100), (2, 1000)]:
        check(count, lower, upper, calls=200)


def test_a_failure_reaches_the_caller_and_the_pool_recovers(count):
    threads.set_num_threads(3)
    for bad in (0, 501, 999):
        with pytest.raises(TenfoldError, match="a bad iteration"):
            count(np.zeros(1000, "int32"), 0, 1000, bad)
        check(count, 0, 1000)


def test_concurrent_callers(count):
    threads.set_num_threads(3)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda lower: check(count, lower, 1000, calls=500), range(8)))


def test_iterations_run_side_by_side_and_may_call_kernels(count):
    threads.set_num_threads(3)
    barrier, seen = threading.Barrier(3), []

    def iteration(i):
        barrier.wait(timeout=60)
        check(count, i, 1000)
        seen.append(i)

    f = build(CALLBACK)
    register_func("test.iteration", iteration, override=True)
    f(3)
    assert sorted(seen) == [0, 1, 2]
    register_func("test.iteration", lambda i: [][i], override=True)
    with pytest.raises(IndexError):
        f(100)


def test_fork_idleness_refused_threads_and_exit():
    script = """
    import os, resource, time, warnings
    from pathlib import Path
    from tenfold.backend import threads
    from tests.backend.test_threads import COUNT, check
    def until(condition):
        while not condition():
            time.sleep(0.01)
    def worker_states():
        tasks = [t for t in Path("/proc/self/task").iterdir() if int(t.name) != os.getpid()]
        return [(task / "stat").read_text().rpartition(")")[2].split()[0] for task in tasks]
    warnings.simplefilter("ignore", DeprecationWarning)
    count = build(COUNT)
    check(count, 0, 1000)
    until(lambda: worker_states() == ["S"] * 3)
    if (child := os.fork()) == 0:
        check(count, 0, 1000)
        os._exit(len(worker_states()))
    print(threads.get_num_threads(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    threads.set_num_threads(2)
    until(lambda: len(os.listdir("/proc/self/task")) == 2)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20),) * 2)
    threads.set_num_threads(300)
    check(count, 0, 1000, calls=3)
    print(len(worker_states()) < 100)
    """
    assert run_script(script, TENFOLD_NUM_THREADS="4", OPENBLAS_NUM_THREADS="1") == "4 3\nTrue\n"


@pytest.mark.parametrize("value", [0, -1, 10**6, 2.0, "2", True, None])
def test_bad_thread_counts_are_refused(value):
    with pytest.raises(TenfoldError, match="number of threads"):
        threads.set_num_threads(value)


@pytest.mark.parametrize("text", ["0", "-2", "many", "1.5", "²", "9" * 5000])
def test_bad_environment_values_are_refused(text, monkeypatch):
    monkeypatch.setattr(threads, "_threads", None)
    monkeypatch.setenv("TENFOLD_NUM_THREADS", text)
    with pytest.raises(TenfoldError, match="TENFOLD_NUM_THREADS must be"):
        threads.get_num_threads()


def test_inputs_stay_read_only_inside_a_parallel_loop():
    f = build("""
    func.func @f(%a: memref<i8>, %b: memref<i8> {tenfold.output}) {
      affine.for %i = 0 to 1 {
        native.call_packed "test.flags"(%a, %b) : (memref<i8>, memref<i8>) -> ()
      } {tenfold.loop = "parallel"}
      func.return
    }""")
    flags = []
    register_func("test.flags", lambda *arrays: flags.extend(a.flags.writeable for a in arrays))
    f(np.zeros((), "int8"), np.zeros((), "int8"))
    assert flags == [False, True]
