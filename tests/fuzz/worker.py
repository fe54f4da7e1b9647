"""Checks cases in a child process, so that a crash or a hang costs one case and not the run."""

import gc
import multiprocessing
import re
import resource
import signal
import traceback
from typing import NamedTuple

import tenfold
from tests.fuzz.cases import check

CPU_SECONDS = 60
WALL_SECONDS = 900
"""Only a deadlock waits this long, however busy the machine is."""
MEGABYTES = 2048
"""The most memory that a child may ask for."""


class Outcome(NamedTuple):
    refusal: str | None = None
    failure: str | None = None
    """One line, which is alike for failures with one cause."""
    details: str = ""
    seconds: float = 0.0


def _serve(connection, megabytes):
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    # A case makes many objects and drops them all, so collecting as it goes is wasted time.
    gc.freeze()
    gc.set_threshold(200_000)
    tenfold.set_num_threads(2)
    while True:
        try:
            case = connection.recv()
        except EOFError:
            return
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            refusal = check(case)
            left, _ = signal.getitimer(signal.ITIMER_PROF)
            connection.send(Outcome(refusal, seconds=CPU_SECONDS - left))
        except Exception as error:
            function = traceback.extract_tb(error.__traceback__)[-1].name
            gist = " ".join(re.findall(r"(?<!\S)[a-z]{2,}", str(error))[:6])
            failure = f"{type(error).__name__} in {function}: {gist}"
            connection.send(Outcome(failure=failure, details=traceback.format_exc(-4)))


class Worker:
    def __init__(self, megabytes=MEGABYTES):
        self._process, self._megabytes = None, megabytes

    def check(self, case):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(
                target=_serve, args=(theirs, self._megabytes), daemon=True
            )
            self._process.start()
            theirs.close()
        self._connection.send(case)
        try:
            # A second at a time, so that a run that is suspended does not time out.
            if any(self._connection.poll(1) for _ in range(WALL_SECONDS)):
                return self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
        code = self.close()
        timed_out = code in (-signal.SIGPROF, -signal.SIGKILL)
        return Outcome(failure="out of time" if timed_out else f"crash with exit code {code}")

    def close(self):
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.join()
        self._connection.close()
        return process.exitcode
