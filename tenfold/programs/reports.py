"""What a command prints: facts for `--json`, or lines of text."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import Any, NamedTuple


class Report(NamedTuple):
    facts: dict[str, Any]
    lines: Sequence[str]
    failed: bool = False
    """Whether a check found a mismatch."""

    def print(self, as_json: bool) -> None:
        if as_json:  # JSON has no NaN or infinity, so those become null.
            print(json.dumps(json.loads(json.dumps(self.facts), parse_constant=lambda _: None)))
        elif self.lines:
            print("\n".join(self.lines))


def table(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """Returns lines of aligned columns: the first `left` to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{'<' if n < left else '>'}{width}}}" for n, width in enumerate(widths))
    return [layout.format(*row).rstrip() for row in rows]


def printable(text: str) -> str:
    """Escapes control characters, and any that standard output cannot encode."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def short_names(names: Iterable[str], width: int = 48) -> list[str]:
    """Shortens layers' names for a table. Converters join the names of all that they fuse.

    Each keeps its two ends, and as much more of its start as tells it from the others.
    """
    whole, head, tail = list(map(printable, names)), width // 2 - 2, width // 2 - 1
    heads = dict.fromkeys(whole, head)
    for a, b in pairwise(sorted(heads, key=lambda name: (name[-tail:], name))):
        if a[-tail:] == b[-tail:]:
            telling = 1 + sum(takewhile(bool, map(eq, a, b)))
            heads[a], heads[b] = max(heads[a], telling), max(heads[b], telling)
    return [min(name, f"{name[: heads[name]]}...{name[-tail:]}", key=len) for name in whole]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
