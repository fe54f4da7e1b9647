"""Checks the Python arguments of a `qnn` operator, and turns them into its options."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.dialects import qnn
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.operation import call
from tenfold.language.te.dtypes import scalar_dtype
from tenfold.language.te.leaves import ConstantOp, constant
from tenfold.language.te.tensor import Tensor


def apply(
    kind: type[qnn.QnnOp], name: str, inputs: Sequence[Tensor], out_dtype: Any, **given: Any
) -> Tensor:
    """The result of an op. What each option must be follows from its name."""
    # Only TFLite's rules see more of a scale than its float32.
    wide = str(given.get("rounding")).startswith("TFLITE")
    options: dict[str, Any] = {}
    for key, value in given.items():
        what = f"{key} of {kind.name} '{name}'"
        if "scale" in key:
            with np.errstate(over="ignore"):
                value = _numbers(value, "iuf", what).astype(np.float64 if wide else np.float32)
        elif "zero_point" in key:
            value = _int32s(value, what)
        elif key in ("axes", "clip", "strides", "padding", "dilation"):
            absent = key == "clip" and value is None
            value = None if absent else tuple(_int32s(value, what).ravel().tolist())
        elif key.endswith(("rounding", "dtype", "layout")):
            value = str(value)
        else:
            value = integer(value, what)
        options[key] = value
    return call(kind, inputs, name, out_dtype, **options)


def as_tensor(given: Any, name: str, dtype: Any = None) -> Tensor:
    """A tensor as it is, or an array as a constant. A list of integers gets `dtype`."""
    if isinstance(given, Tensor):
        return given
    if dtype is not None and not isinstance(given, np.ndarray):
        values = _numbers(given, "iu", name)
        narrow = values.astype(scalar_dtype(dtype, name))
        given = narrow if np.array_equal(narrow, values) else values
    return constant(given, name)


def integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TenfoldTypeError(f"{what} must be an integer, not {value!r}") from None


def _numbers(given: Any, kinds: str, what: str) -> NDArray[Any]:
    def known(item: Any) -> Any:
        if isinstance(item, Tensor):
            return item.op.value if isinstance(item.op, ConstantOp) else None
        return item

    items = list(map(known, given)) if isinstance(given, list | tuple) else known(given)
    try:
        array = np.asarray(items)
    except ValueError:  # A ragged list.
        array = np.asarray(None)
    if array.size and array.dtype.kind not in kinds:
        kind = "numbers" if "f" in kinds else "integers"
        found = repr(given) if array.dtype == object else f"values of {array.dtype}"
        raise TenfoldTypeError(f"{what} takes {kind} that are known now, not {found}")
    return array


def _int32s(given: Any, what: str) -> NDArray[np.int32]:
    values = _numbers(given, "iu", what)
    if not np.array_equal(narrow := values.astype(np.int32), values):
        raise TenfoldValueError(f"{what} must fit int32, and is {given!r}")
    return narrow
