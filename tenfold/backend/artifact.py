"""Compiled code as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from tenfold.backend.abi import Failure, Signature
from tenfold.backend.llvm import machine
from tenfold.errors import TenfoldValueError
from tenfold.target.cpu import Target


@dataclass(frozen=True)
class Artifact:
    """The code of one module, and what is needed to load it in any process."""

    target: Target
    object_code: bytes = field(repr=False)
    signatures: dict[str, Signature]
    failures: tuple[Failure, ...]
    imports: tuple[str, ...]
    llvm_ir: str = field(repr=False)
    """Empty for code that was read from a file."""
    linked: bool = False
    """Whether `object_code` is a shared library already."""
    level: machine.Level = "full"

    def source(self, form: Literal["llvm", "asm"]) -> str:
        """Returns the optimised LLVM IR or the assembly."""
        generate = machine.optimized_ir if form == "llvm" else machine.assembly
        return generate(self.llvm_ir, self.target, self.level)

    def signature(self, name: str) -> Signature:
        if name not in self.signatures:
            names = ", ".join(map(repr, self.signatures)) or "none"
            raise TenfoldValueError(f"there is no function {name!r}; the module has {names}")
        return self.signatures[name]
