"""How a saved model describes its inputs and outputs in JSON.

An open size is the text of its expression, and the entry "axes" has the range of each name in it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from tenfold.backend.saved import from_json
from tenfold.backend.tensors import TensorInfo
from tenfold.symbolic.sizes import open_axis, parse_extent


def saved_tensor(info: TensorInfo) -> dict[str, Any]:
    """Returns a tensor's saved fields. The format keeps spans in a separate, optional entry."""
    names = (each.name for each in fields(info) if each.name not in ("span", "open_sizes"))
    shape = [size if isinstance(size, int) else str(size) for size in info.extents]
    return {name: getattr(info, name) for name in names} | {"shape": shape}


def saved_axes(axes: Mapping[str, range]) -> list[tuple[str, int, int, int]]:
    return [(name, sizes.start, sizes.stop, sizes.step) for name, sizes in axes.items()]


def restored_tensors(details: Mapping[str, Any], role: str) -> list[TensorInfo]:
    """Reads the "inputs" or the "outputs" of a saved model's details."""
    limits = from_json(tuple[tuple[str, int, int, int], ...], details.get("axes", []))
    axes = [open_axis(name, range(*sizes)) for name, *sizes in limits]
    return [
        info.with_extents(
            [parse_extent(n, axes) if isinstance(n, str) else from_json(int, n) for n in info.shape]
        )
        for info in from_json(tuple[TensorInfo, ...], details[role])
    ]
