"""Where a sliding window goes along one axis."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tenfold.errors import TenfoldValueError
from tenfold.target.fpga.layers import window_positions

MAX_SPAN = 2**16
"""Of a window, a stride or a border."""


@dataclass(frozen=True)
class Window:
    """`kernel` cells, `dilation` apart, that slide over `size` cells and their padding."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    def __post_init__(self) -> None:
        for what in ("kernel", "stride", "dilation", "span"):
            if not 1 <= (value := getattr(self, what)) <= MAX_SPAN:
                raise TenfoldValueError(f"its {what} is {value}, which is not in 1 to {MAX_SPAN}")
        if not (0 <= self.before <= MAX_SPAN and 0 <= self.after <= MAX_SPAN):
            raise TenfoldValueError(
                f"its padding is {self.before} and {self.after}, which is not in 0 to {MAX_SPAN}"
            )

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def positions(self) -> int:
        """The size of the output along this axis."""
        padded = self.before + self.size + self.after
        if padded < self.span:
            raise TenfoldValueError(f"its window of {self.span} does not fit an axis of {padded}")
        return window_positions(padded, self.span, self.stride)

    def same(self, odd_first: bool = False) -> Window:
        """Padded to give ceil(size / stride) positions. An odd cell goes last by default."""
        positions = -(-self.size // self.stride)
        cells = max(0, (positions - 1) * self.stride + self.span - self.size)
        before = (cells + odd_first) // 2
        return replace(self, before=before, after=cells - before)
