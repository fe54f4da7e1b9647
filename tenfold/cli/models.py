"""What the commands that take a model have in common."""

from __future__ import annotations

import argparse
import sys
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenfold.driver.network import Network


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a BNN-PYNQ parameter folder, or .mlir file")
    parser.add_argument(
        "--overlay",
        help="a name such as lfcW1A1, or the path of a config.h "
        "(default: from the folder's config.h, then its name, then its files' sizes)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def load_model(args: argparse.Namespace) -> Network:
    from tenfold.driver.load import load

    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", UserWarning)
        model = load(args.model, overlay=args.overlay)
    for doubt in doubts:
        print(f"tenfold: warning: {doubt.message}", file=sys.stderr)
    return model


def printable(text: str) -> str:
    """A name from a file, as one line that standard output can encode and a terminal only shows."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
