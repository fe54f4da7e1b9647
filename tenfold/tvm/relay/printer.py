"""Relay's text form. It is for reading: nothing parses it."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.tvm.relay.expr import Call, Constant, Expr, Function, TupleGetItem, Var, postorder

_SUFFIXES = {
    "int32": "",
    "float32": "f",
    "int16": "i16",
    "int64": "i64",
    "float16": "f16",
    "float64": "f64",
}


def module_text(functions: Mapping[str, Function]) -> str:
    printer = _Printer()
    return "\n\n".join(printer.function(f"def @{name}", f) for name, f in functions.items())


def as_text(expr: Expr) -> str:
    printer = _Printer()
    return printer.function("fn ", expr) if isinstance(expr, Function) else printer.body(expr, "")


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Expr, str] = {}
        self._taken: dict[str, int] = {}
        """Each name in use, with the last number that was put after it."""
        self._constants: dict[Expr, int] = {}

    def function(self, start: str, function: Function) -> str:
        self._names, self._taken = {}, {}
        params = ", ".join(map(self._declare, function.params))
        result = "" if function.ret_type is None else f" -> {function.ret_type}"
        return f"{start}({params}){result} {{\n{self.body(function.body, '  ')}\n}}"

    def body(self, root: Expr, indent: str) -> str:
        names, lines, count = self._names, list[str](), 0
        for node in postorder(root):
            if isinstance(node, Var):
                if node not in names:
                    lines.append(f"free_var {self._declare(node)};")
            elif isinstance(node, Constant):
                names[node] = self._constant(node) + _note(node)
            else:
                names[node] = _combined(node, [names[each] for each in node.operands]) + _note(node)
                if node is not root:
                    lines.append(f"%{count} = {names[node]};")
                    names[node], count = f"%{count}", count + 1
        return "\n".join(indent + line for line in [*lines, names[root]])

    def _declare(self, var: Var) -> str:
        stem = var.name_hint if var.name_hint[:1].isalpha() else f"v{var.name_hint}"
        name = stem
        while name in self._taken:
            self._taken[stem] += 1
            name = f"{stem}{self._taken[stem]}"
        self._taken[name] = 0
        self._names[var] = f"%{name}"
        annotation = "" if var.type_annotation is None else f": {var.type_annotation}"
        return f"%{name}{annotation}{_note(var)}"

    def _constant(self, node: Constant) -> str:
        data = node.data
        if not data.shape and data.dtype in ("bool", *_SUFFIXES):
            return _value(data.numpy().item(), "") + _SUFFIXES.get(data.dtype, "")
        return f"meta[relay.Constant][{self._constants.setdefault(node, len(self._constants))}]"


def _note(node: Expr) -> str:
    return "" if node.inferred is None else f" /* ty={node.inferred} */"


def _combined(node: Expr, operands: Sequence[str]) -> str:
    if isinstance(node, TupleGetItem):
        return f"{operands[0]}.{node.index}"
    if not isinstance(node, Call):
        return f"({', '.join(operands)}{',' * (len(operands) == 1)})"
    parameters = inspect.signature(node.op.function).parameters
    attributes = [
        f"{key}={_value(value)}"
        for key, value in node.attrs.items()
        if key not in parameters or _value(value) != _value(parameters[key].default)
    ]
    return f"{node.op.name}({', '.join([*operands, *attributes])})"


def _value(value: Any, float_suffix: str = "f") -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return f"{value:g}{float_suffix}"
    return json.dumps(value) if isinstance(value, str) else str(value)
