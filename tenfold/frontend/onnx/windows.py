"""Reads the attributes that say how a window slides. Convolutions and pools share them."""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.dialects.windows import Window
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.nn.windows import window_options
from tenfold.frontend.onnx.call import Call
from tenfold.frontend.onnx.graph import damaged

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def spatial_sizes(call: Call) -> tuple[int, ...]:
    """Those of the first input, which is [N, C, ...]."""
    if len(shape := call.shape(0)) < 3:
        raise damaged(f"its input of shape {list(shape)} has no spatial axis")
    return shape[2:]


def stated_windows(call: Call, sizes: Sequence[int], kernel: Sequence[int]) -> list[Window]:
    """A window over each of `sizes`, by the attributes `strides`, `dilations` and `pads`."""
    rank = len(sizes)
    strides, dilations = (call.integers(n) or (1,) * rank for n in ("strides", "dilations"))
    pads = call.integers("pads") or (0,) * 2 * rank
    if {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise damaged(f"its kernel, strides, dilations or pads are not for {rank} axes")
    lists = sizes, kernel, strides, dilations, pads[:rank], pads[rank:]
    return [checks.checked_window(window) for window in map(Window, *lists)]


def sliding_windows(call: Call, kernel: Sequence[int]) -> list[Window]:
    """A window for each spatial axis of the first input, with `auto_pad` applied."""
    stated = windows = stated_windows(call, spatial_sizes(call), kernel)
    if (mode := call.choice("auto_pad", AUTO_PADS)) != "NOTSET":
        windows = [Window(each.size, each.taps, each.stride, each.dilation) for each in stated]
    if "SAME" in mode:
        windows = [each.same(mode == "SAME_LOWER") for each in windows]
    pads, chosen = (list(window_options(each)["padding"]) for each in (stated, windows))
    if any(pads) and pads != chosen:
        raise TenfoldValueError(
            f"its pads are {pads}, and its auto_pad gives {chosen}; "
            "export the model with only one of them"
        )
    padded = (*call.shape(0)[:2], *(each.padded_size for each in windows))
    checks.checked_size(padded, f"{call.name}.padded")
    return windows
