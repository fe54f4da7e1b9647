"""`export`: checks what is asked for, and writes the files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tenfold.backend import code_kinds
from tenfold.backend.export.code import Code, standalone
from tenfold.backend.export.header import header
from tenfold.backend.export.interface import check_name
from tenfold.backend.export.self_test import self_test as self_test_program
from tenfold.backend.library.linker import choose_linker, link_objects
from tenfold.backend.llvm import machine
from tenfold.backend.threads import MAX_THREADS
from tenfold.dialects.conventions import target_string
from tenfold.driver.export.board import PROCESSORS, driver_subject, python_driver
from tenfold.driver.export.subjects import Subject, kernel_subject, model_subject, network_subject
from tenfold.driver.lowered import LoweredModule
from tenfold.driver.model.lowering import Request
from tenfold.driver.model.model import Model
from tenfold.driver.model.tuning import from_log
from tenfold.driver.nesting import room_to_nest
from tenfold.driver.network import DEFAULT_DRIVERS, Network
from tenfold.driver.passes import few_collections
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.files import Kind, Output, StrPath, check_folder, checked_path, matching, write_folder
from tenfold.frontend.mlir import LOWERED_IR, module_text
from tenfold.target.boards import board_named
from tenfold.target.cpu import Target, parse_target

_EMITTED = {
    "object": code_kinds.OBJECT,
    "shared": code_kinds.SHARED_OBJECT,
    "mlir": LOWERED_IR,
    "llvm": code_kinds.LLVM_IR,
    "asm": code_kinds.ASSEMBLY,
}
# The remark is in the first comment, whose lines may break anywhere.
_is_generated = matching(
    rb'(/\*|""")((?!\*/|""").)*?Generated[\s*]+by[\s*]+tenfold;[\s*]+do[\s*]+not[\s*]+edit'
)
_HEADER = Kind("a header from tenfold", (".h",), _is_generated)
_SELF_TEST = Kind("a self-test from tenfold", (".c",), _is_generated)
_BOARD_FILE = Kind("a board's driver from tenfold", (".py",), _is_generated)


@dataclass(frozen=True)
class Exported:
    """What `export` wrote, and the memory that it needs on the device."""

    files: tuple[Path, ...]
    flash_bytes: int
    """The object's code and constants."""
    arena_bytes: int
    stack_bytes: int
    """A bound for one thread, without the frames of the C library."""


def export(
    program: Model | Network | LoweredModule,
    folder: StrPath,
    name: str,
    *,
    target: str | Target | None = None,
    emit: str = "object",
    self_test: bool | Sequence[Any] = False,
    threads: int = 1,
    tuning: StrPath | None = None,
    board: str | None = None,
    driver: str | None = None,
) -> Exported:
    """Writes `name`.o and `name`.h in `folder`. See docs/deployment.md.

    `program` is a result of `load`, or for a kernel of `lower`. `self_test` adds a C program that
    checks the object, on random inputs or on a list of arguments. With `board`, the object is the
    driver of that board's FPGA for a binarised network, and a Python driver comes with it.
    """
    check_name(name)
    if not isinstance(program, Model | Network | LoweredModule):
        raise TenfoldTypeError(
            "export takes a result of tenfold.load, or of tenfold.lower(schedule, args) for a "
            f"kernel, not a {type(program).__name__}"
        )
    checked_path(folder)
    if not isinstance(emit, str) or emit not in _EMITTED:
        raise TenfoldValueError(f"cannot emit {emit!r}; use one of {', '.join(_EMITTED)}")
    if not isinstance(self_test, bool | list | tuple):
        raise TenfoldTypeError("self_test must be True, or a list of the arguments of a call")
    if tuning is not None and not isinstance(program, Model):
        raise TenfoldValueError("only a model is exported with a tuning log; leave that out")

    names = {_EMITTED[emit]: name + _EMITTED[emit].suffixes[0], _HEADER: f"{name}.h"}
    if board is not None:
        names[_BOARD_FILE] = f"{name}.py"
    elif self_test is not False:
        names[_SELF_TEST] = f"{name}_self_test.c"
    check_folder(folder, {file: kind for kind, file in names.items()})

    contents: dict[Kind, bytes | str] = {}
    with few_collections(), room_to_nest():
        if board is not None:
            if not isinstance(program, Network):
                raise TenfoldValueError(
                    "a board's FPGA runs only BNN-PYNQ networks; for its processor, give the "
                    "target cortex-a9 (PYNQ-Z1 and Z2) or cortex-a53 (Ultra96) and no board"
                )
            if self_test is not False or threads != 1:
                raise TenfoldValueError("a board's driver has no self-test and no threads")
            found = board_named(board)
            cpu = _target(PROCESSORS[found.platform] if target is None else target, 1, emit)
            driver = DEFAULT_DRIVERS["pynq"] if driver is None else driver
            subject = driver_subject(program, name, found, driver, cpu)
            contents[_BOARD_FILE] = python_driver(program, found, subject.module)
        elif driver is not None:
            raise TenfoldValueError("a driver is for an FPGA; name the board too")
        else:
            own = target_string(program.module) if isinstance(program, LoweredModule) else "llvm"
            cpu = _target(own if target is None else target, threads, emit)
            subject = _subject(program, name, cpu, tuning)
        code = standalone(subject.module, subject.interface, threads)
        if self_test is not False and subject.trial is not None:
            trial = subject.trial(None if self_test is True else self_test)
            contents[_SELF_TEST] = self_test_program(code, trial)
        contents |= {_EMITTED[emit]: _emitted(subject, code, emit), _HEADER: header(code)}
    files = {file: Output(kind, contents[kind]) for kind, file in names.items() if kind in contents}
    write_folder(folder, files)
    paths = tuple(Path(folder, file) for file in files)
    return Exported(paths, code.flash_bytes, subject.arena_bytes, code.stack_bytes)


def _target(name: str | Target, threads: int, emit: str) -> Target:
    """Schedules plan for the object's threads, whatever the machine that compiles has."""
    if isinstance(name, str) and name in DEFAULT_DRIVERS:
        raise TenfoldValueError(
            f"an object is for a CPU, not for {name!r}; for the driver of an FPGA, name the board "
            "in place of the target"
        )
    target = parse_target(name)
    if type(threads) is not int or not 1 <= threads <= MAX_THREADS:
        raise TenfoldValueError(f"threads must be from 1 to {MAX_THREADS}, not {threads!r}")
    if not target.has_os and (threads > 1 or emit == "shared"):
        lacking = "threads" if threads > 1 else "shared libraries"
        raise TenfoldValueError(f"'{name}' is bare metal, which has no {lacking}; leave that out")
    return replace(target, num_cores=threads)


def _subject(
    program: Model | Network | LoweredModule, name: str, target: Target, tuning: StrPath | None
) -> Subject:
    if isinstance(program, Model):
        log = None if tuning is None else from_log(tuning)
        return model_subject(program, name, Request(target, tuning=log))
    if isinstance(program, Network):
        return network_subject(program, name, target)
    return kernel_subject(program, name, target)


def _emitted(subject: Subject, code: Code, emit: str) -> bytes | str:
    target = code.target
    match emit:
        case "shared":
            linker = choose_linker(target, None, None, ["-pthread"])
            return link_objects({"code.o": code.object_code}, linker)
        case "mlir":
            return module_text(subject.module)
        case "llvm":
            return machine.optimized_ir(*code.emitted.source)
        case "asm":
            return code.assembly
        case _:
            return code.object_code
