"""Compares random graphs with their runtimes, in processes that may crash."""

import argparse
import pickle
import resource
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tenfold.driver.child_process import ChildProcess, connect_to_parent
from tenfold.errors import TenfoldError

SECONDS = 300
MEGABYTES = 4096
UNDRAWN = "the runtime crashed while the graph was drawn"


def serve():
    from tests.graphs.cases import Mismatch, draw, judge

    resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES << 20,) * 2)
    pipe, case = connect_to_parent(), None
    while True:
        if (request := pipe.recv()) is not None:
            case = draw(*request)
            pipe.send(None)
            continue
        try:
            pipe.send((judge(case), ""))
        except Exception as error:
            is_plain = isinstance(error, TenfoldError | Mismatch)
            details = error if is_plain else traceback.format_exc(-3)
            pipe.send((["FAILED"], f"{case}: {details}"))


def work(numbers, options, outcomes):
    worker = None
    for number in numbers:
        worker = worker or ChildProcess("from tests.graphs.__main__ import serve; serve()")
        with tempfile.TemporaryDirectory() as scratch:
            folder, outcome = options.keep or Path(scratch), [UNDRAWN]
            try:
                worker.ask(pickle.dumps((options.seed, number, folder)), SECONDS)
                outcome = ["FAILED"]
                outcome, details = worker.ask(pickle.dumps(None), SECONDS)
            except (ChildProcessError, TimeoutError) as error:
                worker.close()
                worker, details = None, str(error)
        outcomes += outcome
        if details:
            print(f"case {number}: {outcome[0]}: {details}", flush=True)
    if worker:
        worker.close()


def main():
    parser = argparse.ArgumentParser("python -m tests.graphs", description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the cases to try")
    parser.add_argument("--keep", type=Path, help="a folder to leave the last file in")
    options, outcomes = parser.parse_args(), []
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    numbers = iter(options.only or range(options.cases))
    with ThreadPoolExecutor(options.jobs) as pool:
        for job in [pool.submit(work, numbers, options, outcomes) for _ in range(options.jobs)]:
            job.result()
    print("; ".join(f"{outcome}: {count}" for outcome, count in Counter(outcomes).items()))
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
