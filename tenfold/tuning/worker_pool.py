"""Carries requests to worker processes, from whichever thread or process an executor picks.

The processes are plain subprocesses. Unlike those of `multiprocessing`, they do not import the
user's script, and a daemonic process such as a Dask worker may start them.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress

from tenfold.backend.interrupts import uninterrupted
from tenfold.tuning.messages import NEEDS_JOB, READY, REFUSED, Reply, Request

IDLE_SECONDS = 30.0
"""A search cannot reach every machine of a cluster to say that it is over."""
LOAD_SECONDS = 1800.0
"""For building and running the untuned schedule."""

WORKER = "from tenfold.tuning.worker import main; main()"


class _Process:
    """A worker process, which serves one job."""

    def __init__(self, token: str) -> None:
        self.token, self.busy = token, True
        self.expiry: threading.Timer | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._pipe, theirs = multiprocessing.Pipe()
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        with theirs:
            self.child = subprocess.Popen(
                [sys.executable, "-c", WORKER, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": path, "PYTHONSAFEPATH": "1"},
                start_new_session=True,  # Ctrl-C is for the search to handle.
            )

    def ask(self, message: bytes, timeout: float) -> Reply:
        try:
            self._pipe.send_bytes(message)
            end = time.monotonic() + timeout
            while not self._pipe.poll(min(max(end - time.monotonic(), 0), 1)):
                if self.child.poll() is not None:
                    raise EOFError
                if time.monotonic() >= end:
                    return Reply("timeout", f"no result within {timeout:g} seconds")
            return self._pipe.recv()
        except (EOFError, OSError):
            return Reply("crashed", self._last_words())

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(2)
        code = self.child.returncode or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 1000, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return ": ".join([f"the worker process ended ({cause})", *lines[-1:]])

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        self._pipe.close()
        self._errors.close()


_lock = threading.Lock()
_processes: list[_Process] = []
_released: deque[str] = deque(maxlen=1024)
"""The latest jobs to end. A request of theirs that was under way must not start a process."""


def _disown() -> None:
    global _lock, _processes
    _lock, _processes = threading.Lock(), []


os.register_at_fork(after_in_child=_disown)


def deliver(token: str, serial: int, request: bytes, job: bytes | None) -> Reply:
    """Has a process for the job `token` answer a pickled `Request`, and starts one if it must.

    The arguments are opaque because Dask looks inside containers, and `serial` is there because
    it merges calls that look the same.
    """
    asked: Request = pickle.loads(request)
    process, reply = _claim(token), None
    try:
        if process is None:
            if job is None:
                return Reply(NEEDS_JOB)
            with _lock, uninterrupted():
                if token in _released:
                    return Reply(REFUSED, "the search is over")
                try:
                    _processes.append(process := _Process(token))
                except OSError as error:
                    return Reply(REFUSED, f"a worker process cannot be started: {error}")
            loaded = process.ask(job, max(LOAD_SECONDS, asked.timeout))
            if loaded.status != READY:
                return Reply(REFUSED, loaded.detail)
        reply = process.ask(request, asked.timeout)
        return reply
    finally:
        if process is not None:
            # Code that gave a wrong result may have written anywhere.
            _put_back(process, reusable=reply is not None and reply.status in ("ok", "failed"))


def release(token: str, serial: int = 0) -> None:
    """Ends the processes that this one has started for a job, even in the middle of a trial."""
    with _lock, uninterrupted():
        _released.append(token)
        for process in [each for each in _processes if each.token == token]:
            _processes.remove(process)
            if process.busy:  # The thread that waits for it does the rest.
                process.child.kill()
                process.child.wait()
            else:
                _wake(process)
                process.close()


def _claim(token: str) -> _Process | None:
    with _lock:
        for process in [each for each in _processes if each.token == token and not each.busy]:
            _wake(process)
            if process.child.poll() is None:
                return process
            _processes.remove(process)
            process.close()
    return None


def _wake(process: _Process) -> None:
    process.busy = True
    if process.expiry is not None:
        process.expiry.cancel()


@uninterrupted()
def _put_back(process: _Process, reusable: bool) -> None:
    with _lock:
        if reusable and process in _processes:
            process.busy = False
            process.expiry = threading.Timer(IDLE_SECONDS, _expire, [process])
            process.expiry.daemon = True
            process.expiry.start()
            return
        with suppress(ValueError):
            _processes.remove(process)
    process.close()


def _expire(process: _Process) -> None:
    with _lock:
        if not process.busy and process in _processes:
            _processes.remove(process)
            process.close()
