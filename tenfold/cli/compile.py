"""`tenfold compile`: writes a model, or the driver of an FPGA, as an object and a C header."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import Any

from tenfold.cli import DONE
from tenfold.cli.models import add_model_arguments, add_tuning_argument, print_report, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(
        parser,
        ", such as cortex-a9, cortex-a53, cortex-a76 or cortex-m4",
        "for Linux targets: the threads that the object uses (default: 1, the caller)",
    )
    add_tuning_argument(parser)
    parser.add_argument("--name", help="begins each file and C symbol (default: from MODEL)")
    parser.add_argument(
        "-o", "--output", metavar="DIR", default=".", help="the folder to write in (default: .)"
    )
    parser.add_argument(
        "--emit",
        choices=("object", "shared", "mlir", "llvm", "asm"),
        default="object",
        help="what to write beside the header (default: object)",
    )
    parser.add_argument(
        "--self-test",
        action="store_true",
        help="also write a C program with inputs and expected outputs, to run on the device",
    )
    fpga = parser.add_argument_group("for the FPGA driver of a binarised network")
    fpga.add_argument("--board", help="pynq-z1, pynq-z2 or ultra96")
    fpga.add_argument(
        "--driver",
        choices=("minimal", "upstream"),
        help="which register writes to make (default: upstream)",
    )


def run(args: argparse.Namespace) -> int:
    from tenfold.backend.export.interface import check_name
    from tenfold.driver.export.api import export
    from tenfold.driver.load import load

    check_name(name := _default_name(args.model) if args.name is None else args.name)
    exported = export(
        load(args.model, overlay=args.overlay, match=args.match, batch=args.batch),
        args.output,
        name,
        target=args.target,
        emit=args.emit,
        self_test=args.self_test,
        threads=args.threads or 1,
        tuning=args.tuning,
        board=args.board,
        driver=args.driver,
    )
    print_report(args, vars(exported) | {"files": list(map(str, exported.files))}, _as_text)
    return DONE


def _default_name(path: str) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", Path(path).absolute().stem))
    return (name if name[:1].isalpha() else f"model{name}")[:64]


def _as_text(report: dict[str, Any]) -> str:
    lines = [f"wrote {printable(path)}" for path in report["files"]]
    sizes = (f"{kind}: {report[f'{kind}_bytes']} bytes" for kind in ("flash", "arena", "stack"))
    return "\n".join([*lines, *sizes])
