"""What `lower` returns: a module of loops that prints well in a terminal and in a notebook."""

from __future__ import annotations

import html
import re

from xdsl.dialects.builtin import ModuleOp

from tenfold.driver.nesting import room_to_nest
from tenfold.errors import TenfoldValueError

_TOKENS = re.compile(
    r'(?P<string>"(?:[^"\\]|\\.)*")'
    r"|(?P<value>[%@^][\w.$-]+)"
    r"|(?P<type>\b(?:memref|tensor|vector)<[^>]*>|\b(?:index|u?i\d+|f\d+)\b)"
    r"|(?P<op>\b[a-z_]+\.[a-z_.]+\b|\b(?:to|step|min|max|else|floordiv|mod)\b)"
    r"|(?P<number>(?<!\w)\d[\d.]*(?:e[+-]?\d+)?)"
)
_COLOURS = {
    "string": "#c2410c",
    "value": "#2f81f7",
    "type": "#1a9c6b",
    "op": "#a855f7",
    "number": "#b7791f",
}
"""Legible on a light background and on a dark one."""


class LoweredModule:
    """One function as loops over buffers. `str` gives it as MLIR."""

    def __init__(self, module: ModuleOp, name: str, check_bounds: bool) -> None:
        self.module = module
        """The xDSL module."""
        self.name, self.check_bounds = name, check_bounds

    def __getitem__(self, name: str) -> LoweredModule:
        if name != self.name:
            raise TenfoldValueError(f"the module's only function is {self.name!r}, not {name!r}")
        return self

    def script(self) -> str:
        """Returns the module as MLIR."""
        with room_to_nest():
            return str(self.module)

    __str__ = __repr__ = script

    def show(self) -> None:
        """Prints the module as MLIR."""
        print(self)

    def _repr_html_(self) -> str:
        text, parts, done = self.script(), list[str](), 0
        for token in _TOKENS.finditer(text):
            colour = _COLOURS[token.lastgroup or "op"]
            parts.append(html.escape(text[done : token.start()]))
            parts.append(f'<span style="color:{colour}">{html.escape(token[0])}</span>')
            done = token.end()
        return f"<pre>{''.join(parts)}{html.escape(text[done:])}</pre>"
