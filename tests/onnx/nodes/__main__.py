"""python -m tests.onnx.nodes [PATTERN...]: fails if a case is wrong or crashes, or too few pass."""

import argparse
import fnmatch
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path

import tenfold.driver.load
import tenfold.frontend.onnx  # noqa: F401  So that a new worker starts at once.
from tests.onnx.nodes.cases import all_cases
from tests.onnx.nodes.judge import CRASH, PASS, REFUSED, VERDICTS, WRONG, judge

LEAST_SHARE = 1300 / 2228
"""Of all the cases, whose number grows with the version of `onnx`."""
CPU_SECONDS = 120


def serve(connection, other_end, cases, folder):
    """Judges each case that it is sent. One that takes too long ends the process."""
    other_end.close()
    folder = Path(tempfile.mkdtemp(dir=folder))
    while name := connection.recv():
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        connection.send(judge(pickle.loads(cases[name]), folder))


def verdicts(cases, names, jobs, folder):
    """Yields each name with its verdict and the reason. A worker that dies is replaced."""
    context, pending, busy = multiprocessing.get_context("fork"), names[::-1], {}

    def start():
        ours, theirs = context.Pipe()
        worker = context.Process(target=serve, args=(theirs, ours, cases, folder), daemon=True)
        worker.start()
        theirs.close()
        assign(ours, worker)

    def assign(connection, worker):
        connection.send(name := pending.pop() if pending else None)
        if name:
            busy[connection] = worker, name

    for _ in range(jobs):
        start()
    while busy:
        for connection in [each for each in wait(list(busy)) if each in busy]:
            worker, name = busy.pop(connection)
            try:
                verdict, reason = connection.recv()
            except EOFError:
                worker.join()
                verdict, reason = CRASH, f"the process ended with status {worker.exitcode}"
                start()
            else:
                assign(connection, worker)
            yield name, verdict, reason


def main():
    parser = argparse.ArgumentParser("python -m tests.onnx.nodes", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'test_conv*'; the default is all")
    parser.add_argument("-j", "--jobs", type=int, help="by default one, or for all cases all cores")
    parser.add_argument("-v", "--verbose", action="store_true", help="list every case")
    options, cases = parser.parse_args(), all_cases()
    names = sorted({x for each in options.patterns or ["*"] for x in fnmatch.filter(cases, each)})
    if not names:
        parser.error("no case matches")
    jobs = options.jobs or (1 if options.patterns else os.cpu_count())
    shown = VERDICTS if options.verbose else (WRONG, CRASH, *[REFUSED] * bool(options.patterns))
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for name, verdict, reason in verdicts(cases, names, jobs, folder):
            counts[verdict] += 1
            if verdict in shown:
                print(f"{verdict:8}{name}  {reason}".rstrip(), flush=True)
    print(f"{len(names):,} cases:", ", ".join(f"{counts[each]:,} {each}" for each in VERDICTS))
    too_few = not options.patterns and counts[PASS] < round(LEAST_SHARE * len(names))
    if too_few:
        print(f"at least {round(LEAST_SHARE * len(names)):,} must pass")
    return bool(too_few or counts[WRONG] or counts[CRASH])


if __name__ == "__main__":
    sys.exit(main())
