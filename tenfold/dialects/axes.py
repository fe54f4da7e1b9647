"""The trait of the ops that can work with their axes in any order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.traits import OpTrait

from tenfold.dialects.operator import OperatorOp, Options, Shaped


@dataclass(frozen=True)
class AxisMap(OpTrait):
    """Says which of an op's inputs and properties refer to the axes of its data.

    With the data transposed and those properties renumbered, the op gives the same elements,
    transposed. `nn-choose-layouts` moves transposes across such an op.
    """

    data: int | None = None
    """How many of the first inputs are data, if not all. They may broadcast."""
    axes: tuple[str, ...] = ()
    """The properties that hold the number of an axis, or a list of them."""
    per_axis: tuple[str, ...] = ()
    """The properties that have one entry for each axis."""

    def preferred_order(self, op: OperatorOp) -> tuple[int, ...] | None:
        """The order of its data's axes in which the op is fastest, or `None` if any will do."""
        return None

    def renumbered(self, op: OperatorOp, order: Sequence[int]) -> Options:
        """The op's properties for data whose axis n is what axis `order[n]` is now."""
        options: dict[str, Any] = dict(op.options)
        for name in self.axes:
            is_list = isinstance(old := options[name], tuple)
            new = tuple(order.index(axis % len(order)) for axis in (old if is_list else [old]))
            options[name] = new if is_list else new[0]
        for name in self.per_axis:
            entries = tuple(options[name][axis] for axis in order)
            options[name] = "".join(entries) if isinstance(options[name], str) else entries
        return options

    def result_order(self, op: OperatorOp, order: Sequence[int]) -> tuple[int, ...]:
        """The order of the result for data in `order`. A reduction may drop its `axes`."""
        if len(op.result.shape) == len(order):
            return tuple(order)
        kept = [axis for axis in order if axis not in op.options[self.axes[0]]]
        return tuple(map(sorted(kept).index, kept))


@dataclass(frozen=True)
class ChannelsLast(AxisMap):
    """For an op that slides a window, and is fastest with the channels innermost.

    It has a `data_layout` such as `"NCHW"`. Or else the window slides along its `axes`, and the
    last of two or more other axes is the channels.
    """

    def preferred_order(self, op: OperatorOp) -> tuple[int, ...]:
        axes = range(len(op.result.shape))
        if layout := op.options.get("data_layout"):
            return tuple(sorted(axes, key=lambda axis: "NDHWC".index(layout[axis])))
        others = [axis for axis in axes if axis not in op.options["axes"]]
        return tuple(sorted(axes, key=lambda axis: axis in others[1:][-1:]))


@dataclass(frozen=True)
class ParameterAxes(AxisMap):
    """For an element-wise op whose parameters may run along one axis of each input."""

    parameters: tuple[tuple[str, ...], ...] = ()
    """For each input, the properties that follow its entry in `axes`."""

    def renumbered(self, op: OperatorOp, order: Sequence[int]) -> Options:
        options, rank = dict(op.options), len(order)
        for value, name, names in zip(op.inputs, self.axes, self.parameters, strict=True):
            if any(options[each].ndim for each in names):
                own_rank = len(Shaped.of(value).shape)
                options[name] = order.index(options[name] % own_rank + rank - own_rank) - rank
            else:
                options[name] = -1
        return options
