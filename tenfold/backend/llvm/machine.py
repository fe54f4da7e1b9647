"""Everything that asks LLVM for work: optimising, generating code, and loading it."""

from __future__ import annotations

import atexit
import itertools
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, Literal, TypeVar

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from tenfold.backend.forking import fork_safe_lock
from tenfold.backend.interrupts import uninterrupted
from tenfold.errors import TenfoldError
from tenfold.target.cpu import Target

Level = Literal["none", "tidy", "full"]
"""How much LLVM optimises. "tidy" only drops dead code, which is far quicker on adder trees."""

_Result = TypeVar("_Result")

_lock = fork_safe_lock()
atexit.register(_lock.acquire)  # No daemon thread may be in LLVM while its statics are destroyed.
_library_numbers = itertools.count()
_dropped: list[Any] = []
"""Code that nothing calls any more, and that is yet to be unloaded."""


@contextmanager
def exclusively() -> Generator[None]:
    """Surrounds all use of LLVM, which llvmlite runs one call at a time anyway.

    An interrupt between two of its calls could leave its own lock taken, or a module to be freed
    after its context.
    """
    with _lock, uninterrupted():
        try:
            yield
        finally:
            _unload_dropped()


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@lru_cache(maxsize=16)
def _machine(target: Target) -> Any:
    _initialize()
    return llvm.Target.from_triple(target.llvm_triple).create_target_machine(
        cpu=target.cpu,
        features=target.llvm_features,
        opt=2,
        reloc="pic" if target.has_os else "static",
        codemodel="small",
    )


def _compile(
    text: str, target: Target, level: Level, emit: Callable[[Any, Any], _Result]
) -> _Result:
    """What `emit` makes of the target machine and the module."""
    machine = _machine(target)
    with llvm.create_context() as context:
        try:
            module = llvm.parse_assembly(text, context)
        except RuntimeError as error:
            raise _rejection(error) from None
        with module:
            module.triple = target.llvm_triple
            module.data_layout = str(machine.target_data)
            try:
                module.verify()
            except RuntimeError as error:
                raise _rejection(error) from None
            if level != "none":
                _optimize(module, machine, tidy_only=level == "tidy")
            return emit(machine, module)


def _rejection(error: RuntimeError) -> TenfoldError:
    return TenfoldError(
        "LLVM rejects the generated code; check that the module verifies, and the types of any "
        f"native.call:\n{str(error)[:1000]}"
    )


def _tidying_passes() -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    return passes


def _optimize(module: Any, machine: Any, tidy_only: bool) -> None:
    # The schedule decides what is vectorised and unrolled, and these passes are slow.
    with llvm.create_pipeline_tuning_options(2) as options:
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_unrolling = options.loop_interleaving = False
        with llvm.create_pass_builder(machine, options) as builder:
            passes = _tidying_passes() if tidy_only else builder.getModulePassManager()
            passes.run(module, builder)
            # llvmlite's own `close` finds an empty `_dispose` first, and leaks the pipeline.
            NewPassManager._dispose(passes)
            passes.detach()


@exclusively()
def optimized_ir(text: str, target: Target, level: Level = "full") -> str:
    return _compile(text, target, level, lambda _, module: str(module))


@exclusively()
def assembly(text: str, target: Target, level: Level = "full") -> str:
    return _compile(text, target, level, llvm.TargetMachine.emit_assembly)


@exclusively()
def object_code(text: str, target: Target, level: Level = "full") -> bytes:
    return _compile(text, target, level, llvm.TargetMachine.emit_object)


@cache
def _jit() -> Any:
    """Code reaches its constants by 32-bit offsets. JITLink keeps an object in one mapping, where
    LLVM's older linker maps each section apart and aborts if they land 2 GiB from each other."""
    _initialize()
    return llvm.create_lljit_compiler(use_jit_link=True)


class LoadedObject:
    """Host code, linked into this process. It maps each export to its address, and the code is
    unloaded once it is dropped."""

    def __init__(
        self, objects: Iterable[bytes], exports: Iterable[str], imports: Mapping[str, int]
    ) -> None:
        builder = llvm.JITLibraryBuilder().add_current_process()
        for code in objects:
            builder.add_object_img(code)
        for name in exports:
            builder.export_symbol(name)
        for name, address in imports.items():
            builder.import_symbol(name, address)
        with exclusively():
            try:
                self._tracker = builder.link(_jit(), f"tenfold{next(_library_numbers)}")
            except RuntimeError as error:
                raise TenfoldError(f"cannot load the compiled code: {error}") from None
            # At exit a daemon thread may still be running the code.
            weakref.finalize(self, _drop, self._tracker).atexit = False

    def __getitem__(self, name: str) -> int:
        return self._tracker[name]


def _drop(tracker: Any) -> None:
    """The collector calls this at any point, with any lock held, so it must never wait."""
    _dropped.append(tracker)
    with uninterrupted():
        if _lock.acquire(blocking=False):
            try:
                _unload_dropped()
            finally:
                _lock.release()


def _unload_dropped() -> None:
    while _dropped:
        _dropped.pop().close()
