"""Reads an expression back from its text, as the IR and saved models hold open sizes."""

from __future__ import annotations

import ast
import keyword
import operator
import re
from collections.abc import Callable, Mapping

from tenfold.errors import TenfoldValueError
from tenfold.symbolic.expr import INT64_MAX, IndexExpr, as_index, maximum, minimum

_STEPS: dict[type[ast.operator], Callable[[IndexExpr, IndexExpr], IndexExpr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_EXTREMES = {"min": minimum, "max": maximum}
_LONGEST_TEXT = 4000


def axis_name(wanted: str) -> str:
    """The closest thing to `wanted` that can name an axis, in an expression and in C."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", wanted))[:40].rstrip("_")
    is_usable = name[:1].isalpha() and not keyword.iskeyword(name) and name not in _EXTREMES
    return name if is_usable else axis_name(f"size_{name}")


def parse_expression(text: str, names: Mapping[str, IndexExpr]) -> IndexExpr:
    """What `text` spells with integers, `names`, `+ - * // %`, `min` and `max`."""

    def read(node: ast.expr) -> IndexExpr:
        match node:
            case ast.Constant(value=int(number)) if number <= INT64_MAX:
                return as_index(number)
            case ast.Name(id=name) if name in names:
                return names[name]
            case ast.UnaryOp(op=ast.USub()):
                return -read(node.operand)
            case ast.BinOp() if type(node.op) in _STEPS:
                return _STEPS[type(node.op)](read(node.left), read(node.right))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[a, b], keywords=[]):
                return _EXTREMES[name](read(a), read(b))
            case _:
                raise SyntaxError

    try:
        if len(text) <= _LONGEST_TEXT:
            expr = read(ast.parse(text, mode="eval").body)
            if expr.magnitude <= INT64_MAX:
                return expr
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise TenfoldValueError(
        f"the size {text[:80]!r} must be made of integers, the axes {list(names)}, "
        "+, -, *, //, %, min and max, and fit 64 bits"
    )
