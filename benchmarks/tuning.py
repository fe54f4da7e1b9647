"""Tunes each workload of the `auto` suite, and prints what that adds to `auto_schedule`.

The search's own figure is not trusted: both schedules are built anew, checked against NumPy, and
timed in turns. The gain is of the best times. The exit status is 1 if a workload fails.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tenfold
from benchmarks.harness import race
from benchmarks.suites.auto import CASES
from benchmarks.workloads import Problem, Workload
from tenfold.analysis.tuning_log import Status, read_log

_ROW = "{:<24} {:>7} {:>7} {:>7} {:>12} {:>12} {:>7}  {}"
_ROUNDS = 12


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of names, such as gemm")
    parser.add_argument("--seconds", type=float, default=60, help="for each search; default: 60")
    parser.add_argument("--trials", type=int, help="stop each search after so many")
    parser.add_argument("--threads", type=int, action="append", help="may be repeated; default: 1")
    parser.add_argument("--target", default="llvm")
    parser.add_argument("--log", type=Path, help="keep the trials here, and resume from them")
    args = parser.parse_args(argv)
    workloads = [workload for workload, _, _ in CASES]
    for word in args.names:
        if not any(word in workload.name for workload in workloads):
            parser.error(f"'{word}' is in none of {', '.join(w.name for w in workloads)}")
    chosen = [w for w in workloads if any(word in w.name for word in args.names or [""])]

    print(
        _ROW.format(
            *["workload", "threads", "trials", "failed", "untuned", "tuned", "gain", "choices"]
        )
    )
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        log = args.log or Path(folder) / "tuning.jsonl"
        for threads in args.threads or [1]:
            for workload in chosen:
                try:
                    tenfold.set_num_threads(threads)
                    print(_ROW.format(workload.name, threads, *_cells(workload, log, args)))
                except (tenfold.TenfoldError, AssertionError) as error:
                    print(f"{workload.name:<24} {threads:>7}  FAILED: {error}")
                    failed = True
                sys.stdout.flush()
    return int(failed)


def _cells(workload: Workload, log: Path, args: argparse.Namespace) -> list[object]:
    tensors, target = workload.tensors(), args.target
    tuned = tenfold.tune(tensors[-1], target, log=log, seconds=args.seconds, trials=args.trials)
    problem = Problem(workload)
    schedules = {"tuned": tuned, "untuned": tenfold.auto_schedule(tensors[-1], target)}
    sides = [
        problem.compiled_side(name, tenfold.build(schedule, tensors, target))
        for name, schedule in schedules.items()
    ]
    for side in sides:
        side.run()
        side.check()
    after, before = race(sides, _ROUNDS)
    *earlier, winner = read_log(log)
    trials = [r.status for r in earlier if r.key == winner.key and r.status is not Status.WINNER]
    return [
        len(trials),
        len(trials) - trials.count(Status.OK),
        f"{before.best * 1e6:.1f} us",
        f"{after.best * 1e6:.1f} us",
        f"{before.best / after.best:.2f}x",
        " ".join(f"{key}={value}" for key, value in winner.choices.items()) or "none",
    ]


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
