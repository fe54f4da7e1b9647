"""Rewrites the files that are generated from the source."""

from tests.interface.test_generated import GENERATED

for path, generate in GENERATED.items():
    path.write_text(generate(), encoding="utf-8")
