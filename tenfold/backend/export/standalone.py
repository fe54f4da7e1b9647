"""Makes an object that stands alone: only its C functions are visible, and it needs no runtime."""

from __future__ import annotations

from dataclasses import dataclass, replace

from xdsl.dialects import func

from tenfold.backend.abi import CALL_PACKED
from tenfold.backend.artifact import Artifact
from tenfold.backend.export.c_interface import Argument, Constant, Entry, Interface, Unit
from tenfold.backend.export.footprint import stack_bytes
from tenfold.backend.library.linker import choose_linker, link_objects
from tenfold.backend.llvm.module import Standalone, emit_module
from tenfold.dialects.arena import MemoryPlan
from tenfold.errors import TenfoldValueError
from tenfold.lazy import cached_property

_SCALARS = {"float": "float", "double": "double"} | {
    f"{sign}int{bits}_t": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_NEEDS = {
    CALL_PACKED: "calls Python, which is not there on a device; use call_extern for a C function",
    "malloc": "has a temporary that does not fit an arena of fixed size; give it a static shape",
}


@dataclass(frozen=True)
class Code:
    """A compiled object, and the memory that it needs."""

    interface: Interface
    artifact: Artifact
    arena_bytes: int

    @cached_property
    def assembly(self) -> str:
        return self.artifact.source("asm")

    @cached_property
    def stack_bytes(self) -> int:
        return stack_bytes(self.artifact.source("asm", with_data=False), self.artifact.target.isa)

    def emit(self, form: str) -> bytes | str:
        """Returns the "object", the "shared" library, the optimised "llvm" IR or the "asm"."""
        if form == "shared":
            linker = choose_linker(self.artifact.target, None, None, ["-pthread"])
            return link_objects({"code.o": self.artifact.object_code}, linker)
        if form == "llvm":
            return self.artifact.source("llvm")
        return self.assembly if form == "asm" else self.artifact.object_code


def standalone(unit: Unit, threads: int = 1) -> Code:
    """Emits the unit with a C wrapper for each entry, and adds its arena to the interface."""
    module, interface = unit
    emitted = emit_module(module, Standalone(threads))
    target = emitted.target
    if target.system == "darwin":
        raise TenfoldValueError(
            f"objects are ELF, which {target.triple} does not use; from Python, compile or build "
            "the program, and `save` the result"
        )
    for name, reason in _NEEDS.items():
        if name in emitted.imports:
            raise TenfoldValueError(f"cannot export {interface.name!r}: it {reason}")
    for entry in interface.entries:
        if (symbol := interface.symbol(entry)) in emitted.imports:
            raise TenfoldValueError(f"the code calls a C function {symbol}; choose another name")
    wrappers = (_wrapper(emitted, interface, entry) for entry in interface.entries)
    emitted = replace(emitted, llvm_ir="\n".join([emitted.llvm_ir, *wrappers])).compiled()
    plans = [
        plan for op in module.ops if isinstance(op, func.FuncOp) and (plan := MemoryPlan.of(op))
    ]
    if not plans:
        return Code(interface, emitted, 0)
    # C has no empty arrays, and malloc(0) may give NULL.
    size = max(1, *(plan.arena_bytes for plan in plans))
    remark = "The working memory of a call. It holds nothing from one call to the next."
    arena = (
        Constant("ARENA_BYTES", size, remark),
        Constant("ARENA_ALIGNMENT", max(plan.arena_alignment for plan in plans)),
    )
    return Code(replace(interface, constants=arena + interface.constants), emitted, size)


def _wrapper(emitted: Artifact, interface: Interface, entry: Entry) -> str:
    """Defines an entry's C function. It fills the slots of an ordinary call; LLVM removes them."""
    signature, index = emitted.signatures[entry.function], f"i{emitted.target.index_bits}"
    arguments, slots = entry.arguments(signature)

    def type_of(argument: Argument) -> str:
        return "ptr" if argument.c_type.endswith("*") else _SCALARS.get(argument.c_type, index)

    lines = [f"%slots = alloca [{len(slots)} x i64], align 8"]
    for slot, number in enumerate(slots):
        type_, value = (
            ("i64", "1") if number is None else (type_of(arguments[number]), f"%a{number}")
        )
        if number is not None and type_ not in ("ptr", "i64", "double"):
            signed = arguments[number].c_type.startswith("int")
            cast, wide = ("fpext", "double") if type_ == "float" else ("zext", "i64")
            lines.append(f"%v{slot} = {'sext' if signed else cast} {type_} {value} to {wide}")
            type_, value = wide, f"%v{slot}"
        lines.append(f"%p{slot} = getelementptr i64, ptr %slots, i32 {slot}")
        lines.append(f"store {type_} {value}, ptr %p{slot}, align 8")
    lines += [f"%status = call i32 @{signature.symbol}(ptr %slots)", "ret i32 %status"]
    spelled = ", ".join(f"{type_of(each)} %a{n}" for n, each in enumerate(arguments))
    body = "".join(f"  {line}\n" for line in lines)
    return f"define i32 @{interface.symbol(entry)}({spelled}) #0 {{\n{body}}}\n"
