"""The `tenfold` command.

`parser.py` has the options. Each command is a module with `run(args) -> Report`, imported only when
it is chosen. Results go to standard output, progress and errors to standard error.
"""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from tenfold.cli.parser import command_parser
from tenfold.errors import TenfoldError
from tenfold.files import guarding_inputs
from tenfold.programs.reports import printable

_DONE = 0
_REFUSED = 1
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
        args = command_parser().parse_args(argv)
    except SystemExit as stop:  # argparse has printed the help, or what is wrong.
        return stop.code if isinstance(stop.code, int) else _DONE
    with warnings.catch_warnings(), guarding_inputs():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = _show_warning
        report = import_module(f"{__name__}.{args.command}").run(args)
    report.print(as_json=getattr(args, "json", False))
    return _REFUSED if report.failed else _DONE


def _show_warning(message: object, *_: object, **__: object) -> None:
    shown = "\n".join(map(printable, str(message).split("\n")))
    print(f"tenfold: warning: {shown}", file=sys.stderr)


def _refuse(reason: object) -> int:
    print(f"tenfold: error: {reason}", file=sys.stderr)
    return _REFUSED


def _discard_pending_output() -> None:
    """Keeps Python from complaining, as it exits, about output that can no longer be written."""
    try:
        sys.stdout.flush()
    except OSError:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), sys.stdout.fileno())
