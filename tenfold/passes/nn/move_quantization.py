"""nn-move-quantization: the ops that only choose among elements work on the integers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tenfold.analysis.chains import Chain, producer
from tenfold.analysis.constants import Value, can_evaluate, compact, scale_and_zero_point
from tenfold.analysis.interpreter import Array, Floats
from tenfold.analysis.ranges import Range
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import AS_LEVELS, IN_LISTS
from tenfold.dialects.nn.base import BYTES, is_float
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.language.te import Expr
from tenfold.operators.levels import centred
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.output_quantizer import Quantizer
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern

_MOST_STEPS = 16
"""More are no dequantisation, and would be copied again at each move of a long float graph."""


class HoistQuantize(GraphPattern):
    """`quantize(concat(a, b))` becomes `concat(quantize(a), quantize(b))`."""

    ROOT = nn.ConcatOp

    def rewrite(self, op: nn.ConcatOp, edit: Editor) -> None:
        if (quantizer := Quantizer.after(op.output, self.graph.constants)) is None:
            return

        def joined(edit: Editor, name: str) -> Value:
            parts = {
                part: edit.copy(quantizer.ops[0], [edit.after_steps(part, quantizer.clips)])
                for part in dict.fromkeys(op.inputs)
            }
            return edit.call(nn.ConcatOp, [parts[part] for part in op.inputs], name, **op.options)

        quantizer.replace(edit, joined)


class SinkDequantize(GraphPattern):
    """`op(f(integers))` becomes `f(op(integers))` for a slice, a gather, a max pool, a concat, a
    pad with one of the levels, or a transpose that is a layer of levels."""

    ROOT = nn.NnOp

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if not (_selects(op) or isinstance(op, nn.PoolOp | nn.PadOp | nn.ConcatOp)):
            return
        if not is_float(op.result.dtype):
            return
        parts = op.inputs if isinstance(op, nn.ConcatOp) else op.inputs[:1]
        chains, others = [self.graph.chain(part) for part in parts], [*op.inputs[len(parts) :]]
        if not chains[0].dtype.startswith(("int", "uint")) or len(chains[0].steps) > _MOST_STEPS:
            return
        if not self._commutes(op, chains):
            return
        if isinstance(op, nn.PadOp):
            for chain in (*self._from_bits(chains[0]), chains[0]):
                if (level := self._level(chain, self.graph.constants[others[0]])) is not None:
                    chains, others = [chain], [edit.constant(level, f"{op.label.data}.fill")]
                    break
            else:
                return
        elif _selects(op):
            chains = self._from_bits(chains[0]) or chains
        integers = edit.copy(op, [*map(edit.moved_source, chains), *others])
        if op.attributes.pop(AS_LEVELS, None) is not None:
            edit.move_layer(integers)
        edit.replace(edit.after_steps(integers, chains[0].steps))

    def _commutes(self, op: OperatorOp, chains: list[Chain]) -> bool:
        first, constants = chains[0], self.graph.constants
        if _selects(op):
            return first.is_uniform and op.output not in constants
        if isinstance(op, nn.PoolOp):
            return op.is_max_of_data and self._keeps_order(op, first)
        if isinstance(op, nn.PadOp):
            return first.is_uniform and first.dtype in BYTES and op.inputs[1] in constants
        grids = {_grid(chain) for chain in chains}
        return len(grids) == 1 and None not in grids

    def _from_bits(self, chain: Chain) -> list[Chain]:
        """The same chain from the bools that its integers come from, if they do."""
        earlier = self.graph.chain(chain.source)
        if earlier.dtype != "bool" or not earlier.is_uniform:
            return []
        return [Chain(earlier.source, [*earlier.links, *chain.links])]

    def _level(self, chain: Chain, real: Array) -> Array | None:
        """The integer that the steps turn into `real`, as near as can be to those that occur."""
        if not all(can_evaluate(step.op, Floats.COMPILED) for step in chain.steps):
            return None
        whole, (low, high) = Range.of(chain.dtype), self.graph.ranges[chain.source]
        codes = np.arange(whole.low, whole.high + 1)
        codes = codes[chain.at(codes.astype(chain.dtype), Floats.COMPILED) == real]
        if not codes.size:
            return None
        return np.asarray(codes[np.abs(codes - codes.clip(low, high)).argmin()], chain.dtype)

    def _keeps_order(self, pool: nn.PoolOp, chain: Chain) -> bool:
        """Whether a larger integer is never a smaller value, by one function in each window."""
        axes = [axis - len(pool.result.shape) for axis in pool.options["axes"]]
        sizes = (x.shape[axis] for x in chain.parameters for axis in axes if -axis <= x.ndim)
        if any(size > 1 for size in sizes) or not chain.is_monotonic:
            return False
        return bool(np.less_equal(*map(chain.at, self.graph.ranges[chain.source])).all())


class GatherIntegers(GraphPattern):
    """A gather from a table with a scale for each row or column dequantises only what it takes."""

    ROOT = nn.GatherOp

    def rewrite(self, op: nn.GatherOp, edit: Editor) -> None:
        (table, indices), name = op.inputs, op.label.data
        decoder = producer(table, qnn.DequantizeOp)
        if not decoder or op.result.dtype != "float32" or op.output in self.graph.constants:
            return
        later = len(decoder.result.shape) - 1 - op.options["axis"]

        def taken(array: Array) -> Array | Value:
            if array.ndim == later + 1:
                return edit.call(nn.GatherOp, [edit.constant(array, name), indices], name, axis=0)
            ones = array.ndim - 2 + len(Shaped.of(indices).shape)
            return array if array.ndim <= later else array.reshape(-1, *[1] * ones)

        def real(level: Expr, scale: Expr, zero_point: Expr) -> Expr:
            return centred(level, zero_point).astype("float32") * scale

        scale, zero_point = map(compact, scale_and_zero_point(decoder))
        levels = edit.call(nn.GatherOp, [*decoder.inputs, indices], name, **op.options)
        parameters = taken(scale.astype(np.float32)), taken(zero_point)
        edit.replace(edit.elementwise(real, [levels, *parameters], name))


class RepeatDequantize(GraphPattern):
    """Each reader of dequantised bytes gets a `qnn.dequantize` of its own, so that layers pass
    each other the bytes and not the floats."""

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        for value in dict.fromkeys(op.inputs):
            shared = producer(value, qnn.DequantizeOp)
            if shared is None or shared.attributes.keys() - {IN_LISTS}:
                continue
            if value not in self.graph.constants and any(u.operation is not op for u in value.uses):
                own = edit.copy(shared, shared.inputs)
                op.operands = [own if each is value else each for each in op.operands]
                edit.rewriter.notify_op_modified(op)


class DropLevelsLayer(GraphPattern):
    """An op that is marked `tenfold.as_levels`, and must work on floats, is no layer."""

    def rewrite(self, op: OperatorOp, edit: Editor) -> None:
        if AS_LEVELS in op.attributes:
            edit.take_layer()


def _selects(op: OperatorOp) -> bool:
    """Whether the op only selects elements, and is more than a view. It can work on bits too."""
    is_view = isinstance(op, nn.ReshapeOp | nn.BroadcastOp | nn.TransposeOp)
    is_layer = isinstance(op, nn.TransposeOp) and AS_LEVELS in op.attributes
    return isinstance(op, nn.GatherOp) or (
        op.only_selects(op.options) and (is_layer or not is_view)
    )


def _grid(chain: Chain) -> tuple[str, float, int] | None:
    """The dtype, scale and zero point of bytes that are only dequantised."""
    if chain.dequantize is None:
        return None
    scale, zero_point = scale_and_zero_point(chain.dequantize)
    return chain.dtype, scale.item(), zero_point.item()


@dataclass(frozen=True)
class MoveQuantizationPass(GraphPass):
    """Moves dequantisation behind slices, gathers, max pools, pads with a level and concatenations,
    and onnxruntime's quantisation ahead of concatenations.

    A layer that is marked `tenfold.as_levels` passes to the op on the integers, or is no layer.
    Where `tenfold.match` is "onnxruntime" or "qonnx", no two ops share a `qnn.dequantize`.
    """

    name = "nn-move-quantization"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(HoistQuantize(graph), backward=True)
        graph.sweep(SinkDequantize(graph), GatherIntegers(graph), DropLevelsLayer(graph))
        if graph.is_onnx:
            graph.sweep(RepeatDequantize(graph))
