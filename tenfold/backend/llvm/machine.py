"""Everything that asks LLVM for work: optimising, generating code, and loading it."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from tenfold.errors import TenfoldError
from tenfold.target.cpu import Target

# llvmlite runs one call at a time anyway. Holding this across a fork keeps a child from
# inheriting LLVM in the middle of another thread's build.
LLVM_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LLVM_LOCK.acquire,
        after_in_parent=LLVM_LOCK.release,
        after_in_child=LLVM_LOCK.release,
    )

ALREADY_OPTIMIZED = "; already optimized\n"
"""A text that starts with this is only tidied, which is much quicker on large adder trees."""

_library_numbers = itertools.count()


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@lru_cache(maxsize=16)
def _machine(target: Target) -> Any:
    _initialize()
    return llvm.Target.from_triple(target.llvm_triple).create_target_machine(
        cpu=target.cpu,
        features=target.attributes,
        opt=2,
        reloc="pic" if target.has_os else "static",
        codemodel="small",
    )


@contextmanager
def _parsed(text: str, target: Target, optimize: bool) -> Generator[tuple[Any, Any]]:
    with LLVM_LOCK, llvm.create_context() as context:
        machine = _machine(target)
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
            if optimize:
                _optimize(module, machine, tidy_only=text.startswith(ALREADY_OPTIMIZED))
            yield module, machine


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


def optimized_ir(text: str, target: Target) -> str:
    with _parsed(text, target, optimize=True) as (module, _):
        return str(module)


def assembly(text: str, target: Target) -> str:
    with _parsed(text, target, optimize=True) as (module, machine):
        return machine.emit_assembly(module)


def object_code(text: str, target: Target, *, optimize: bool = True) -> bytes:
    with _parsed(text, target, optimize) as (module, machine):
        return machine.emit_object(module)


@cache
def _jit() -> Any:
    _initialize()
    return llvm.create_lljit_compiler()


def load_object(code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> Any:
    """Links host code into this process. The result maps each export to its address, and the
    code is unloaded once it is dropped."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in exports:
        builder.export_symbol(name)
    for name, address in imports.items():
        builder.import_symbol(name, address)
    with LLVM_LOCK:
        try:
            return builder.link(_jit(), f"tenfold{next(_library_numbers)}")
        except RuntimeError as error:
            raise TenfoldError(f"cannot load the compiled code: {error}") from None
