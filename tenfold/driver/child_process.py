"""A Python process that answers requests, for work that may crash or hang.

It is a plain subprocess. Unlike those of `multiprocessing`, it does not import the user's script,
and a daemonic process such as a Dask worker may start it.
"""

from __future__ import annotations

import math
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any


class ChildProcess:
    """Runs the Python text `code`, which calls `connect_to_parent`."""

    def __init__(self, code: str) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._pipe, theirs = Pipe()
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        with theirs:
            self.child = subprocess.Popen(
                [sys.executable, "-c", code, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=self._errors,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": path, "PYTHONSAFEPATH": "1"},
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )

    def ask(self, pickled: bytes, timeout: float = math.inf) -> Any:
        """Returns the reply to a request, or raises `ChildProcessError` or `TimeoutError`."""
        try:
            self._pipe.send_bytes(pickled)
            end = time.monotonic() + timeout
            while (left := end - time.monotonic()) > 0:
                if self._pipe.poll(min(left, 1)):
                    return self._pipe.recv()
                if self.child.poll() is not None:
                    raise EOFError
        except (EOFError, OSError):
            raise ChildProcessError(self._last_words()) from None
        raise TimeoutError(f"no result within {timeout:g} seconds")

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


def connect_to_parent() -> Connection[Any, Any]:
    """Returns the child's end of the pipe. It then ends with its parent, and dumps no core."""
    threading.Thread(target=_die_with, args=[int(sys.argv[2])], daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return Connection(int(sys.argv[1]))


def _die_with(parent: int) -> None:
    """Watching the pipe would not do: any fork of the parent keeps it open."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
