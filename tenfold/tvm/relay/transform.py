"""`relay.transform`."""

from __future__ import annotations

from copy import copy

from tenfold.errors import TenfoldTypeError
from tenfold.language.te import Array
from tenfold.tvm.absent import refuse_others
from tenfold.tvm.relay.expr import Expr, Function, Var
from tenfold.tvm.relay.module import IRModule
from tenfold.tvm.relay.translate import translate, type_of

__all__ = ["InferType"]

__getattr__ = refuse_others(
    __name__,
    "if it only optimises, leave the pass out: every build is fully optimised",
    dict.fromkeys(
        ("FakeQuantizationToInteger", "ToMixedPrecision"),
        "write the graph in the dtypes that it should compute in, with relay.qnn and relay.cast",
    ),
)


class InferType:
    """A pass that returns a copy of a module, with a `checked_type` on each expression and a
    `ret_type` on each function."""

    def __call__(self, mod: IRModule) -> IRModule:
        """Returns the typed copy of the module `mod`."""
        if not isinstance(mod, IRModule):
            raise TenfoldTypeError(
                f"InferType takes a module, not {type(mod).__name__}; use tvm.IRModule.from_expr"
            )
        return IRModule({name: _typed(function) for name, function in mod.functions.items()})


def _typed(function: Function) -> Function:
    copies: dict[Expr, Expr] = {}
    for node, value in translate(function, {}, types_only=True).items():
        copies[node] = typed = copy(node)
        typed.operands = Array(copies[each] for each in node.operands)
        typed.inferred = type_of(value)
    params = [each for each in map(copies.get, function.params) if isinstance(each, Var)]
    body = copies[function.body]
    return Function(params, body, body.checked_type)
