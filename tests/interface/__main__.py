"""Rewrites the files that are generated from the source."""

from tenfold.files import write_file
from tests.interface.test_generated import GENERATED

for path, generate in GENERATED.items():
    write_file(path, generate())
