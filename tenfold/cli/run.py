"""`tenfold run`: compiles a model and runs it on files."""

from __future__ import annotations

import argparse

from tenfold.cli.models import add_model_arguments, load_model
from tenfold.cli.run_network import run_network


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="an idx file, CIFAR-10 records (.bin), a .npy array, a picture, or a folder of these",
    )
    parser.add_argument("--target", help="sim (the default) or pynq")
    parser.add_argument(
        "--labels",
        metavar="FILE",
        help="the true classes, for the accuracy: an idx, .npy, CIFAR-10 or text file",
    )
    parser.add_argument("-o", "--output", metavar="OUT.npy", help="save the class indices")
    parser.add_argument("--trace", metavar="FILE", help="record every register access")
    parser.add_argument(
        "--driver",
        choices=("minimal", "upstream"),
        help="which register writes to make (default: minimal on sim, upstream on pynq)",
    )
    parser.add_argument("--bitstream", metavar="FILE", help="for pynq: the overlay's .bit file")
    parser.add_argument("--board", help="for pynq: pynq-z1, pynq-z2 or ultra96 (default: $BOARD)")


def run(args: argparse.Namespace) -> int:
    return run_network(load_model(args), args)
