"""Random index maps for `transform_layout`."""

from typing import NamedTuple

import numpy as np

from tests.fuzz.rules import UNSURE, ceiling, product


class Layout(NamedTuple):
    text: str
    rank: int
    extents: tuple | None
    """As the model of the rules counts them. `None` if the map sends two elements to one place."""
    shape: str
    """A function from the old shape to the new one."""

    def places(self, indices, shape):
        """Where these elements go, and the new shape."""
        return np.broadcast_arrays(*eval(self.text)(*indices)), eval(self.shape)(*shape)


def random_layout(random, extents):
    """A permutation, after one dimension has been tiled, merged, reversed, shifted or skewed."""
    # Each dimension is its subscript, its extent in the model, and its extent as Python.
    dimensions = [(f"x{n}", extent, f"x{n}") for n, extent in enumerate(extents)]
    parameters = ", ".join(x for x, _, _ in dimensions)
    position, factor = random.randrange(len(extents)), random.choice([2, 3, 4, 8])
    x, extent, _ = dimensions[position]
    known = isinstance(extent, int)
    y, next_extent, _ = dimensions[(position + 1) % len(extents)]
    next_known = position + 1 < len(extents) and isinstance(next_extent, int)
    invertible = True
    match random.randint(0, 8):
        case 1 | 2 | 3 if extent != UNSURE and (not known or extent >= factor):
            dimensions[position : position + 1] = [
                (f"{x} // {factor}", ceiling(extent, factor), f"-(-{x} // {factor})"),
                (f"{x} % {factor}", factor, str(factor)),
            ]
        case 4 if next_known:
            merged = (f"{x} * {next_extent} + {y}", product(extent, next_extent), f"{x} * {y}")
            dimensions[position : position + 2] = [merged]
        case 5 if known:
            dimensions[position] = (f"{extent - 1} - {x}", extent, x)
        case 6:
            dimensions[position] = (f"{x} + 2", extent + 2 if known else extent, f"{x} + 2")
        case 7 if known and next_known:
            dimensions[position] = (f"{x} + {y}", extent + next_extent - 1, f"{x} + {y} - 1")
        case 8 if known and extent > 1:
            dimensions[position], invertible = (f"{x} // 2", extent, x), False
    subscripts, new, shape = zip(*random.sample(dimensions, len(dimensions)), strict=True)
    return Layout(
        f"lambda {parameters}: [{', '.join(subscripts)}]",
        len(extents),
        new if invertible else None,
        f"lambda {parameters}: [{', '.join(shape)}]",
    )
