"""A hash of what a program computes, and of how it is scheduled if it is."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tenfold.dialects import te
from tenfold.dialects.conventions import NAME

WORDING = frozenset({"label", "msg", NAME, te.TAG, te.ATTRS, te.AXIS_NAMES})
"""The properties and attributes that are only there for people to read."""


def fingerprint(block: Block, outputs: Iterable[SSAValue[Any]]) -> str:
    """Names, source locations, the order of the arguments and the values in constant tensors do
    not count: a model that is trained again keeps its fingerprint.

    Stored logs are keyed by this, so a change here orphans them.
    """
    numbers: dict[SSAValue[Any] | Block, int] = {}

    def value(each: SSAValue[Any]) -> str:
        if each in numbers:
            return f"%{numbers[each]}"
        numbers[each] = len(numbers)
        return f"%{numbers[each]}:{each.type}"

    def place(inner: Block) -> str:
        return f"^{numbers.setdefault(inner, len(numbers))}"

    lines = [f"{len(block.args)} arguments"]
    for op in block.walk():
        if isinstance(op, func.ReturnOp) or op.parent is None:
            continue
        words = [place(op.parent), op.name, *map(value, op.operands), *_settings(op)]
        words += ["->", *map(value, op.results)]
        for region in op.regions:
            words.append("region")
            for inner in region.blocks:
                words += [place(inner), *map(value, inner.args)]
        lines.append(" ".join(words))
    lines.append(" ".join(map(value, outputs)))
    return digest("\n".join(lines))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]


def _settings(op: Operation) -> Iterator[str]:
    settings: dict[str, Attribute] = {**op.attributes, **op.properties}
    for name in sorted(settings.keys() - WORDING):
        setting = settings[name]
        has_data = isinstance(op, te.ConstantOp | te.Operator)  # Such as scales and zero points.
        is_tensor = has_data and isinstance(setting, DenseIntOrFPElementsAttr)
        yield f"{name}={'' if is_tensor else setting}"
