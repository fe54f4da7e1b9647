"""The pages on ops, passes and the operators of model files, written from the source."""

import dataclasses
import inspect
import re
import sys
import textwrap
from collections import defaultdict
from importlib import import_module
from pkgutil import resolve_name

from xdsl.ir import Attribute, TypeAttribute

from tenfold.dialects import DIALECTS
from tenfold.universe import PASSES, TARGETS
from tests.interface.surface import options

_NOTICE = "<!-- Written from the docstrings by `make reference`. Edit those, not this page. -->"
_IR = re.compile(rf"%|(results = )?({'|'.join(DIALECTS)})\.\w+ [%@]")


def ops_page():
    parts = [
        "# Ops",
        _NOTICE,
        "The dialects that tenfold adds to xDSL. A `.mlir` file may use them together with "
        "`builtin`, `func`, `arith`, `math`, `affine`, `scf`, `memref` and `vector`.",
        " · ".join(f"[{name}](#{name})" for name in DIALECTS),
    ]
    for name, home in DIALECTS.items():
        dialect = resolve_name(home)
        parts += [f"## {name}", _markdown(sys.modules[home.partition(":")[0]])]
        for each in (*dialect.attributes, *dialect.operations):
            parts += [f"### `{_sigil(each)}{each.name}`", _markdown(each)]
    return "\n\n".join(parts) + "\n"


def operators_page():
    parts = [
        "# Operators of model files",
        _NOTICE.replace("docstrings", "importers' tables"),
        "This is what `tenfold.load` reads. [.tflite](tflite.md) and [ONNX](onnx.md) describe the\n"
        "types and the arithmetic. An ONNX operator that is not listed also loads if ONNX, or the\n"
        "file, defines it as a function of those that are, as with Attention and RotaryEmbedding.",
    ]
    for title, importer in ((".tflite", "tflite"), ("ONNX and QONNX", "onnx")):
        tables = import_module(f"tenfold.frontend.{importer}.converters")
        domains, limited = defaultdict(list), defaultdict(list)
        for kind in sorted(tables.CONVERTERS):
            domain, _, name = kind.rpartition(".")
            domains[domain].append(name)
        for kind, limit in sorted(tables.LIMITS.items()):
            limited[limit[0].upper() + limit[1:]].append(kind)
        parts.append(f"## {title}")
        for domain, names in sorted(domains.items()):
            parts.append(
                textwrap.fill(f"In `{domain}`: " * bool(domain) + ", ".join(names) + ".", 100)
            )
        rows = (f"| {', '.join(kinds)} | {limit} |" for limit, kinds in limited.items())
        parts.append("\n".join(["| Operator | Is refused with |", "|---|---|", *rows]))
    return "\n\n".join(parts) + "\n"


def passes_page():
    parts = [
        "# Passes",
        _NOTICE,
        "Each pass runs alone, as `xdsl-opt FILE -p 'PASS{option=value}'`, for the target in the "
        "module's `tenfold.target` attribute. [The pipeline](architecture.md#the-pipeline) gives "
        "their order.",
    ]
    for name, home in sorted(PASSES.items()):
        parts += _step(name, resolve_name(home))
    for name, home in TARGETS.items():
        parts += _step(f"-t {name}", resolve_name(home))
    return "\n\n".join(parts) + "\n"


def _sigil(cls):
    return "!" if issubclass(cls, TypeAttribute) else "#" if issubclass(cls, Attribute) else ""


def _step(title, step):
    words = [f"`{name}` ({_default(value)})" for name, value in options(step).items()]
    return [f"## `{title}`", _markdown(step), *[f"Options: {', '.join(words)}."] * bool(words)]


def _default(value):
    if value is dataclasses.MISSING:
        return "required"
    return "none by default" if value == () else f"by default `{str(value).lower()}`"


def _markdown(documented):
    """A docstring, in which a paragraph of IR or an indented one becomes a block of code."""
    summary = documented.__doc__ or ""  # A dataclass without one gets its signature.
    assert summary.partition("(")[0] not in ("", documented.__name__), f"document {documented}"
    paragraphs = re.findall(r"```.*?```|\s*?\S.*?(?=\n\n|\Z)", inspect.getdoc(documented), re.S)
    return "\n\n".join(_paragraph(text.strip("\n")) for text in paragraphs)


def _paragraph(text):
    if quoted := re.fullmatch(r"`([^`]+)`", text):
        text = quoted[1].replace("\n", "\n    ")
    is_ir = _IR.match(text.lstrip())
    if is_ir or text.startswith(" "):
        return f"```{'mlir' if is_ir else 'text'}\n{textwrap.dedent(text)}\n```"
    return text
