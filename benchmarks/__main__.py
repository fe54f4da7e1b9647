"""Checks each benchmark's results, times it in turns with its peer, and prints one table.

Times are the best and the median for one call. The ratio is of the bests. The exit status is 1
if a result is wrong; a missed goal only shows in the table.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import sys
from collections.abc import Iterator, Sequence
from unittest import mock

from benchmarks import worker
from benchmarks.harness import Benchmark, Goal, Mean, Setting, Timing
from benchmarks.suites import select
from tenfold.errors import TenfoldError
from tenfold.target.cpu import parse_target

_ROW = "{:<28} {:>7}  {:>21}  {:<24} {:>21}  {:>13}  {:<7}  {}"


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    try:
        benchmarks = select(args.names)
        if not parse_target(args.target).runs_on_host:
            parser.error(f"this machine cannot run code for '{args.target}'")
    except TenfoldError as error:
        parser.error(str(error))
    if args.list:
        print("\n".join(benchmark.name for benchmark in benchmarks))
        return 0

    rounds = 0 if args.check else 3 if args.quick else 12
    header = ("benchmark", "threads", "tenfold (median)", "peer", "(median)", "ratio", "goal", "")
    print(_ROW.format(*header).rstrip())
    notes: set[str] = set()
    failed = False
    for threads in args.threads:
        chosen = [b for b in benchmarks if b.threaded or threads == args.threads[0]]
        ratios: dict[Mean, list[float]] = {}
        for benchmark, outcome in _run(chosen, Setting(args.target, threads), rounds, notes):
            print(table_row(benchmark, threads, outcome), flush=True)
            failed |= bool(outcome.failure)
            if (mean := benchmark.mean) and outcome.timings:
                ratio = mean.goal.ratio(*(timing.best for timing in outcome.timings))
                ratios.setdefault(mean, []).append(ratio)
        for mean, each in ratios.items():
            print(mean_row(mean.name, mean.goal, threads, each), flush=True)
    print(f"\nTarget: {args.target}. {'; '.join(sorted(notes))}.")
    return int(failed)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of names, such as gemm or auto/")
    parser.add_argument("--threads", type=_counts, default=[1, 2], help="default: 1,2")
    parser.add_argument("--target", default="llvm", help="x86-64-v3 holds the peers to AVX2 too")
    parser.add_argument("--quick", action="store_true", help="3 rounds instead of 12")
    parser.add_argument("--check", action="store_true", help="check the results, time nothing")
    parser.add_argument("--list", action="store_true", help="print the names")
    return parser


def _counts(text: str) -> list[int]:
    if not all(word.strip().isdecimal() and int(word) > 0 for word in text.split(",")):
        raise argparse.ArgumentTypeError(f"expected positive numbers such as 1,2, not '{text}'")
    return [int(word) for word in text.split(",")]


def _run(
    benchmarks: Sequence[Benchmark], setting: Setting, rounds: int, notes: set[str]
) -> Iterator[tuple[Benchmark, worker.Outcome]]:
    """Runs each suite in a new process, and goes on in another after a benchmark that crashes.

    A peer asks the CPU for its features once in a process, and suites hold it to different ones.
    """
    context = multiprocessing.get_context("spawn")
    pending = list(benchmarks)
    while pending:
        results, sender = context.Pipe(duplex=False)
        suite = pending[0].name.partition("/")[0]
        names = [each.name for each in pending if each.name.startswith(f"{suite}/")]
        process = context.Process(target=worker.serve, args=(sender, names, setting, rounds))
        with mock.patch.dict(os.environ, worker.environment(setting, rounds > 0), clear=True):
            process.start()
        sender.close()
        try:
            notes.add(results.recv())
            for _ in names:
                outcome = results.recv()
                yield pending.pop(0), outcome
        except EOFError:
            process.join()
            yield pending.pop(0), worker.Outcome(failure=f"exit status {process.exitcode}")
        finally:
            process.kill()
            process.join()


def table_row(benchmark: Benchmark, threads: int, outcome: worker.Outcome) -> str:
    shown = threads if benchmark.threaded else "-"
    if outcome.timings is None:
        status = f"FAILED: {outcome.failure}" if outcome.failure else "results are right"
        return f"{benchmark.name:<28} {shown:>7}  {status}"
    (ours, peer), goal = outcome.timings, benchmark.goal
    ratio = goal.ratio(ours.best, peer.best)
    cells = (_times(ours), peer.side, _times(peer), f"{ratio:.2f}x {goal.quantity:<5}", str(goal))
    return _ROW.format(benchmark.name, shown, *cells, goal.verdict(ratio)).rstrip()


def mean_row(name: str, goal: Goal, threads: int, ratios: Sequence[float]) -> str:
    mean = statistics.geometric_mean(ratios)
    cells = ("", "", "", f"{mean:.2f}x {goal.quantity:<5}", str(goal), goal.verdict(mean))
    return _ROW.format(f"mean of {len(ratios)} {name}", threads, *cells).rstrip()


def _times(timing: Timing) -> str:
    units = ((1e-6, "ns", 1e9), (1e-3, "us", 1e6), (float("inf"), "ms", 1e3))
    unit, scale = next((unit, scale) for below, unit, scale in units if timing.best < below)
    digits = 2 if timing.best * scale < 10 else 1 if timing.best * scale < 100 else 0
    return f"{timing.best * scale:.{digits}f} {unit} ({timing.median * scale:.{digits}f})"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
