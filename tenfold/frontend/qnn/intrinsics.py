"""The intrinsic of the default schedules, for a user's own `tensorize`."""

from __future__ import annotations

from numpy.typing import DTypeLike

from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import integer
from tenfold.language.dot_intrinsic import DotIntrinsic, depths
from tenfold.language.te.dtypes import scalar_dtype
from tenfold.language.te.intrinsic import TensorIntrin

_MOST_LANES = 128


def dot_intrinsic(
    lanes: int,
    data_dtype: DTypeLike = "uint8",
    weight_dtype: DTypeLike = "int8",
    depth: int | None = None,
) -> TensorIntrin:
    """`out[j] = sum over k of int32(data[k]) * int32(weights[j, k])`, exactly and on any target.

    Args:
        lanes: How many sums there are, up to 128.
        data_dtype, weight_dtype: int8, uint8 or int16.
        depth: The terms of each sum. The default is 4 for bytes with int8 weights, and else 2.

    Returns:
        An intrinsic for `tensorize`. The weights' tile [lanes, depth] must be contiguous.
    """
    dtypes = scalar_dtype(data_dtype, "data"), scalar_dtype(weight_dtype, "the weights")
    if not (allowed := depths(*dtypes)):
        raise TenfoldValueError(f"dot_intrinsic takes int8, uint8 and int16, not {dtypes}")
    depth = allowed[0] if depth is None else integer(depth, "depth")
    if depth not in allowed:
        raise TenfoldValueError(f"the depth for {dtypes} must be one of {allowed}, not {depth}")
    if not 1 <= integer(lanes, "lanes") <= _MOST_LANES:
        raise TenfoldValueError(f"lanes must be from 1 to {_MOST_LANES}, not {lanes}")
    return DotIntrinsic(int(lanes), depth, *dtypes)
