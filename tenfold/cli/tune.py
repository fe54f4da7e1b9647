"""`tenfold tune`: searches for faster schedules for a model's layers, and keeps them in a log."""

from __future__ import annotations

import argparse
from pathlib import Path

from tenfold.cli.options import apply_options
from tenfold.errors import flag
from tenfold.programs.loading import load_program
from tenfold.programs.reports import Report, printable, short_names, table


def run(args: argparse.Namespace) -> Report:
    program = load_program(apply_options(args))
    log = f"{Path(args.model).stem}.tuning.jsonl" if args.log is None else args.log
    found = program.tune(log, args.seconds, args.trials)
    layers, rows = found["layers"], [["layer", "trials in the log", "speed-up", "used"]]
    for name, layer in zip(short_names(each["name"] for each in layers), layers, strict=True):
        used = "yes" if layer["used"] else "no"
        rows.append([name, str(layer["trials"]), f"{layer['speedup']:.2f}x", used])
    whole = [f"the whole model: {found['speedup']:.2f}x"] if found["speedup"] else []
    use = f"use the result with {printable(flag('--tuning', log))}"
    if not any(layer["used"] for layer in layers):
        use = "the untuned model is the fastest so far; run this again to search further"
    nothing = "the model has no layer with a sum of products, so there is nothing to tune"
    lines = [*table(rows, left=1), "", *whole, use] if layers else [nothing]
    return Report({"log": log, "target": program.target, **found}, lines)
