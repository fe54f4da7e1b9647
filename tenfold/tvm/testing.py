"""`tvm.testing`."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["assert_allclose"]


def assert_allclose(
    actual: ArrayLike, desired: ArrayLike, rtol: float = 1e-7, atol: float = 1e-7
) -> None:
    """NumPy's check, except that shapes must be equal and `atol` is not zero."""
    found, wanted = np.asarray(actual), np.asarray(desired)
    np.testing.assert_equal(found.shape, wanted.shape, "the shapes differ")
    np.testing.assert_allclose(found, wanted, rtol=rtol, atol=atol)
