"""No modules of the package import each other in a circle.

import-linter holds the order of the layers. This holds the order of the modules inside them.
"""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.support.environment import ROOT


def import_graph(package):
    """The modules that each one imports, anywhere in its text.

    Importing `a.b.c` also runs `a.b`, unless the importer is itself inside `a.b`.
    """
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in paths}
    graph = {}
    for name, path in paths.items():
        home, imported = name.rpartition(".")[0], set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), home)
                members = (f"{source}.{alias.name}" for alias in node.names)
                imported.update(each if each in modules else source for each in members)
        packages = {outer for each in imported for outer in _parents(each)} - _parents(name)
        graph[name.removesuffix(".__init__")] = (imported | packages) & modules
    return graph


def _parents(name):
    parts = name.split(".")
    return {".".join(parts[:length]) for length in range(1, len(parts))}


def circle(package):
    """A circle as `a -> b -> a`, where each imports the next, or `None`."""
    try:
        TopologicalSorter(import_graph(package)).prepare()
    except CycleError as error:
        return " -> ".join(reversed(error.args[1]))
    return None


def test_the_package_has_no_circle():
    assert circle(ROOT / "tenfold") is None


@pytest.mark.parametrize(
    ("file", "text", "found"),
    [
        ("low.py", "import os", False),
        ("low.py", "import p.high", True),
        ("low.py", "from . import high", True),
        ("low.py", "if TYPE_CHECKING:\n    from p.high import X", True),
        ("low.py", "def f():\n    from p import high", True),
        ("low.py", "from p import X", True),
        ("sub/__init__.py", "from p.high import X", True),
        ("sub/__init__.py", "from p.sub import leaf", False),
    ],
)
def test_each_kind_of_circle_is_found(tmp_path, file, text, found):
    files = {
        "__init__.py": "from p.high import X",
        "high.py": "from p import low",
        "low.py": "from p.sub.leaf import Y",
        "sub/__init__.py": "",
        "sub/leaf.py": "",
    }
    (tmp_path / "p/sub").mkdir(parents=True)
    for name, source in (files | {file: text}).items():
        (tmp_path / "p" / name).write_text(source)
    assert (circle(tmp_path / "p") is not None) == found
