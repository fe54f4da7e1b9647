"""Compiled code as plain data, and the description of it that is stored beside the code."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tenfold.backend.abi import Failure, Signature
from tenfold.backend.llvm import machine
from tenfold.backend.records import from_json
from tenfold.errors import TenfoldValueError
from tenfold.target.cpu import Target, parse_target


@dataclass(frozen=True)
class Artifact:
    """Compiled code as plain data: all that is needed to load it, in any process."""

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

    def describe(self) -> dict[str, Any]:
        """All but the code, for JSON. Files hold this, so a change needs a new format version."""
        return {
            "target": str(self.target),
            "functions": [asdict(signature) for signature in self.signatures.values()],
            "failures": [asdict(failure) for failure in self.failures],
            "imports": list(self.imports),
        }

    @staticmethod
    def described(description: dict[str, Any], code: bytes, *, linked: bool) -> Artifact:
        """The inverse of `describe`."""
        signatures = from_json(tuple[Signature, ...], description["functions"])
        imports = from_json(tuple[str, ...], description["imports"])
        for symbol in (*imports, *(signature.symbol for signature in signatures)):
            if not symbol or "\0" in symbol:  # LLVM would abort.
                raise ValueError(f"{symbol!r} is no symbol")
        return Artifact(
            parse_target(from_json(str, description["target"])),
            code,
            {signature.name: signature for signature in signatures},
            from_json(tuple[Failure, ...], description["failures"]),
            imports,
            "",
            linked,
        )
