"""Checks the zoo's models against their runtimes, on several calls in a row.

    python -m tests.zoo [NAME...] [--jobs N] [--layers] [--speed]

An integer .tflite model must have every bit of LiteRT's reference kernels, and of TensorFlow Lite
Micro where that runs it. Floats must be within a share of their output's largest value.
"""

import argparse
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tenfold
from benchmarks.harness import Setting
from benchmarks.suites.zoo import sides
from benchmarks.zoo_files import zoo_models
from tenfold.driver.model.lowering import Request
from tenfold.programs.protocol import Options
from tenfold.programs.references.runtimes import reference
from tenfold.programs.samples import Samples, random_sources
from tenfold.programs.verification import verify_model

CALLS = 4
FLOATS = 1e-4
LOOSER = {"basic_pitch": 2e-4}
"""Two paths of its own runtime differ by that much."""
STEPS = 0.06
"""Where a float's rounding can move a step of a quantiser. Each layer is then checked alone too."""
MOST_MEGABYTES = 1024
"""For loading and compiling any one model."""
SECONDS = 1200


def answers(file, model, match, samples):
    with reference(match, file.path(), file.cut(model)) as theirs:
        return [[each[0] for each in theirs(inputs, {})[0]] for inputs in samples]


def worst_error(run, samples, expected):
    """As a share of the largest value. Integers must be equal."""
    worst = 0
    for inputs, wanted in zip(samples, expected, strict=True):
        results = run(*inputs)
        for ours, theirs in zip(
            results if isinstance(results, tuple) else [results], wanted, strict=True
        ):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), (
                ours.shape,
                theirs.shape,
            )
            if ours.dtype.kind != "f":
                np.testing.assert_array_equal(ours, theirs)
            elif not np.array_equal(ours, theirs, equal_nan=True):
                error = np.abs(ours - theirs).max() / np.abs(theirs).max()
                worst = max(worst, np.nan_to_num(error, nan=np.inf))
    return worst


def agreement(error, bound):
    assert error <= bound, f"it is off by {error:.2g} of the largest value, and may be by {bound:g}"
    return f"within {error:.1g}" if error else "every bit"


def check(file, args):
    began = time.process_time()
    model = file.load()
    run = model.compile()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    notes = [f"compiled in {time.process_time() - began:.1f} s and {megabytes} MB"]
    samples = file.samples(model.inputs, CALLS)
    expected = answers(file, model, model.match, samples)
    steps = file.precision in ("dynamic-range", "qonnx")
    bound = STEPS if steps else 0 if file.is_integer else LOOSER.get(file.name, FLOATS)
    notes.insert(0, agreement(worst_error(run, samples, expected), bound))
    if model.state:
        run.reset()
        agreement(worst_error(run, samples, expected), bound)
    if steps or args.layers:
        options = Options(str(file.path()), **file.options())
        verdict = verify_model(model, options, Request(), Samples(random_sources(CALLS), samples))
        assert verdict.first is None, verdict.first
        notes.append(f"{verdict.layers} layers agree")
    if file.is_integer and not args.speed:
        notes.append(check_in_tflm(file, model, samples))
    if args.speed:
        notes.append(rough_speed(file, model, run))
    assert megabytes <= MOST_MEGABYTES, "; ".join(notes)
    return "; ".join(notes)


def check_in_tflm(file, model, samples):
    try:
        expected = answers(file, model, "tflm", samples)
    except tenfold.TenfoldError:
        return "TFLM cannot run it"
    return (
        f"TFLM: {agreement(worst_error(file.load(match='tflm').compile(), samples, expected), 0)}"
    )


def rough_speed(file, model, run):
    """In CPU time on one thread, which a busy machine disturbs less. `make bench` is exact."""
    tenfold.set_num_threads(1)
    both = sides(file, model, run, Setting("llvm", 1))
    best, count = [np.inf, np.inf], 1
    for _ in range(12):
        for number, side in enumerate(both):
            began = time.thread_time()
            for _ in range(count):
                side.run()
            best[number] = min(best[number], (time.thread_time() - began) / count)
        count = max(1, int(0.003 / max(best)))
    return f"{best[0] * 1e6:,.1f} us, {best[1] / best[0]:.2f}x {both[1].name}"


def main():
    parser = argparse.ArgumentParser("python -m tests.zoo", description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the models' names (default: all)")
    parser.add_argument("--jobs", type=int, default=1, help="how many to check at a time")
    parser.add_argument("--layers", action="store_true", help="also check each layer alone")
    parser.add_argument("--speed", action="store_true", help="time it roughly, and skip TFLM")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    args, files = parser.parse_args(), zoo_models()
    if args.only:
        print(check(files[args.only], args))
        return 0
    names = [name for name in files if any(part in name for part in args.names or [""])]
    if not names:
        parser.error("no model has such a name" if files else "set TENFOLD_REFERENCE_DATA")

    def in_own_process(name):
        command = [sys.executable, "-m", "tests.zoo", *sys.argv[1:], "--only", name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
        failure = f"FAILED ({done.returncode})\n{done.stderr[-1500:]}"
        print(f"{name:<44}{failure if done.returncode else done.stdout.strip()}", flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(args.jobs) as pool:
        passed = sum(pool.map(in_own_process, names))
    print(f"{passed} of {len(names)} models agree with their references")
    return int(passed < len(names))


if __name__ == "__main__":
    sys.exit(main())
