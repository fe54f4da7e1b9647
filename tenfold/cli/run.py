"""`tenfold run`: compiles a model and runs it on files."""

from __future__ import annotations

import argparse

from tenfold.cli.models import (
    add_input_arguments,
    add_model_arguments,
    add_tuning_argument,
    load_model,
    refuse_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, "; for a binarised network also sim or pynq")
    add_input_arguments(parser, required=True)
    add_tuning_argument(parser)
    parser.add_argument(
        "--labels",
        metavar="FILE",
        help="the true classes, for the accuracy: an idx, NumPy, CIFAR-10 or text file",
    )
    parser.add_argument("--classes", metavar="FILE", help="the names of the classes, one a line")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="save the output, or a binarised network's classes, as .npy, .npz or .csv",
    )
    parser.add_argument(
        "--no-cache", action="store_true", help="neither read nor write the compile cache"
    )
    device = parser.add_argument_group("for a binarised network on sim or pynq")
    device.add_argument("--trace", metavar="FILE", help="record every register access")
    device.add_argument(
        "--driver",
        choices=("minimal", "upstream"),
        help="which register writes to make (default: minimal on sim, upstream on pynq)",
    )
    device.add_argument("--bitstream", metavar="FILE", help="for pynq: the overlay's .bit file")
    device.add_argument("--board", help="for pynq: pynq-z1, pynq-z2 or ultra96 (default: $BOARD)")


def run(args: argparse.Namespace) -> int:
    from tenfold.backend.threads import set_num_threads
    from tenfold.cli.caching import CacheEntry
    from tenfold.cli.outputs import check_outputs
    from tenfold.cli.run_model import run_model

    check_outputs(args)  # And again, once it is known which files are inputs.
    if args.threads is not None:
        set_num_threads(args.threads)
    entry = CacheEntry(args)
    if (model := entry.load()) is None:  # Only now is the compiler imported.
        from tenfold.cli.run_network import run_network
        from tenfold.driver.network import Network

        model = load_model(args)
        if isinstance(model, Network):
            refuse_options(args, "a binarised network", "tuning", "classes", "pixel_range")
            return run_network(model, args)
    refuse_options(args, "a model for CPUs", "trace", "driver", "bitstream", "board")
    return run_model(model, args, entry)
