"""loops-prefetch-weights: while a product reuses one panel of weights, it fetches the next."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import affine, func, memref, vector
from xdsl.dialects.builtin import AffineMapAttr, ModuleOp
from xdsl.ir import BlockArgument
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import ModulePass

from tenfold.dialects import native
from tenfold.dialects.conventions import argument_attributes, target_string
from tenfold.dialects.model_attributes import CONSTANT, LAYER
from tenfold.language.arithmetic import INDEX, InsertBefore, Value, lanes_of
from tenfold.passes.loops.extents import NestReader
from tenfold.passes.loops.structure import (
    Loop,
    as_loop,
    counter,
    element_bytes,
    enclosing_loops,
    functions,
    root_buffer,
    walk,
)
from tenfold.target.cpu import parse_target

_LINE_BYTES = 64
_SMALLEST_PANEL = 2 << 10


@dataclass(frozen=True)
class PrefetchWeightsPass(ModulePass):
    """Adds a `native.prefetch` to each reduction that reads packed weights, in a model whose
    constants do not fit the second cache.

    The first tile to use a panel would wait for memory, and the others would leave it idle. So
    each of the first few tiles asks for its share of the lines of the next panel.
    """

    name = "loops-prefetch-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = parse_target(target_string(op))
        constants = (each.type for each in op.ops if isinstance(each, memref.GlobalOp))
        if not target.has_os or sum(map(_bytes, constants)) <= target.l2_bytes:
            return
        for function in (each for each in functions(op) if LAYER in each.attributes):
            loads = defaultdict[tuple[Loop, Value], list[vector.LoadOp]](list)
            for load in (each for each in walk(function) if type(each) is vector.LoadOp):
                if (loop := as_loop(load.parent_op())) and _is_weights(load.base, function):
                    loads[loop, load.base].append(load)
            reader = NestReader()
            for (loop, _), found in loads.items():
                _prefetch(loop, found, reader)


def _bytes(type_: Any) -> int:
    return max(type_.element_count(), 0) * element_bytes(type_.element_type)


def _is_weights(buffer: Value, function: func.FuncOp) -> bool:
    root = root_buffer(buffer)
    if isinstance(root, BlockArgument) and root.block is function.body.block:
        return CONSTANT in argument_attributes(function, root.index)
    return isinstance(root.owner, memref.GetGlobalOp)


def _prefetch(terms: Loop, loads: list[vector.LoadOp], reader: NestReader) -> None:
    """The loops over terms must read one run of memory, and those around them read it again."""
    first: Any = loads[0]
    if len(first.indices) != 1:
        return
    offset, step = reader.read(first.indices[0]), sum(lanes_of(load.result) for load in loads)
    panel, loops = step, [terms, *enclosing_loops(terms)]
    while loops and (var := reader.variable(counter(loops[0]))) in offset.variables:
        if (offset.linear_in(var) or (0,))[0] != panel or not (trips := reader.trips(loops.pop(0))):
            return
        panel *= trips
    tiles: dict[Loop, int] = {}
    while loops and reader.variable(counter(loops[0])) not in offset.variables:
        tiles[loops[0]] = reader.trips(loops[0]) or 2
        loops.pop(0)
    line = _LINE_BYTES // element_bytes(first.base.type.element_type)
    if not tiles or panel // line * _LINE_BYTES < _SMALLEST_PANEL:
        return
    loop = max(tiles, key=lambda each: min(tiles[each], step // line))
    lines, code = -(-step // (line * tiles[loop])), InsertBefore(first)
    at, tile = AffineExpr.dimension(0), AffineExpr.dimension(1)
    for number in range(lines):
        ahead = AffineMap(2, 0, (at + tile * (lines * line) + (panel + number * line),))
        operands = [first.indices[0], counter(loop)]
        place = code.emit(affine.ApplyOp, operands, INDEX, map=AffineMapAttr(ahead))
        code.add(native.PrefetchOp(first.base, place, level=2))
