"""The attributes by which a lowered model states its layers and its working memory."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A saved model has a plan, and loads without xDSL.
    from xdsl.dialects import func

ALIVE_BYTES = "tenfold.alive_bytes"
"""On a call, a loop or a branch of a lowered model: how much of the arena is in use during it."""

BLOCK = "tenfold.block"
"""On a view of the arena: `array<i64: first, last, offset, size>`. The first two count the calls
during which it is alive."""

STATE_ALIGNMENT = 8
"""Of the buffer of a model's state, and of each tensor in it. `malloc` gives that much."""


def reset_name(entry: str) -> str:
    """The function that gives the state of the model `entry` its first values."""
    return f"{entry}_reset"


@dataclass(frozen=True)
class MemoryPlan:
    """Each field is an attribute of the function, such as `tenfold.arena_bytes`."""

    arena_bytes: int
    """The size of the function's last argument, which holds nothing from one call to the next."""
    arena_alignment: int
    """What that argument's address should be a multiple of."""
    scratch_bytes: int
    """The most that one thread keeps in buffers on its stack."""

    def attach(self, function: func.FuncOp) -> None:
        from xdsl.dialects.builtin import IntegerAttr, i64

        for name, value in asdict(self).items():
            function.attributes[f"tenfold.{name}"] = IntegerAttr(value, i64)

    @staticmethod
    def detach(function: func.FuncOp) -> None:
        for field in fields(MemoryPlan):
            del function.attributes[f"tenfold.{field.name}"]

    @staticmethod
    def of(function: func.FuncOp) -> MemoryPlan | None:
        from xdsl.dialects.builtin import IntegerAttr

        found = [function.attributes.get(f"tenfold.{field.name}") for field in fields(MemoryPlan)]
        numbers = [each.value.data for each in found if isinstance(each, IntegerAttr)]
        return MemoryPlan(*numbers) if len(numbers) == len(found) else None
