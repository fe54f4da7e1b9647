"""Reads damaged files in a child process, so that a crash, a hang or a blow-up costs one case."""

import ast
import multiprocessing
import resource
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from random import Random

from tenfold.errors import TenfoldError

READERS = {
    "config": "networks:config",
    "folder": "networks:folder",
    "idx": "inputs:idx",
    "cifar": "inputs:cifar",
    "arrays": "inputs:arrays",
    "pictures": "inputs:pictures",
    "target": "stored:target",
    "saved": "stored:saved",
    "log": "stored:log",
    "mlir": "stored:mlir",
    "tflite": "models:tflite",
    "onnx": "onnx_models:onnx_files",
}

CPU_SECONDS = 10
MEMORY_BYTES = 2 << 30
WALL_SECONDS = 600
"""Only a case that is blocked waits this long, however busy the machine is."""


@dataclass
class Report:
    outcomes: Counter = field(default_factory=Counter)
    """How many cases were "accepted", "refused" and "failed"."""
    cpu_seconds: float = 0.0
    slowest: float = 0.0


def make_reader(name, scratch):
    return resolve_name(f"{__package__}.{READERS[name]}")(scratch)


def make_case(reader, seed, number):
    """The first cases are the samples as they are."""
    if number < len(reader.samples):
        return reader.samples[number]
    random = Random(f"{seed} {number}")
    return reader.mutate(random.choice(reader.samples), random)


def write_case(files, folder):
    """Gives the path of the first file."""
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


def _outcome(reader, path, is_damaged):
    """What became of a case and, if it failed, the cause and the traceback."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            reader.read(path)
    except Exception as error:
        root = error
        while root.__context__ is not None:
            root = root.__context__
        place = traceback.extract_tb(root.__traceback__)[-1]
        # Python's parser, which reads .npy headers, has this class for brackets nested too deeply.
        exhausted = isinstance(root, MemoryError) and place.filename != ast.__file__
        if isinstance(error, TenfoldError) and is_damaged and not exhausted:
            return "refused", None, None
        cause = f"{type(root).__name__} in {Path(place.filename).name}:{place.lineno}"
        return "failed", cause, "".join(traceback.format_exception(root, limit=-6))[-3000:]
    return "accepted", None, None


def _serve(connection, reader, seed, numbers, scratch):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for number in numbers:
        files, began = make_case(reader, seed, number), time.process_time()
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        outcome = _outcome(reader, write_case(files, folder), number >= len(reader.samples))
        connection.send((number, *outcome, time.process_time() - began))
        for name in files:
            (folder / name).unlink()


def _outcomes(reader, seed, numbers, scratch):
    """Those of one child, which end with its death if it dies."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(theirs, reader, seed, numbers, scratch))
    child.start()
    theirs.close()
    try:
        for number in numbers:
            if not ours.poll(WALL_SECONDS):
                yield number, "failed", f"blocked in case {number}", "", 0
                return
            try:
                yield ours.recv()
            except EOFError:
                child.join()
                timed_out = child.exitcode == -signal.SIGPROF
                death = "out of time" if timed_out else f"exit code {child.exitcode}"
                yield number, "failed", f"{death} in case {number}", "", CPU_SECONDS * timed_out
                return
    finally:
        child.kill()
        child.join()
        ours.close()


def fuzz(name, seed, numbers, seconds=float("inf")):
    """Runs the cases with these numbers, or as many of them as `seconds` of wall time allow.

    It prints the first case of each cause of failure. It forks, so the caller must have no threads.
    """
    report, causes = Report(), set()
    with tempfile.TemporaryDirectory() as scratch:
        reader, end = make_reader(name, Path(scratch)), time.monotonic() + seconds
        while (left := numbers[report.outcomes.total() :]) and time.monotonic() < end:
            outcomes = _outcomes(reader, seed, left, scratch)
            for number, outcome, cause, details, took in outcomes:
                report.outcomes[outcome] += 1
                report.cpu_seconds += took
                report.slowest = max(report.slowest, took)
                if cause and cause not in causes:
                    causes.add(cause)
                    case = f"{name} --seed {seed} --only {number}"
                    print(f"FAILED {case}: {cause}\n{details}", flush=True)
                if time.monotonic() >= end:
                    outcomes.close()
    return report
