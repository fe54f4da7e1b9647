"""From a parsed command line to what a program is asked for."""

from __future__ import annotations

import argparse
from dataclasses import fields

from tenfold.backend.threads import set_num_threads
from tenfold.programs.protocol import Options


def apply_options(args: argparse.Namespace) -> Options:
    """Sets the number of threads, and returns the options that concern the program."""
    if args.threads is not None:
        set_num_threads(args.threads)
    return options_of(args)


def options_of(args: argparse.Namespace) -> Options:
    return Options(**{f.name: getattr(args, f.name) for f in fields(Options) if f.name in args})
