"""`tenfold inspect`: a program's layers, and the memory or hardware that it needs."""

from __future__ import annotations

import argparse

from tenfold.cli import DONE
from tenfold.cli.options import apply_options
from tenfold.programs.loading import load_program


def run(args: argparse.Namespace) -> int:
    load_program(apply_options(args)).inspect().print(args.json)
    return DONE
