"""Each public function, method and constructor documents its arguments and its result.

An argument is named under `Args:`, or between backticks. The result is what it "returns" or
"yields".
"""

import inspect
import re

import pytest

from tests.interface.surface import python_entries

_NO_RESULT = (None, "None", "NoReturn", "Generator[None]")
_LABELS = re.compile(r"^ +((?:\**\w+, )*\**\w+):", re.MULTILINE)


def omissions(function):
    """What the docstring leaves out: `docstring`, or names of parameters and `result`."""
    text = inspect.getdoc(function) or ""
    if inspect.isclass(function):
        text += f"\n{vars(function).get('__init__', function).__doc__ or ''}"
    if not text.strip():
        return ["docstring"]
    signature = inspect.signature(function)
    named = re.findall(r"\w+", " ".join([*_LABELS.findall(text), *re.findall("`([^`]*)`", text)]))
    missing = [name for name in signature.parameters if name not in ("self", *named)]
    has_result = not inspect.isclass(function) and signature.return_annotation not in _NO_RESULT
    if has_result and not re.search(r"\b([Rr]eturns|[Yy]ields)\b", text):
        missing.append("result")
    return missing


def test_the_interface_is_documented():
    found = {
        line.removeprefix("class ").partition("(")[0]: missing
        for line, function in python_entries()
        if function is not None and (missing := omissions(function))
    }
    assert found == {}


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        (None, ["docstring"]),
        ("Adds a and b.", ["a", "b", "result"]),
        ("Returns twice `a`.", ["b"]),
        ("Adds.\n\nArgs:\n    a, b: The terms.", ["result"]),
        ("Adds.\n\nArgs:\n    a: A term.\n    *b: More.\n\nReturns:\n    The sum.", []),
    ],
)
def test_omissions_are_found(text, missing):
    def add(a, *b) -> "int": ...

    add.__doc__ = text
    assert omissions(add) == missing
