"""Where a sliding window goes along one axis. Convolutions and pools share it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from tenfold.symbolic.sizes import greater, lesser, smallest


@dataclass(frozen=True)
class Window:
    """`taps` cells, `dilation` apart, that slide by `stride` over `size` cells and the padding
    `before` and `after` them. The size and the padding may be open sizes."""

    size: Any
    taps: int
    stride: int = 1
    dilation: int = 1
    before: Any = 0
    after: Any = 0

    @property
    def span(self) -> int:
        """The cells from its first tap to its last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def padded_size(self) -> int:
        return self.before + self.size + self.after

    @property
    def positions(self) -> int:
        """The size of the output along this axis. It is below 1 if the window does not fit."""
        return (self.padded_size - self.span) // self.stride + 1

    @property
    def reach(self) -> int:
        """The cells that it covers in all its positions, padding included."""
        return (self.positions - 1) * self.stride + self.span

    @property
    def always_meets_data(self) -> bool:
        """Whether it is certain that no position has only padding under its taps."""
        last_start, end = self.reach - self.span, self.before + self.size
        margins = self.span - self.before - 1, end - last_start - 1, self.size - self.dilation
        return min(map(smallest, margins)) >= 0

    def same(self, odd_first: bool = False) -> Window:
        """Padded to give ceil(size / stride) positions. An odd cell goes last by default."""
        positions = -(-self.size // self.stride)
        cells = greater(0, (positions - 1) * self.stride + self.span - self.size)
        before = (cells + odd_first) // 2
        return replace(self, before=before, after=cells - before)

    def overhang(self) -> int:
        """The cells that `ceil_mode` adds after the padding, for one more window that starts
        before the end of the data."""
        room = self.padded_size - self.span
        last = lesser(-(-room // self.stride), (self.before + self.size - 1) // self.stride)
        return greater(0, last * self.stride - room)
