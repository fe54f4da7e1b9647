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
from tenfold.files import suffix_of, unwritable
from tenfold.frontend.input_files import by_number
from tenfold.frontend.labels import read_labels
from tenfold.frontend.tables import TABLE_SUFFIXES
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
    if program.uneven and args.output is not None:
        raise unwritable(
            args.output,
            f"the samples give output {program.uneven[0]!r} different shapes, so they make no "
            "stack; run those of one size at a time, or use --json",
        )

    with trace_file(args.trace) as trace, program.compile(trace) as compiled:
        stacks, seconds, shown, summary, is_stream = program.run(compiled, samples)
    if is_stream and classes.names:  # Keras also gives state to a classifier of whole sequences.
        warnings.warn(
            "the model carries state from each sample to the next; if they are not one stream, "
            "give --reset",
            stacklevel=2,
        )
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
    elif classes.is_score:
        facts["scores"] = classes.real(next(iter(stacks.values()))).ravel().tolist()
    if summary is not None:
        facts, lines = facts | summary.facts, [*lines, *summary.lines]
    if args.json:
        facts["outputs"] = {name: _listed(array) for name, array in outputs.items()}
    else:
        lines[:0] = _sample_lines(samples.sources, facts, shown)
        for scaling in samples.scalings:
            print(f"tenfold: {scaling}", file=sys.stderr)
    return Report(facts, lines)


def _listed(array: Array) -> Any:
    return list(map(_listed, array)) if array.dtype == object else array.tolist()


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
        way = "--labels takes the true classes, and --classes their names"
        if len(labels) == answers + 1 and suffix_of(args.labels) in TABLE_SUFFIXES:
            way = "if its first row is a heading, name that with --label-column"
        raise TenfoldValueError(
            f"'{args.labels}' has {len(labels)} labels, but there are {answers} samples; {way}"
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
        fields += (f"{score:.4g}" for score in facts.get("scores", [])[number : number + 1])
        yield "\t".join(map(printable, fields))
