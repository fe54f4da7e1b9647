"""What `test_process.py` runs, each in a process of its own, for any of it could hang or crash."""

import gc
import os
import resource
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from inspect import CO_GENERATOR
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import numpy.testing  # Now, or a fork could find another thread importing it.
import pytest

import tenfold
from tenfold import te
from tenfold.backend.llvm import machine
from tenfold.driver.passes import few_collections
from tenfold.lazy import cached_property
from tenfold.tuning import worker_pool
from tests.backend.support import build
from tests.bnn.models import small_dense
from tests.deployment.programs import assert_two_stages, two_stages

MODEL = """
func.func @main(%A: tensor<64xi32>) -> tensor<64xi32> {
  %B = te.compute "B" (%i) : tensor<64xi32> {
    %a = te.read %A[%i] : tensor<64xi32>
    %b = arith.muli %a, %a : i32
    te.yield %b : i32
  }
  func.return %B : tensor<64xi32>
}"""

CALLS_BACK = """
func.func @f(%n: i32, %microseconds: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %n step %one : i32 {
    %r = native.call "usleep"(%microseconds) : (i32) -> i32
    native.call_packed "stress.iteration"() : () -> ()
  } {tenfold.loop = "parallel"}
  func.return
}"""

NETWORK = small_dense()
IMAGES = NETWORK.images(20)
SCORES = NETWORK.scores(IMAGES)


def parallel_kernel():
    return tenfold.build(*two_stages(parallel=True))


def build_and_call():
    assert_two_stages(parallel_kernel())


def adder(number):
    A = te.placeholder((8,), "int32")
    B = te.compute((8,), lambda i: A[i] + number)
    return tenfold.build(te.create_schedule(B.op), [A, B])


def check_adder(function, number):
    function(a := np.arange(8, dtype="int32"), b := np.empty(8, "int32"))
    assert (b == a + number).all()


def load_model(folder):
    (path := Path(folder, "model.mlir")).write_text(MODEL)
    return tenfold.load(path)


def check_model(compiled, seed=0):
    a = np.arange(seed, seed + 64, dtype="int32")
    assert (compiled(a) == a * a).all()


def check_network(compiled):
    assert (compiled.scores(IMAGES) == SCORES).all()


def in_daemon(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def wait_until(condition):
    while not condition():
        time.sleep(0.005)


def settings():
    return gc.isenabled(), sys.getrecursionlimit(), signal.getsignal(signal.SIGINT)


def eight_threads(folder):
    """Nothing has been compiled before, so they also race to set up the JIT and the pool."""
    before, barrier, built = settings(), threading.Barrier(8, timeout=300), {}
    model, network, shared = load_model(folder), NETWORK.network(), two_stages(parallel=True)
    kinds = [
        (model.compile, check_model),
        (partial(network.compile, form="portable"), check_network),
        (partial(network.compile, "sim"), check_network),
        (partial(tenfold.build, *shared), assert_two_stages),
    ]

    def work(n):
        with te.tag_scope(f"thread{n}"):
            barrier.wait()
            A, k = te.placeholder((16, 8 + n), "int32"), te.reduce_axis((0, 8 + n))
            B = te.compute((16,), lambda i: te.sum(A[i, k] * n, axis=k))
        assert B.op.tag == f"thread{n}"
        row_sum = tenfold.build(tenfold.auto_schedule(B.op), [A, B])
        compile_, check = kinds[n % len(kinds)]
        built[n] = partial(check, compile_())
        a, b = np.arange(16 * (8 + n), dtype="int32").reshape(16, -1), np.empty(16, "int32")
        for _ in range(10):
            row_sum(a, b)
            assert (b == n * a.sum(1)).all()
            for call in list(built.values()):
                call()

    tenfold.set_num_threads(3)
    sys.setswitchinterval(2e-4)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert settings() == before


def fork_among_busy_threads(folder, forks=3):
    tenfold.set_num_threads(3)
    kernel, network, stop = parallel_kernel(), NETWORK.network(), threading.Event()
    calls = [
        partial(assert_two_stages, kernel),
        partial(check_model, load_model(folder).compile()),
        partial(check_network, network.compile(form="portable")),
        partial(check_network, network.compile("sim")),
    ]
    inside, held, blocked = threading.Event(), threading.Event(), build(CALLS_BACK)
    tenfold.register_func("stress.iteration", lambda: (inside.set(), stop.wait())[1])

    def repeat(call):
        while not stop.wait(0.001):
            call()

    def in_llvm():
        with few_collections():
            machine.object_code(kernel.artifact.llvm_ir, kernel.target)

    class Lazy:
        @cached_property
        def value(self):
            held.set()
            return self is not slow or stop.wait()

    slow = Lazy()

    def fork():
        if (child := os.fork()) == 0:
            try:
                signal.alarm(300)
                for call in [*calls, build_and_call]:
                    call()
                assert replace(kernel.target).runs_on_host
                assert Lazy().value
                os._exit(not gc.isenabled())
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0

    with ThreadPoolExecutor(8) as pool:
        try:
            running = [pool.submit(repeat, call) for call in [*calls, in_llvm]]
            for _ in range(forks):
                fork()
            running.append(pool.submit(blocked, 3, 0))  # It stays in the pool, with its workers.
            inside.wait()
            running.append(pool.submit(getattr, slow, "value"))  # A build is often inside one.
            held.wait()
            fork()
        finally:
            stop.set()
    for future in running:
        future.result()


def spawn():
    kernel = parallel_kernel()
    assert_two_stages(kernel)
    with get_context("spawn").Pool(1) as pool:
        pool.apply(assert_two_stages, [kernel])
        assert_two_stages(pool.apply(parallel_kernel))


def interrupt_builds(points=15):
    """Ctrl-C at points spread evenly over a build, and then over its calls of LLVM."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    before, old = settings(), adder(1)

    def count_calls(place, interrupt_at=None):
        calls = 0

        def profile(frame, event, _):
            nonlocal calls
            code = frame.f_code
            if event == "call" and place in code.co_filename and not code.co_flags & CO_GENERATOR:
                calls += 1
                if calls == interrupt_at:
                    signal.raise_signal(signal.SIGINT)

        # Python ignores an interrupt in a finaliser, so none may run, and generators do not count.
        with few_collections():
            sys.setprofile(profile)
            try:
                kept.append(adder(2))
            finally:
                sys.setprofile(None)
        return calls

    kept = []
    for place in ("xdsl", "llvmlite"):
        total = count_calls(place)
        for at in np.linspace(1, 0.95 * total, points, dtype=int):
            with pytest.raises(KeyboardInterrupt):
                count_calls(place, at)
    gc.collect()
    assert settings() == before
    check_adder(old, 1)
    with ThreadPoolExecutor(1) as pool:  # A lock that the main thread had kept would stop it.
        pool.submit(build_and_call).result()


def interrupt_a_kernel_that_calls_python():
    """The signal comes while native code runs, so it is raised as the next Python frame begins."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tenfold.set_num_threads(1)
    tenfold.register_func("stress.iteration", lambda: None)
    kernel = build(CALLS_BACK.replace("usleep", "raise"))
    with pytest.raises(KeyboardInterrupt):
        kernel(2, signal.SIGINT)
    kernel(2, 0)


def interrupt_searches():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    output = two_stages()[1][1]

    def interrupt():
        wait_until(lambda: worker_pool._processes)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            in_daemon(interrupt)
            with pytest.raises(KeyboardInterrupt):
                tenfold.tune(output, seconds=1e6, executor=executor)
            with pytest.raises(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
            build_and_call()


def exit_among_daemons():
    """They are in a parallel loop, about to call Python, and in LLVM."""
    tenfold.set_num_threads(3)
    kernel, calls_back, called = parallel_kernel(), build(CALLS_BACK), threading.Event()
    tenfold.register_func("stress.iteration", called.set)

    def forever(function, *arguments):
        while True:
            function(*arguments)

    threading.stack_size(1 << 20)
    for n in range(200):  # Whenever the interpreter ends, one of these wakes soon after.
        in_daemon(calls_back, 10**9, 20_000 + 5_000 * n)
    in_daemon(forever, assert_two_stages, kernel)
    in_daemon(forever, machine.object_code, kernel.artifact.llvm_ir, kernel.target)
    called.wait()


def one_cpu():
    os.environ.pop("TENFOLD_NUM_THREADS", None)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    assert tenfold.get_num_threads() == 1
    kernel = tenfold.build(*two_stages(rows=500, parallel=True))
    a = np.arange(500 * 38, dtype="int32").reshape(500, 38)
    for threads in (1, 2, 16):
        tenfold.set_num_threads(threads)
        for _ in range(50):
            kernel(a, c := np.zeros((500, 37), "int32"))
            assert (c == 3 * (a[:, :-1] + a[:, 1:])).all()

    def states():
        workers = [t for t in Path("/proc/self/task").iterdir() if int(t.name) != os.getpid()]
        return [(task / "stat").read_text().rpartition(")")[2].split()[0] for task in workers]

    wait_until(lambda: states() == ["S"] * 15)
    began = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - began < 0.03


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def left_by(action, times, warm_up):
    for number in range(warm_up):
        action(number)
    before = resident_bytes()
    for number in range(times):
        action(warm_up + number)
    return resident_bytes() - before


def calls_leak_nothing(folder):
    """A leak of 16 bytes a call, which is the least that malloc gives, would show in each."""
    A = te.placeholder((n := te.var("n"),), "int32")
    B = te.compute((n,), lambda i: A[i] * 2)  # Of open size, so on the heap.
    C = te.compute((n,), lambda i: B[i] + B[n - 1 - i])
    s = te.create_schedule(C.op)
    s[C].parallel(C.op.axis[0])
    tenfold.set_num_threads(1)
    kernel, model = tenfold.build(s, [A, C]), load_model(folder).compile()
    a, c = np.arange(64, dtype="int32"), np.empty(64, "int32")
    assert left_by(lambda _: kernel(a, c), 1_000_000, 100) < 1 << 19
    assert left_by(lambda _: model(a), 100_000, 100) < 1 << 19
    tenfold.set_num_threads(2)
    assert left_by(lambda _: kernel(a, c), 50_000, 100) < 1 << 19
    assert (c == 126).all()


def left_by_builds(builds):
    """The bytes that stay resident after so many different kernels are built, run and dropped."""

    def one(number):
        rows = 1 + number % 50
        A, k = te.placeholder((rows, 16 + number), "int32"), te.reduce_axis((0, 16 + number))
        B = te.compute((rows,), lambda i: te.sum(A[i, k], axis=k))
        function = tenfold.build(tenfold.auto_schedule(B.op), [A, B])
        function(np.ones((rows, 16 + number), "int32"), b := np.empty(rows, "int32"))
        assert (b == 16 + number).all()

    return left_by(one, builds, warm_up=10)
