"""Runs Python in a child process whose memory and CPU time are capped.

CPU time is capped rather than wall time, so that a busy machine cannot fail a test.
"""

import os
import subprocess
import sys
import textwrap

from tests.support.environment import ROOT

_HUNG_SECONDS = 600

_CAPS = """\
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({bytes}, {bytes}))
resource.setrlimit(resource.RLIMIT_CPU, ({seconds}, {seconds}))
"""


def run_capped(code, *args, megabytes=1024, cpu_seconds=60):
    """What `code` prints, given `args` as `sys.argv[1:]`. It can import from `tests`."""
    caps = _CAPS.format(bytes=megabytes << 20, seconds=cpu_seconds)
    # Each thread of OpenBLAS reserves a buffer, which would count against the cap.
    variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run(
        [sys.executable, "-c", caps + textwrap.dedent(code), *map(str, args)],
        cwd=ROOT,
        env=variables,
        capture_output=True,
        text=True,
        timeout=_HUNG_SECONDS,
    )
    assert child.returncode == 0, f"exit status {child.returncode}\n{child.stdout}{child.stderr}"
    return child.stdout
