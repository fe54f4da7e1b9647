"""nn-fuse-qdq: a float operator between dequantize and quantize becomes onnxruntime's kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.analysis.chains import Chain
from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import short_name
from tenfold.dialects import nn, qnn
from tenfold.dialects.model_attributes import IN_LISTS
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.language.te import const, functions
from tenfold.language.te.nodes import Select
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.fuse_products import centred, real_sums
from tenfold.passes.nn.output_quantizer import Quantizer
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern
from tenfold.symbolic.sizes import Extent, Size, greater, largest, lesser

_BINARY = {"addf": qnn.AddOp, "subf": qnn.SubtractOp, "mulf": qnn.MulOp}
_MOST_TERMS = 2**23
"""More bytes than this could overflow an int32 sum."""


def _qdq_group(
    op: OperatorOp, graph: Graph, in_lists: bool
) -> tuple[list[Chain], Quantizer] | None:
    """The chain to each input and the quantiser, if onnxruntime fuses them with the op.

    It does not if the dtypes differ or a clip lies between. `in_lists` says whether its kernel
    takes a scale or a zero point that the file gives as a list.
    """
    quantizer = Quantizer.after(op.output, graph.constants)
    if quantizer is None or quantizer.clip or quantizer.is_ungrouped:
        return None
    if quantizer.in_lists and not in_lists:
        return None
    chains = [graph.chain(each) for each in op.inputs]
    for chain in chains:
        if chain.dequantize is None or chain.dtype != quantizer.dtype:
            return None
        if IN_LISTS in chain.dequantize.attributes and not in_lists:
            return None
    return chains, quantizer


class FuseBinary(GraphPattern):
    """A sum, a difference or a product of two tensors."""

    ROOT = nn.ElementwiseOp

    def rewrite(self, op: nn.ElementwiseOp, edit: Editor) -> None:
        first, *rest = op.body.ops
        kind = _BINARY.get(short_name(first))
        if not kind or len(rest) > 1 or tuple(first.operands) != op.body.block.args:
            return
        if not (group := _qdq_group(op, self.graph, in_lists=False)):
            return
        sides, quantizer = group
        swaps = _swaps(Shaped.of(op.inputs[0]).shape, op.result.shape) if kind is qnn.AddOp else 0

        def kernel(edit: Editor, chains: list[Chain], name: str) -> Value:
            options = quantizer.options
            for side, chain in zip(("lhs", "rhs"), chains, strict=True):
                options[f"{side}_scale"], options[f"{side}_zero_point"] = chain.parameters
            return edit.call(kind, list(map(edit.moved_source, chains)), name, **options)

        def fused(edit: Editor, name: str) -> Value:
            if not isinstance(swaps, Size):
                return kernel(edit, sides[::-1] if swaps else sides, name)
            inputs = (
                edit.call(nn.SizesOp, [], f"{name}.swaps", "int32", values=(swaps,)),
                kernel(edit, sides[::-1], f"{name}.swapped"),
                kernel(edit, sides, f"{name}.in_order"),
            )
            return edit.elementwise(lambda flag, a, b: Select(flag > 0, a, b), inputs, name)

        quantizer.replace(edit, fused)


def _swaps(lhs: tuple[Extent, ...], shape: tuple[Extent, ...]) -> Extent:
    """1 if QLinearAdd swaps its sides, and else 0. It does if the left one is repeated along the
    last long axis in memory. Only a call may tell whether an open axis is long.

    Between convolutions onnxruntime stores images channels last, as `nn-choose-layouts` does.
    """
    swaps: Extent = 1
    for own, size in zip((1,) * (len(shape) - len(lhs)) + lhs, shape, strict=True):
        is_long = greater(lesser(size - 1, 1), 0)
        swaps = greater(swaps, is_long) if own == 1 else lesser(swaps, 1 - is_long)
    return swaps


class FuseAveragePool(GraphPattern):
    """QLinearAveragePool averages floats, and adds the zero point before it rounds.

    It has no dilation, and would count an overhang as padding.
    """

    ROOT = nn.PoolOp

    def rewrite(self, op: nn.PoolOp, edit: Editor) -> None:
        options = op.options
        overhangs = options["count_padding"] and any(n != 0 for n in options["overhang"] or ())
        if options["kind"] != nn.Pooling.AVERAGE or overhangs or max(options["dilation"]) > 1:
            return
        if group := _qdq_group(op, self.graph, in_lists=False):
            to = group[1]

            def level(x: Any) -> Any:
                return to.nearest(x / to.scale + to.zero_point)

            to.replace(edit, lambda edit, name: edit.elementwise(level, [op.output], name))


class FuseSoftmax(GraphPattern):
    ROOT = nn.SoftmaxOp

    def rewrite(self, op: nn.SoftmaxOp, edit: Editor) -> None:
        if not (group := _qdq_group(op, self.graph, in_lists=True)):
            return
        (chain,), quantizer = group
        if (scale := chain.parameters[0]) <= 0:
            return
        options = {**op.options, **quantizer.options, "input_scale": scale}

        def fused(edit: Editor, name: str) -> Value:
            return edit.call(qnn.SoftmaxOp, [edit.moved_source(chain)], name, **options)

        quantizer.replace(edit, fused)


class FuseMean(GraphPattern):
    """The bytes of a mean are summed exactly, as integers, whether or not a quantiser follows."""

    ROOT = nn.ReduceOp

    def rewrite(self, op: nn.ReduceOp, edit: Editor) -> None:
        if not self.graph.is_onnx or op.kind.data != nn.Reduction.MEAN:
            return
        chain, name = self.graph.chain(op.inputs[0]), op.label.data
        count = math.prod(Shaped.of(op.inputs[0]).shape[axis] for axis in op.options["axes"])
        if not chain.dequantize or largest(count) > _MOST_TERMS or abs(chain.parameters[1]) > 255:
            return
        scale, zero_point = chain.parameters
        terms = centred(edit.moved_source(chain), int(zero_point), name, edit)
        sums = edit.call(nn.ReduceOp, [terms], f"{name}.sum", **{**op.options, "kind": "sum"})
        to = Quantizer.after(op.output, self.graph.constants)
        if to and to.gives_bytes and not isinstance(count, int):

            def requantized(x: Any) -> Any:
                """The steps of `qnn.requantize`, with a ratio that each call works out."""
                wider = const(to.scale, "float32") * const(count, "float32")
                level = functions.nearbyint(x.astype("float32") * (const(scale, "float32") / wider))
                return to.nearest(level + to.zero_point)

            to.replace(edit, lambda edit, name: edit.elementwise(requantized, [sums], name))
        elif to and to.gives_bytes:
            wider = np.asarray(np.float32(to.scale) * np.float32(count))
            to.replace(
                edit, lambda edit, name: to.requantized(edit, sums, scale, name, output_scale=wider)
            )
        else:
            total = real_sums(sums, scale, np.zeros(()), f"{name}.real", edit)
            edit.replace(edit.elementwise(lambda x: x / const(count, x.dtype), [total], name))


@dataclass(frozen=True)
class FuseQdqPass(GraphPass):
    """Gives sums, differences, products, average pools, means and softmax the arithmetic of
    onnxruntime's integer kernels, where a `qnn.quantize` after them has the rounding "ONNX".

    It runs after `nn-choose-layouts`, since the bits of a sum depend on the layout.
    """

    name = "nn-fuse-qdq"

    def rewrite(self, graph: Graph) -> None:
        patterns = (FuseBinary, FuseAveragePool, FuseSoftmax, FuseMean)
        graph.sweep(*(pattern(graph) for pattern in patterns))
