"""`relay.analysis`."""

from __future__ import annotations

from tenfold.analysis.recursion import postorder
from tenfold.errors import TenfoldTypeError
from tenfold.tvm.relay.expr import Expr, Function, Var

__all__ = ["free_vars"]


def free_vars(expr: Expr) -> list[Var]:
    """Returns the variables of `expr` that are not parameters, in order of first use."""
    if not isinstance(expr, Expr):
        raise TenfoldTypeError(f"expected a Relay expression, not {type(expr).__name__}")
    bound = set(expr.params if isinstance(expr, Function) else ())
    return [node for node in postorder([expr]) if isinstance(node, Var) and node not in bound]
