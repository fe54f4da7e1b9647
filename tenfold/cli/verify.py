"""`tenfold verify`: compares a compiled program with the runtime that defines its results."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from tenfold.cli.options import apply_options
from tenfold.programs.loading import load_program
from tenfold.programs.reports import Report, counted, printable, short_names
from tenfold.programs.verdict import Verdict

_LISTED_LAYERS = 5


def run(args: argparse.Namespace) -> Report:
    program = load_program(apply_options(args))
    if args.inputs:
        samples = program.read_samples(args.inputs)
    else:
        samples = program.random_samples(args.samples, args.seed % 2**64)
    verdict = program.verify(samples)
    facts = {"equal": verdict.first is None, **asdict(verdict)}
    return Report(facts, list(map(printable, _lines(verdict))), failed=verdict.first is not None)


def _lines(verdict: Verdict) -> list[str]:
    reference, count = verdict.reference, counted(verdict.samples, "sample")
    if first := verdict.first:
        return [
            f"differs from {reference} on {verdict.differing_samples} of {count}",
            f"first in layer {first.layer!r} ({first.operator}), on {first.sample}: "
            f"{first.elements:,} elements differ, and {first.index} is {first.ours} here but "
            f"{first.theirs} there",
        ]
    layers = f" and {counted(verdict.layers, 'layer')}" if verdict.layers else ""
    compared = f"the outputs{layers}, on {count}"
    if not verdict.inexact:
        return [f"equal to {reference}, bit for bit: {compared}"]
    names = ", ".join(f"'{name}'" for name in short_names(verdict.inexact)[:_LISTED_LAYERS])
    rest = f" and {more} more" if (more := len(verdict.inexact[_LISTED_LAYERS:])) else ""
    return [
        f"equal to {reference}, floats within {verdict.tolerance:g}: {compared}",
        f"as the file defines them, but not bit for bit: {names}{rest}",
    ]
