"""`tenfold run`: compiles a program and runs it on files."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tenfold.cli.options import apply_options
from tenfold.cli.outputs import check_outputs, save_arrays, trace_file
from tenfold.errors import TenfoldValueError
from tenfold.frontend.input_files import by_number
from tenfold.frontend.labels import read_labels
from tenfold.programs.cache import ModelEntry
from tenfold.programs.classes import Classes
from tenfold.programs.protocol import Options, Runnable
from tenfold.programs.reports import Report, printable
from tenfold.programs.runnable_model import CachedModel
from tenfold.programs.samples import Array

_SHOWN_VALUES = 12


def run(args: argparse.Namespace) -> Report:
    check_outputs(args)  # And again below, once it is known which files are inputs.
    for column, file in (("label", args.labels), ("class", args.classes)):
        if getattr(args, f"{column}_column") is not None and file is None:
            raise TenfoldValueError(f"--{column}-column needs the file that has the column")
    program = _open(apply_options(args))
    samples, classes = program.read_samples(args.inputs), program.classes()
    count = len(samples.sources)
    labels = None if args.labels is None else _read_labels(args, classes, samples.sources)
    check_outputs(args, program.output_count)

    with trace_file(args.trace) as trace, program.compile(trace) as compiled:
        stacks, seconds, shown, summary = program.run(compiled, samples)
    outputs = {name: stack if samples.stacked else stack[0] for name, stack in stacks.items()}
    if args.output is not None:
        save_arrays(args.output, outputs, count)

    facts: dict[str, Any] = {
        "target": program.target,
        "samples": count,
        "inputs": samples.sources,
        "pixel_scaling": list(map(asdict, samples.scalings)),
        "seconds": seconds,
    }
    lines: list[str] = []
    if classes.names:
        chosen = classes.choose(next(iter(stacks.values())))
        facts |= {"classes": chosen.tolist(), "names": [classes.names[index] for index in chosen]}
        if not classes.is_index:
            top = classes.top(next(iter(stacks.values())), args.top)
            facts["top"] = [
                [{"class": n, "name": classes.names[n], "score": score} for n, score in each]
                for each in top
            ]
        if labels is not None:
            correct = int((chosen == labels).sum())
            facts |= {"correct": correct, "accuracy": correct / len(labels)}
            lines.append(f"accuracy: {correct / len(labels):.2%} ({correct} of {len(labels)})")
    if summary is not None:
        facts, lines = facts | summary.facts, [*lines, *summary.lines]
    if args.json:
        facts["outputs"] = {name: array.tolist() for name, array in outputs.items()}
    else:
        lines[:0] = _sample_lines(samples.sources, facts, shown)
        for scaling in samples.scalings:
            print(f"tenfold: {scaling}", file=sys.stderr)
    return Report(facts, lines)


def _open(options: Options) -> Runnable:
    entry = ModelEntry(options)
    if (compiled := entry.load()) is not None:
        return CachedModel(compiled, options)
    from tenfold.programs.loading import load_program  # Only now is the compiler imported.

    return load_program(options, entry)


def _read_labels(args: argparse.Namespace, classes: Classes, sources: list[str]) -> Array:
    if args.inputs == sorted(args.inputs) != sorted(args.inputs, key=by_number):
        warnings.warn(
            "the inputs meet the labels in the order given, which has 10 before 2, as a shell's * "
            "has; give their folder to run them in order of number",
            stacklevel=2,
        )
    labels = read_labels(Path(args.labels), classes.names, args.label_column, sources)
    if len(labels) != (answers := len(sources) * classes.per_sample):
        raise TenfoldValueError(
            f"'{args.labels}' has {len(labels)} labels, but there are {answers} samples; "
            "--labels takes the true classes, and --classes their names"
        )
    return labels


def _sample_lines(
    sources: list[str], facts: dict[str, Any], stacks: Sequence[Array]
) -> Iterator[str]:
    """Yields each sample's source, class, values and top classes, with tabs between."""
    names, top = facts.get("names", []), facts.get("top", [])
    batch = len(names) // len(sources)
    for number, source in enumerate(sources):
        fields = [source, *[" ".join(names[number * batch : (number + 1) * batch])] * bool(batch)]
        for values in (stack[number].ravel() for stack in stacks):
            fields.append(
                np.array2string(values, sys.maxsize, precision=5, threshold=_SHOWN_VALUES)
            )
        for best in top[number * batch : (number + 1) * batch]:
            fields.append(", ".join(f"{each['name']}: {each['score']:.4g}" for each in best))
        yield "\t".join(map(printable, fields))
