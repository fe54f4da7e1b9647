"""`tenfold inspect`: a program's layers, and the memory or hardware that it needs."""

from __future__ import annotations

import argparse

from tenfold.cli.options import apply_options
from tenfold.frontend.models.refusal import UnsupportedModelError
from tenfold.programs.loading import load_program
from tenfold.programs.reports import Report
from tenfold.programs.summaries import outline_summary


def run(args: argparse.Namespace) -> Report:
    try:
        return load_program(apply_options(args)).inspect()
    except UnsupportedModelError as refusal:
        if args.plot is not None:  # It has no arena to draw.
            raise
        return outline_summary(refusal.outline)
