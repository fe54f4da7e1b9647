"""The `tenfold` command.

A subcommand is a module of this package with `add_arguments(parser)` and `run(args) -> int`. Only
the chosen one is imported, and it imports the compiler inside `run`, so `--help` is immediate.
Results go to standard output, progress and errors to standard error.
"""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from tenfold.errors import TenfoldError
from tenfold.files import guarding_inputs

COMMANDS = {
    "demo": "compile and check a few programs, and show their speed beside NumPy's",
    "run": "compile a model and run it on an input",
    "compile": "write a model, or the driver of an FPGA, as an object and a C header",
    "inspect": "describe a model's layers and the memory that it needs",
    "verify": "compare a compiled model with the runtime that defines its results",
    "bench": "time a compiled model, as a whole or layer by layer",
    "tune": "search for faster schedules for a model's layers",
}

DONE = 0
REFUSED = 1
"""Also the status of a mismatch. Wrong usage is argparse's 2."""

# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line `argv` and returns its exit status."""
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_pending_output()
        return _BROKEN_PIPE
    except TenfoldError as error:
        return _refuse(error)
    except MemoryError:
        return _refuse("out of memory")
    except OSError as error:  # Such as standard output on a full disk.
        _discard_pending_output()
        return _refuse(error)


def _dispatch(argv: Sequence[str]) -> int:
    try:
        args = _parser(argv).parse_args(argv)
    except SystemExit as stop:  # argparse has printed the help, or what is wrong.
        return stop.code if isinstance(stop.code, int) else DONE
    with warnings.catch_warnings(), guarding_inputs():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = _show_warning
        return import_module(f"{__name__}.{args.command}").run(args)


def _show_warning(message: object, *_: object, **__: object) -> None:
    """It may name files that were only found in a folder, so a terminal must only show it."""
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(message))
    print(f"tenfold: warning: {shown}", file=sys.stderr)


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tenfold",
        description="A compiler for tensor expressions, fixed-point inference "
        "and binarised networks.",
        epilog="Exit status: 0 done, 1 refused or mismatch, 2 wrong usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    chosen = next((word for word in argv if not word.startswith("-")), None)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        if name == chosen:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser


class _PrintVersion(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        from importlib.metadata import version  # Slow to import, and only needed here.

        print(f"tenfold {version('tenfold')}")
        parser.exit()


def _refuse(reason: object) -> int:
    print(f"tenfold: error: {reason}", file=sys.stderr)
    return REFUSED


def _discard_pending_output() -> None:
    """Keeps Python from complaining, as it exits, about output that can no longer be written."""
    try:
        sys.stdout.flush()
    except OSError:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), sys.stdout.fileno())
