"""`tenfold tune`: searches for faster schedules for a model's layers, and keeps them in a log."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import Any

from tenfold.cli import DONE
from tenfold.cli.models import (
    add_model_arguments,
    load_model,
    positive,
    print_report,
    printable,
    short_name,
    table,
)
from tenfold.errors import TenfoldValueError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "-o",
        "--log",
        metavar="LOG",
        help="the log to add to (default: NAME.tuning.jsonl in the current folder)",
    )
    parser.add_argument("--seconds", type=positive(float), help="how long to search (default: 60)")
    parser.add_argument("--trials", type=positive(int), help="how many schedules to try")


def run(args: argparse.Namespace) -> int:
    from tenfold.driver.model.lowering import Request
    from tenfold.driver.model.model import Model, pieces_of
    from tenfold.driver.model.tuning import by_measuring
    from tenfold.target.cpu import parse_target
    from tenfold.tuning.log import best_record, open_log
    from tenfold.tuning.session import Options

    model, target = load_model(args), "llvm" if args.target is None else args.target
    if not isinstance(model, Model):
        raise TenfoldValueError(
            f"'{args.model}' is a binarised network, whose kernels have nothing to tune"
        )
    log = f"{Path(args.model).stem}.tuning.jsonl" if args.log is None else args.log
    pieces = pieces_of(model, Request(target))
    by_measuring(Options(log, args.seconds, args.trials))(pieces, parse_target(target))
    records, layers = open_log(log), list[dict[str, Any]]()
    for piece in pieces:
        own = piece.own(records)
        best = best_record(own)
        speedup = (best.speedup or 1.0) if best and best.choices else 1.0
        layers.append({"name": piece.name, "trials": len(own), "speedup": speedup})
    print_report(args, {"log": log, "target": target, "layers": layers}, _as_text)
    return DONE


def _as_text(report: dict[str, Any]) -> str:
    if not report["layers"]:
        return "the model has no layer with a sum of products, so there is nothing to tune"
    rows = [["layer", "trials in the log", "speed-up"]]
    rows += [
        [short_name(layer["name"]), str(layer["trials"]), f"{layer['speedup']:.2f}x"]
        for layer in report["layers"]
    ]
    use = f"use the result with --tuning {printable(shlex.quote(report['log']))}"
    return "\n".join([*table(rows, left=1), "", use])
