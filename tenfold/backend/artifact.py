"""Compiled code as plain data, and the description of it that is stored beside the code."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from tenfold.backend.abi import Failure, Parameter, Signature
from tenfold.errors import SourceLocation, TenfoldValueError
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
        signatures = {each["name"]: _signature(**each) for each in description["functions"]}
        failures = tuple(_failure(**each) for each in description["failures"])
        target, imports = parse_target(description["target"]), tuple(description["imports"])
        return Artifact(target, code, signatures, failures, imports, "", linked)


def _signature(name: str, parameters: list[dict[str, Any]], symbol: str) -> Signature:
    return Signature(name, tuple(_parameter(**each) for each in parameters), symbol)


def _parameter(name: str, dtype: str, shape: list[int | None] | None, output: bool) -> Parameter:
    return Parameter(name, dtype, None if shape is None else tuple(shape), output)


def _failure(error: str, message: str, location: dict[str, Any] | None) -> Failure:
    return Failure(error, message, None if location is None else SourceLocation(**location))
