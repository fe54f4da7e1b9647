"""The .mlir file: a module in tenfold's dialects and xDSL's, under a line with its version.

That line is a comment, so other tools pass over it and it can be read where the rest cannot be
parsed. A file without it, such as one written by hand, has version 1.
"""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from tenfold.dialects import DIALECTS
from tenfold.dialects.conventions import set_source_location, source_location
from tenfold.errors import SourceLocation, TenfoldValueError
from tenfold.files import read_text
from tenfold.frontend.mlir_printer import ir_text

VERSION = 1
_VERSION_LINE = re.compile(r"\s*// tenfold IR, version ([0-9]{1,9})\b")


class _LocatingParser(Parser):
    """Gives each op that has no `loc` its own line, for later refusals to point at."""

    _position, _line = 0, 1

    def parse_operation(self) -> Operation:
        source = self.lexer.input
        self._line += source.content.count("\n", self._position, self.pos)
        self._position, line = self.pos, self._line
        op = super().parse_operation()
        if isinstance(op.location, UnknownLoc):
            set_source_location(op, SourceLocation(source.name, line))
        return op


def module_text(module: ModuleOp) -> str:
    """The contents of a .mlir file."""
    return f"// tenfold IR, version {VERSION}\n{ir_text(module)}\n"


def read_module(path: Path) -> ModuleOp:
    text = read_text(path)
    if (line := _VERSION_LINE.match(text)) and int(line[1]) > VERSION:
        raise TenfoldValueError(
            f"cannot load '{path}': its IR has version {line[1]}, and this tenfold reads up to "
            f"version {VERSION}; upgrade tenfold"
        )
    return parse_module(text, path, _LocatingParser)


def parse_module(text: str, path: Path | str, parser: type[Parser] = Parser) -> ModuleOp:
    """The verified module. An error gives the line or the op, and never prints the weights."""
    context = Context()
    ours = {name: partial(resolve_name, home) for name, home in DIALECTS.items()}
    for name, factory in (get_all_dialects() | ours).items():
        context.register_dialect(name, factory)
    try:
        module = parser(context, text, str(path)).parse_module()
    except ParseError as error:
        line = text.count("\n", 0, error.span.start) + 1
        raise TenfoldValueError(_brief(error.msg), SourceLocation(str(path), line)) from None
    except Exception as error:  # xDSL's parser lets other classes out, for odd literals.
        raise TenfoldValueError(f"cannot parse '{path}': {_brief(error)}") from None
    for op in module.walk(region_first=True):
        try:
            op.verify(verify_nested_ops=False)
        except Exception as error:
            results = "".join(f"%{r.name_hint} = " for r in op.results if r.name_hint)
            raise TenfoldValueError(
                f"'{path}' is not valid IR: {results}{op.name}: {_brief(error)}",
                source_location(op),
            ) from None
    return module


def _brief(error: object) -> str:
    return str(error).strip().partition("\n")[0][:300]
