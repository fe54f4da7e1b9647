"""Try random programs under random schedules until enough of them have been built and run."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from random import Random
from threading import Event, Lock

from tests.fuzz.cases import random_case, shrink
from tests.fuzz.worker import MEGABYTES, Worker

SHOWN = 2
"""Of the failures that look alike, how many are shrunk and printed in full."""


class Run:
    def __init__(self, options):
        self.options = options
        self.numbers = iter(options.only) if options.only else count(options.first)
        self.accepted, self.refused, self.failed = 0, Counter(), {}
        self.slowest, self.seconds = (0.0, 0), 0.0
        self.started, self.lock, self.stopped = time.monotonic(), Lock(), Event()

    def work(self):
        worker = Worker(self.options.megabytes)
        try:
            for number in self.numbers:
                if self.stopped.is_set() or self.accepted >= self.options.cases:
                    break
                self._try(worker, number)
        finally:
            worker.close()

    def _try(self, worker, number):
        case = random_case(Random(f"{self.options.seed}/{number}"))
        outcome = worker.check(case)
        with self.lock:
            self.slowest = max(self.slowest, (outcome.seconds, number))
            self.seconds += outcome.seconds
            if outcome.refusal:
                self.refused[outcome.refusal] += 1
            elif not outcome.failure:
                self.accepted += 1
                if self.accepted % 250 == 0:
                    print(self.summary(), flush=True)
            else:
                self.failed.setdefault(outcome.failure, []).append(number)
        if outcome.failure and not self.stopped.is_set():
            report = f"FAILED case {number}: {outcome.failure}"
            if len(self.failed[outcome.failure]) <= SHOWN or self.options.only:
                if outcome.failure != "out of time":
                    case = shrink(case, lambda c: worker.check(c).failure == outcome.failure)
                    outcome = again if (again := worker.check(case)).failure else outcome
                report += f"\n{case}\n{outcome.details}"
            print(report, flush=True)

    def summary(self):
        return (
            f"{self.accepted} accepted and right, {self.refused.total()} rightly refused, "
            f"{sum(map(len, self.failed.values()))} failed, "
            f"{time.monotonic() - self.started:.0f} s, {self.seconds:.0f} s of CPU; "
            f"the slowest, case {self.slowest[1]}, took {self.slowest[0]:.1f} s of CPU"
        )


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000, help="how many must be accepted")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--megabytes", type=int, default=MEGABYTES, help="the cap of each process")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run just these cases")
    run = Run(options := parser.parse_args(arguments))
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            for job in [pool.submit(run.work) for _ in range(options.jobs)]:
                job.result()
        finally:
            run.stopped.set()
    print(f"Seed {options.seed}: {run.summary()}")
    for rule, times in run.refused.most_common():
        print(f"  refused {times} times: {rule}")
    for failure, numbers in run.failed.items():
        print(f"  {failure}: --seed {options.seed} --only {' '.join(map(str, numbers[:10]))}")
    return 1 if run.failed else 0


if __name__ == "__main__":
    sys.exit(main())
