"""Sizes the tile of accumulators that a product keeps in registers for its whole reduction."""

from __future__ import annotations

from dataclasses import dataclass

from tenfold.passes.sched.auto.choices import Choices
from tenfold.passes.sched.auto.editor import ceil_div
from tenfold.target.cpu import Target
from tenfold.target.isa import Dot

_MOST_ROWS, _MOST_VECTORS, _MOST_COLUMNS = 12, 8, 128


@dataclass(frozen=True)
class Tiles:
    """The tiles that could cover `height` by `length` sums, with `lanes` of them to a register.

    Operands that move with the columns are loaded as vectors, and the others are broadcast.
    """

    target: Target
    instruction: Dot
    height: int
    length: int
    lanes: int
    steps: int = 1
    """The instructions in one sum. It matters only beside the cost of an epilogue."""
    packed: bool = False
    """Whether the vector operand is padded to whole tiles, and always passes through registers."""
    accumulators: int = 1
    shared: int = 1
    private: int = 0
    """The vector operands that all rows share, and those that each row loads for itself."""
    temporaries: int = 0

    def pick_vectors(self, choices: Choices, key: str) -> int:
        """The width of the tile, in registers."""
        most = self.instruction.most_vectors if self.height > 1 else _MOST_VECTORS
        most = min(most, ceil_div(self.length, self.lanes), _MOST_COLUMNS // self.lanes)
        widths = [n for n in range(1, most + 1) if self._fits(1, n)] or [1]
        return choices.pick(key, min(widths, key=self._least_cycles), widths)

    def pick_rows(self, vectors: int, choices: Choices, key: str) -> int:
        heights = self._heights(vectors)
        return choices.pick(key, min(heights, key=lambda n: self._cycles(n, vectors)), heights)

    def _fits(self, rows: int, vectors: int) -> bool:
        held = self.shared if rows > 1 or self.packed else 0
        spare = self.instruction.spare_registers + self.private + self.temporaries
        registers = self.instruction.general_registers or self.target.vector_registers
        return vectors * (rows * self.accumulators + held) + spare <= registers

    def _heights(self, vectors: int) -> list[int]:
        most = min(_MOST_ROWS, self.height)
        return [rows for rows in range(1, most + 1) if self._fits(rows, vectors)] or [1]

    def _least_cycles(self, vectors: int) -> float:
        cycles = min(self._cycles(rows, vectors) for rows in self._heights(vectors))
        return cycles * (self.instruction.cost.odd_width if vectors.bit_count() > 1 else 1)

    def _cycles(self, rows: int, vectors: int) -> float:
        """For all the sums, in tiles of this size and the smaller ones at their edges."""
        registers = ceil_div(self.length, self.lanes)
        down, across = _pieces(self.height, rows), _pieces(registers, vectors)
        tails = self.instruction.cost.tail ** (len(down) * len(across))
        if self.packed:  # The last panel is as wide as the others.
            panel = sum(tall * self._tile_cycles(r, vectors) for tall, r in down)
            return ceil_div(registers, vectors) * panel * tails
        tiles = (tall * wide * self._tile_cycles(r, v) for tall, r in down for wide, v in across)
        return sum(tiles) * tails

    def _tile_cycles(self, rows: int, vectors: int) -> float:
        cost, loads = self.instruction.cost, vectors * (self.shared + rows * self.private)
        limits = (
            rows * vectors * cost.issue,
            cost.latency,
            (rows + loads) * cost.load_issue,
            vectors * self.target.vector_bits / 8 / cost.bandwidth,
        )
        step = max(limits) + rows * cost.broadcast + loads * cost.vector_load + cost.loop
        per_tile, per_row, per_register = cost.epilogue
        return self.steps * step + rows * (vectors * per_register + per_row) + per_tile


def _pieces(length: int, size: int) -> list[tuple[int, int]]:
    """How many pieces of which size a length is cut into."""
    whole, rest = divmod(length, size)
    return [(whole, size), (1, rest)] if rest else [(whole, size)]
