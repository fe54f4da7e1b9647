"""Threads, forks, interrupts, exits and leaks."""

import gc
import pickle
import threading

import pytest

from tenfold.backend.llvm import machine
from tenfold.driver.passes import few_collections
from tenfold.tuning import worker_pool
from tenfold.tuning.messages import REFUSED
from tests.backend.support import build
from tests.stress.process_scenarios import adder, check_adder
from tests.support.capped import run_capped


def run(statement, *arguments):
    return run_capped(f"from tests.stress.process_scenarios import *\n{statement}", *arguments)


@pytest.mark.parametrize(
    "scenario",
    [
        "eight_threads(sys.argv[1])",
        "fork_among_busy_threads(sys.argv[1]); spawn()",
        "interrupt_builds(); interrupt_searches(); interrupt_a_kernel_that_calls_python()",
        "one_cpu(); exit_among_daemons()",
    ],
)
def test_no_hang_crash_or_wrong_result(scenario, tmp_path):
    run(scenario, tmp_path)


def test_calls_leave_nothing_behind_and_builds_little(tmp_path):
    left = run("calls_leak_nothing(sys.argv[1]); print(left_by_builds(40))", tmp_path)
    assert int(left) < 40 * 100_000


def test_a_function_outlives_its_module_while_others_come_and_go():
    module = build("""
    func.func @f() { func.return }
    func.func @g(%a: memref<8xi32>, %b: memref<8xi32>) {
      affine.for %i = 0 to 8 {
        %x = memref.load %a[%i] : memref<8xi32>
        memref.store %x, %b[%i] : memref<8xi32>
      }
      func.return
    }""")
    copy = module["g"]
    del module
    gc.collect()
    check_adder(adder(5), 5)
    check_adder(copy, 0)


def test_dropping_a_function_does_not_wait_for_another_threads_build():
    functions = [adder(1)]
    tracker = functions[0]._library._tracker
    with machine.exclusively():
        (thread := threading.Thread(target=functions.clear)).start()
        thread.join(300)
        assert not thread.is_alive()
        assert not tracker.closed
    assert tracker.closed


def test_a_build_that_ends_as_another_begins_leaves_the_collector_on(monkeypatch):
    first, is_enabled = few_collections(), gc.isenabled

    def as_the_first_ends():
        answer = is_enabled()
        first.__exit__(None, None, None)
        return answer

    first.__enter__()
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", as_the_first_ends)
        with few_collections():
            pass
    assert gc.isenabled()


def test_a_request_that_arrives_after_its_search_starts_no_process():
    worker_pool.release("ended")
    assert worker_pool.deliver("ended", 0, pickle.dumps(None), b"job").status == REFUSED
    assert not worker_pool._processes
