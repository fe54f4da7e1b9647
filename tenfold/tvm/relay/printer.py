"""Relay's text form. It is for reading: nothing parses it."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from tenfold.analysis.recursion import postorder
from tenfold.tvm.relay.ty import Type
from tenfold.tvm.runtime.ndarray import NDArray

_SUFFIXES = {
    "int32": "",
    "float32": "f",
    "int16": "i16",
    "int64": "i64",
    "float16": "f16",
    "float64": "f64",
}


class Node(Protocol):
    """What the printer needs of an expression."""

    operands: Sequence[Any]
    inferred: Type | None

    def spelling(self, printer: Printer, operands: Sequence[str]) -> str:
        """Its text, given that of its operands. A leaf gets its text from a method of `printer`."""
        ...


class Printer:
    def __init__(self) -> None:
        self._names: dict[Node, str] = {}
        self._taken: dict[str, int] = {}
        """Each name in use, with the last number that was put after it."""
        self._constants: dict[Node, int] = {}
        self._lines: list[str] = []

    def function(self, start: str, params: Sequence[Node], body: Node, result: Type | None) -> str:
        self._names, self._taken = {}, {}
        declared = ", ".join(param.spelling(self, ()) for param in params)
        arrow = "" if result is None else f" -> {result}"
        return f"{start}({declared}){arrow} {{\n{self.body(body, '  ')}\n}}"

    def body(self, root: Node, indent: str = "") -> str:
        names, self._lines, count = self._names, [], 0
        for node in (each for each in postorder([root]) if each not in names):
            text = node.spelling(self, [names[each] for each in node.operands])
            if node is root:
                names.setdefault(node, text + _note(node))
            elif node not in names:
                self._lines.append(f"%{count} = {text}{_note(node)};")
                names[node], count = f"%{count}", count + 1
        return "\n".join(indent + line for line in [*self._lines, names[root]])

    def variable(self, var: Node, name_hint: str, annotation: Type | None) -> str:
        """Gives the variable a name, and returns its declaration."""
        name = stem = name_hint if name_hint[:1].isalpha() else f"v{name_hint}"
        while name in self._taken:
            self._taken[stem] += 1
            name = f"{stem}{self._taken[stem]}"
        self._taken[name], self._names[var] = 0, f"%{name}"
        declaration = f"%{name}{'' if annotation is None else f': {annotation}'}{_note(var)}"
        self._lines.append(f"free_var {declaration};")  # `body` drops those of the parameters.
        return declaration

    def constant(self, node: Node, data: NDArray) -> str:
        if not data.shape and data.dtype in ("bool", *_SUFFIXES):
            text = _value(data.numpy().item(), "") + _SUFFIXES.get(data.dtype, "")
        else:
            text = f"meta[relay.Constant][{self._constants.setdefault(node, len(self._constants))}]"
        return self._names.setdefault(node, text + _note(node))


def _note(node: Node) -> str:
    return "" if node.inferred is None else f" /* ty={node.inferred} */"


def keywords(function: Callable[..., Any], attrs: Mapping[str, Any]) -> list[str]:
    """`key=value` for each attribute that is not the function's default."""
    parameters = inspect.signature(function).parameters
    return [
        f"{key}={_value(value)}"
        for key, value in attrs.items()
        if key not in parameters or _value(value) != _value(parameters[key].default)
    ]


def _value(value: Any, float_suffix: str = "f") -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return f"{value:g}{float_suffix}"
    return json.dumps(value) if isinstance(value, str) else str(value)
