"""Runs loop-level IR through the loop passes and the JIT."""

from pkgutil import resolve_name

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import StringAttr
from xdsl.parser import Parser

from tenfold.backend.jit import compile_module
from tenfold.dialects import DIALECTS
from tenfold.dialects.conventions import TARGET
from tenfold.passes import PASSES
from tenfold.passes.loops import LOOP_PIPELINE
from tenfold.target.cpu import parse_target

CHECKED = (*LOOP_PIPELINE, "loops-check-accesses")

# Baseline x86-64 has no masked accesses, so its tails take another path than the host's.
TARGETS = [target for target in ("llvm", "x86-64") if parse_target(target).runs_on_host]

_CONTEXT = Context()
for _name, _factory in get_all_dialects().items():
    _CONTEXT.register_dialect(_name, _factory)
for _name in ("vec", "native"):
    _CONTEXT.load_dialect(resolve_name(DIALECTS[_name]))


def transform(text, passes=LOOP_PIPELINE, target="llvm"):
    module = Parser(_CONTEXT, text).parse_module()
    module.attributes[TARGET] = StringAttr(target)
    for name in passes:
        resolve_name(PASSES[name])().apply(_CONTEXT, module)
    module.verify()
    return module


def build(text, passes=CHECKED, target="llvm"):
    """The function `@f` of `text`. Parallel loops run serially."""
    return compile_module(transform(text, passes, target), "f")
