"""Chooses how many lanes each layer gets."""

from __future__ import annotations

from dataclasses import dataclass
from math import isqrt, prod

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from tenfold.dialects import bnn
from tenfold.dialects.conventions import source_location
from tenfold.errors import TenfoldValueError
from tenfold.target.fpga.layers import WORD_BITS


@dataclass(frozen=True)
class FoldPass(ModulePass):
    """Gives each `bnn.matvec` the fewest lanes (PE x SIMD) that do an image in `cycles` cycles.

    Layers run concurrently, so the budget holds for each and they are chosen independently. Of
    equal foldings the one with the widest SIMD wins, since it has the fewest words to load.
    """

    name = "bnn-fold"

    cycles: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layers = [layer for layer in op.walk() if isinstance(layer, bnn.MatvecOp)]
        foldings = [self._choose(number, layer) for number, layer in enumerate(layers)]
        for layer, (pe, simd) in zip(layers, foldings, strict=True):
            layer.pe, layer.simd = IntegerAttr(pe, i64), IntegerAttr(simd, i64)

    def _choose(self, number: int, layer: bnn.MatvecOp) -> tuple[int, int]:
        rows, columns = layer.weights.get_shape()
        products = rows * prod(layer.input_shape)
        widths = [s for s in _divisors(columns) if s * layer.weight_bits.value.data <= WORD_BITS]
        fast_enough = [
            (pe, simd)
            for pe in _divisors(rows)
            for simd in widths
            if products <= self.cycles * pe * simd
        ]
        if not fast_enough:
            raise TenfoldValueError(
                f"layer {number} cannot be folded into {self.cycles} cycles: at its widest, "
                f"PE {rows} and SIMD {max(widths)}, it takes {products // (rows * max(widths))}. "
                "Allow at least that many",
                source_location(layer),
            )
        return min(fast_enough, key=lambda folding: (prod(folding), folding[0]))


def _divisors(number: int) -> set[int]:
    small = [d for d in range(1, isqrt(number) + 1) if number % d == 0]
    return {*small, *(number // d for d in small)}
