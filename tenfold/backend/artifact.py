"""Compiled code as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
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
    """Empty as the emitter gives it. See `compiled`."""
    signatures: dict[str, Signature]
    """The public functions. Each is `i32 symbol(ptr slots)`: see `llvm/slots.py`. A scalar takes
    one slot, and an array one for its address and one for each dynamic size."""
    failures: tuple[Failure, ...]
    """What the statuses from 1 on mean."""
    imports: tuple[str, ...]
    """The C and runtime functions that the code names."""
    llvm_ir: str = field(repr=False)
    """Empty for code that was read from a file."""
    linked: bool = False
    """Whether `object_code` is a shared library already."""
    level: machine.Level = "full"

    def compiled(self) -> Artifact:
        """Returns a copy with the object code that LLVM makes of `llvm_ir`."""
        return replace(self, object_code=machine.object_code(self.llvm_ir, self.target, self.level))

    def source(self, form: Literal["llvm", "asm"]) -> str:
        """Returns the optimised LLVM IR or the assembly."""
        generate = machine.optimized_ir if form == "llvm" else machine.assembly
        return generate(self.llvm_ir, self.target, self.level)

    def signature(self, name: str) -> Signature:
        if name not in self.signatures:
            names = ", ".join(map(repr, self.signatures)) or "none"
            raise TenfoldValueError(f"there is no function {name!r}; the module has {names}")
        return self.signatures[name]
