"""The snapshot of the interface and the reference pages say what the source says.

A released line of the snapshot may gain a parameter with a default. Any other change to one, or
its removal, breaks the programs of users.
"""

import pytest

from tests.interface import reference, surface
from tests.support.environment import ROOT

GENERATED = {
    ROOT / "tests/interface/snapshot.txt": surface.snapshot,
    ROOT / "docs/ops.md": reference.ops_page,
    ROOT / "docs/operators.md": reference.operators_page,
    ROOT / "docs/passes.md": reference.passes_page,
}


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_the_file_is_current(path):
    stored = path.read_text(encoding="utf-8")
    assert GENERATED[path]().splitlines() == stored.splitlines(), (
        "if the change is meant, run `make reference`"
    )
