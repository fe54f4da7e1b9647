"""`tenfold inspect`: describes a model's layers."""

from __future__ import annotations

import argparse

from tenfold.cli.inspect_network import inspect_network
from tenfold.cli.models import add_model_arguments, load_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--cycles",
        type=int,
        metavar="N",
        help="show the folding with the fewest lanes that takes at most N cycles an image",
    )


def run(args: argparse.Namespace) -> int:
    return inspect_network(load_model(args), args)
