"""`xdsl-opt -t tenfold-llvm`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from tenfold.backend.llvm.module import emit_module
from tenfold.errors import TenfoldValueError


@dataclass(frozen=True)
class LLVMTarget(Target):
    """Prints a module of the loop level as LLVM IR, for its `tenfold.target`.

    `stage` is `emitted`, `optimized`, or `asm` for assembly.
    """

    name = "tenfold-llvm"

    stage: str = "emitted"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        stages = ("emitted", "optimized", "asm")
        if self.stage not in stages:
            raise TenfoldValueError(f"unknown stage {self.stage!r}; use {', '.join(stages)}")
        emitted, form = emit_module(module), "asm" if self.stage == "asm" else "llvm"
        output.write(emitted.source("emitted" if self.stage == "emitted" else form))
