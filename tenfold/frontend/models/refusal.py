"""The refusal of a model file, which gives all its causes at once and describes the file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tenfold.errors import TenfoldValueError

UNSUPPORTED = "the operator is not supported"
"""The cause for an operator that has no converter."""

_LISTED_LAYERS = 3
_LISTED_CAUSES = 12


@dataclass
class Entry:
    """An input, an output or a node of the file."""

    name: str
    """For a node, that of its first result, which `outputs=` takes."""
    operator: str = ""
    """Empty for an input or an output."""
    inputs: Sequence[str] = ()
    """The names of the tensors that it reads, without the constants."""
    dtype: str | None = None
    shape: Sequence[int | None] | None = None
    """With `None` for an open size. Like `dtype`, it is `None` if it is not known."""
    cause: str | None = None
    """Why tenfold cannot compile it."""


@dataclass
class Outline:
    """A model's file, as far as it can be read without converting it. Nodes are in their order."""

    inputs: list[Entry] = field(default_factory=list[Entry])
    nodes: list[Entry] = field(default_factory=list[Entry])
    outputs: list[Entry] = field(default_factory=list[Entry])

    def check(self) -> None:
        """Raises `UnsupportedModelError` if any entry has a cause."""
        if any(entry.cause for entry in (*self.inputs, *self.nodes, *self.outputs)):
            raise UnsupportedModelError(self)

    def frontier(self) -> list[str]:
        """The computed tensors that the refused part reads: where `outputs=` can cut it off."""
        lost = {entry.name for entry in self.inputs if entry.cause}
        computed: set[str] = set()
        cut: dict[str, None] = {}
        for node in self.nodes:
            if node.cause or lost.intersection(node.inputs):
                lost.add(node.name)
                cut.update(dict.fromkeys(name for name in node.inputs if name in computed))
            else:
                computed.add(node.name)
        return list(cut)


class UnsupportedModelError(TenfoldValueError):
    """A valid file that tenfold cannot compile. `outline` marks each part at fault."""

    def __init__(self, outline: Outline) -> None:
        super().__init__(_message(outline))
        self.outline = outline

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.outline,), {**self.__dict__, "args": self.args}


def _message(outline: Outline) -> str:
    lines = [entry.cause for entry in (*outline.inputs, *outline.outputs) if entry.cause]
    groups: dict[tuple[str, str], list[str]] = {}
    for node in outline.nodes:
        if node.cause:
            groups.setdefault((node.operator, node.cause), []).append(node.name)
    for (operator, cause), names in groups.items():
        lines.append(f"layer{'s' * (len(names) > 1)} {_listed(names)} ({operator}): {cause}")
    if len(lines) > _LISTED_CAUSES:
        lines[_LISTED_CAUSES:] = [f"and {len(lines) - _LISTED_CAUSES} more causes"]
    text = lines[0] if len(lines) == 1 else "\n  ".join([f"there are {_causes(outline)}:", *lines])
    if not any(cause == UNSUPPORTED for _, cause in groups) and len(lines) == 1:
        return text
    way = "`tenfold inspect` marks each layer at fault."
    if cut := outline.frontier():
        example = f", as in outputs={cut}" if len(cut) <= 2 * _LISTED_LAYERS else " with outputs="
        way += f" To run the part before them, cut the graph{example} (--output in a command)."
    return f"{text}\n{way}" if groups else text


def _causes(outline: Outline) -> str:
    entries = (*outline.inputs, *outline.nodes, *outline.outputs)
    return f"{len({(each.operator, each.cause) for each in entries if each.cause})} causes"


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _LISTED_LAYERS
    return ", ".join(map(repr, names[:_LISTED_LAYERS])) + (f" and {rest} more" if rest > 0 else "")
