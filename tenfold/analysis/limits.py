"""The limits on a program that the builders, the importers and the passes share.

docs/limits.md lists them, with those that have a single check.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from tenfold.errors import SourceLocation, TenfoldValueError
from tenfold.symbolic.sizes import Size, largest

MAX_RANK = 32
"""The most axes that an array has in every version of NumPy."""

MAX_ELEMENTS = 2**40
"""Of one tensor. No offset into it, in bytes, comes near the end of 64 bits."""

MAX_TABLE = 2**25
"""The entries of a table that is worked out while compiling, from sizes that a model states."""

MAX_LOOPS = 64
"""Of one stage. The time to find their bounds grows with a power of their number."""

MAX_NESTING = 256
"""Of loops and branches, over all the stages that run inside each other. The passes recurse."""


def check_shape(
    name: str, sizes: Sequence[int | Size | None], location: SourceLocation | None = None
) -> None:
    """Refuse a tensor that is too large. `None` is a size that has no known limit."""
    if len(sizes) > MAX_RANK:
        raise TenfoldValueError(
            f"{name!r} has {len(sizes):,} axes, and the limit is {MAX_RANK}; merge some of them",
            location,
        )
    if (count := prod(largest(1 if n is None else n) or 1 for n in sizes)) > MAX_ELEMENTS:
        raise TenfoldValueError(
            f"the sizes of {name!r} multiply to {count:,}, and the limit is {MAX_ELEMENTS:,} "
            "elements; work on the data in parts",
            location,
        )


def check_table(sizes: Sequence[int | Size], what: str) -> None:
    """Refuse a table of that shape before it takes memory, if it is too large."""
    if (count := prod(map(largest, sizes))) > MAX_TABLE:
        raise TenfoldValueError(
            f"it needs a table of {count:,} {what} while compiling, and the limit is "
            f"{MAX_TABLE:,}; work on the data in parts"
        )
