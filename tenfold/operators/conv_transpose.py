"""The transposed convolution, as plain convolutions whose results are interleaved.

With a stride of 2, the even taps reach the even cells of the result, and the odd taps the odd ones.
Each such set of taps is a phase, and is a convolution of the data with a stride of 1. So no zeros
are put between the data's cells. The phases that have equally many taps are the channels of one
convolution, and an axis has at most two such bundles.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.products import transposed_windows
from tenfold.dialects.operator import Options
from tenfold.dialects.windows import Window
from tenfold.language.operation import extents, known_elements, shaped
from tenfold.language.te import Expr, Tensor, const, constant
from tenfold.language.te.operators import all_of, if_then_else
from tenfold.operators.formula import formula_of, stage
from tenfold.operators.products import conv
from tenfold.symbolic.sizes import greater, lesser, smallest


@dataclass(frozen=True)
class Bundle:
    """Along one axis, the phases that have `taps` taps each. A phase is named by its first tap.

    Position q of phase p lands on cell `q * stride + p * dilation` of the whole result.
    """

    window: Window
    phases: range
    taps: int

    @staticmethod
    def all(window: Window) -> list[Bundle]:
        period = window.stride // math.gcd(window.stride, window.dilation)
        taps, longer = divmod(window.taps, period)
        both = Bundle(window, range(longer), taps + 1), Bundle(window, range(longer, period), taps)
        return [bundle for bundle in both if bundle.phases and bundle.taps]

    @property
    def spacing(self) -> int:
        """Only every so many cells are reached by any tap."""
        return math.gcd(self.window.stride, self.window.dilation)

    @property
    def period(self) -> int:
        """The step between the taps of a phase, and the number of phases in all bundles."""
        return self.window.stride // self.spacing

    @property
    def dilation(self) -> int:
        """The step between the cells of the data that the taps of a phase read."""
        return self.window.dilation // self.spacing

    @property
    def needed(self) -> tuple[int, int]:
        """Bounds on the position that `locate` gives for a cell which is not cut off."""
        window = self.window
        lag = (self.period - 1) * window.dilation if self.dilation > 1 else 0
        last = window.before + window.size - 1
        return (window.before - lag) // window.stride, last // window.stride

    @property
    def padding(self) -> tuple[int, int]:
        """The zeros around the data that give its convolution the positions that are needed."""
        overlap, (first, last) = (self.taps - 1) * self.dilation, self.needed
        before = max(overlap - max(first, 0), 0)
        least = overlap + 1 - before - self.window.positions
        return before, greater(lesser(last + 1 - self.window.positions, overlap), greater(least, 0))

    def tap(self, step: Any, phase: Any) -> Any:
        """The tap of the kernel at a step of the convolution, for one of this bundle's phases."""
        return self.phases.start + phase + (self.taps - 1 - step) * self.period

    def locate(self, cell: Expr, positions: int) -> tuple[Expr, Expr, list[Expr]]:
        """For a cell of the result: its place among the convolution's `positions`, which of this
        bundle's phases it is, and the conditions under which it is one at all."""
        window, whole = self.window, cell + self.window.before
        phase = whole // self.spacing * pow(self.dilation, -1, self.period) % self.period
        position = (
            whole - phase * window.dilation if self.dilation > 1 else whole
        ) // window.stride
        start, (first, last) = (self.taps - 1) * self.dilation - self.padding[0], self.needed
        conditions = (
            (self.spacing > 1, whole % self.spacing < 1),
            (self.phases.start > 0, phase >= self.phases.start),
            (self.phases.stop < self.period, phase < self.phases.stop),
            (first < start, position >= start),
            (smallest(start + positions - last) <= 0, position < start + positions),
        )
        tests = [test for can_fail, test in conditions if can_fail]
        return position - start, phase - self.phases.start, tests


@formula_of(nn.ConvTransposeOp)
def conv_transpose(
    data: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    out_dtype: str,
    name: str,
    **geometry: Any,
) -> Tensor:
    """`geometry` holds the properties of `nn.conv_transpose`."""
    layout = geometry["data_layout"]
    windows = transposed_windows(shaped(data), shaped(weights), geometry)
    outputs = extents(weights)[geometry["kernel_layout"].index("O")]
    parts: list[tuple[dict[str, Bundle], Tensor]] = []
    for number, chosen in enumerate(product(*map(Bundle.all, windows.values()))):
        bundles, label = dict(zip(windows, chosen, strict=True)), f"{name}.phases{number}"
        parts.append(
            (bundles, _convolved(data, weights, bias, bundles, geometry, out_dtype, label))
        )

    def element(*index: Expr) -> Expr:
        at = dict(zip(layout, index, strict=True))
        value = const(0, out_dtype) if bias is None else bias(at["C"])
        for bundles, sums in reversed(parts):
            place, tests = dict(at), list[Expr]()
            channel = at["C"] // max(outputs, 1) if geometry["groups"] > 1 else 0
            for letter, bundle in bundles.items():
                positions = extents(sums)[layout.index(letter)]
                place[letter], phase, more = bundle.locate(at[letter], positions)
                channel, tests = channel * len(bundle.phases) + phase, tests + more
            place["C"] = channel * outputs + at["C"] % max(outputs, 1)
            read = sums(*place.values())
            value = if_then_else(all_of(*tests), read, value) if tests else read
        return value

    sizes = {letter: window.size for letter, window in windows.items()}
    sizes |= {"N": data.shape[layout.index("N")], "C": outputs * geometry["groups"]}
    return stage([sizes[letter] for letter in layout], element, name)


def _convolved(
    data: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    bundles: Mapping[str, Bundle],
    geometry: Options,
    out_dtype: str,
    name: str,
) -> Tensor:
    """The sums of these phases. A channel is a group, a phase of each axis, and then an output."""
    kernel = dict(zip(geometry["kernel_layout"], extents(weights), strict=True))
    groups, outputs = geometry["groups"], max(kernel["O"], 1)
    depth, phases = kernel["I"] // groups, math.prod(len(b.phases) for b in bundles.values())

    def weight(*index: Any) -> Sequence[Any]:
        *steps, source, channel = index
        place, rest = {"O": channel % outputs}, channel // outputs
        for (letter, bundle), step in reversed(list(zip(bundles.items(), steps, strict=True))):
            place[letter] = bundle.tap(step, rest % len(bundle.phases))
            rest = rest // len(bundle.phases)
        place["I"] = rest * depth + source
        return [place[letter] for letter in geometry["kernel_layout"]]

    def start(channel: Any) -> Sequence[Any]:
        return [channel // (phases * outputs) * outputs + channel % outputs]

    shape = [*(bundle.taps for bundle in bundles.values()), depth, groups * phases * kernel["O"]]
    before, after = zip(*(bundle.padding for bundle in bundles.values()), strict=True)
    return conv(
        data,
        _rearranged(weights, shape, weight, f"{name}.weights"),
        None if bias is None else _rearranged(bias, shape[-1:], start, f"{name}.bias"),
        out_dtype=out_dtype,
        name=name,
        data_layout=geometry["data_layout"],
        kernel_layout=f"{''.join(bundles)}IO",
        strides=(1,) * len(bundles),
        dilation=tuple(bundle.dilation for bundle in bundles.values()),
        padding=before + after,
        groups=groups,
    )


def _rearranged(tensor: Tensor, shape: Sequence[int], source: Any, name: str) -> Tensor:
    """The elements of `tensor` at `source(*index)`. A constant stays one, so it can be packed."""
    if (known := known_elements(tensor)) is None:
        return stage(shape, lambda *index: tensor(*source(*index)), name)
    return constant(known[tuple(source(*np.indices(shape, sparse=True)))], name)
