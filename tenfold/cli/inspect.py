"""`tenfold inspect`: a program's layers, and the memory or hardware that it needs."""

from __future__ import annotations

import argparse

from tenfold.cli.options import apply_options
from tenfold.programs.loading import load_program
from tenfold.programs.reports import Report


def run(args: argparse.Namespace) -> Report:
    return load_program(apply_options(args)).inspect()
