"""nn-to-bnn: layers whose values are all -1, 0 or 1 get the binarised kernels."""

from __future__ import annotations

from abc import ABC
from dataclasses import dataclass

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from tenfold.analysis.chains import Chain, Step, is_inner_layer, producer
from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import Floats
from tenfold.analysis.ranges import centred_rows
from tenfold.dialects import bnn, nn, qnn
from tenfold.dialects.conventions import dense_array, dense_attribute
from tenfold.dialects.operator import Shaped
from tenfold.dialects.sizes import open_axes_in
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern
from tenfold.target.fpga.layers import Mac, ThresholdType, Values, Window


def _is_ternary(value: Value, graph: Graph) -> bool:
    return Shaped.of(value).dtype == "int8" and graph.ranges[value].magnitude() <= 1


def _bits(value: Value, graph: Graph) -> Chain | None:
    """The chain from bools to `value`, if all that it does is turn them into -1 and 1."""
    chain = graph.chain(value)
    if chain.dtype != "bool" or len(chain.steps) != 1 or chain.parameters:
        return None
    return chain if chain.at([False, True], Floats.COMPILED).tolist() == [-1, 1] else None


class _BinarisedPattern(GraphPattern, ABC):
    """A `bnn` op has fixed sizes, so an op with open ones stays as it is."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.ROOT) and not open_axes_in(op):
            super().match_and_rewrite(op, rewriter)


class ToMaxPool(_BinarisedPattern):
    """A max pool over square blocks that do not overlap."""

    ROOT = nn.PoolOp

    def rewrite(self, op: nn.PoolOp, edit: Editor) -> None:
        options, (data,), name = op.options, op.inputs, op.label.data
        size = options["window"][0]
        blocks = {"kind": "max", "window": (size, size), "strides": (size, size)}
        blocks |= {"dilation": (1, 1), "padding": (0,) * 4}
        if any(options[key] != value for key, value in blocks.items()):
            return
        if len(op.result.shape) != 4 or any(options["overhang"] or ()) or 0 in options["axes"]:
            return
        if not _is_ternary(data, self.graph) or 0 in op.result.shape:
            return
        order = [0, *options["axes"], *({1, 2, 3} - set(options["axes"]))]
        chain = _bits(data, self.graph)
        images = edit.transpose(edit.moved_source(chain) if chain else data, order, name)
        pooled = edit.insert(bnn.MaxPoolOp(images, size), name)
        pooled = edit.transpose(pooled, np.argsort(order).tolist(), name)
        if chain and is_inner_layer(op):  # A bipolar layer is given as bools.
            edit.move_layer(pooled)
        edit.replace(edit.after_steps(pooled, chain.steps if chain else ()))


class ToMatvec(_BinarisedPattern):
    """A product with no bias. A convolution must be NHWC and OHWI, without groups or dilation."""

    ROOT = qnn.ProductOp

    def rewrite(self, op: qnn.ProductOp, edit: Editor) -> None:
        graph, options, name, (data, *others) = self.graph, op.options, op.label.data, op.inputs
        plain = {"groups": 1, "dilation": (1, 1), "data_layout": "NHWC", "kernel_layout": "OHWI"}
        if any(options.get(key, value) != value for key, value in plain.items()):
            return
        if options["input_zero_point"] or op.result.dtype != "int32" or len(op.result.shape) < 2:
            return
        if len(others) > 1 or others[0] not in graph.constants or not _is_ternary(data, graph):
            return
        weights = graph.constants[others[0]]
        if weights.itemsize > 1 or not weights.size or 0 in op.result.shape:
            return
        if np.abs(rows := centred_rows(weights, options["kernel_zero_point"])).max() > 1:
            return
        vectors = edit.moved_source(chain) if (chain := _bits(data, graph)) else data
        shape, flatten = Shaped.of(vectors).shape, producer(vectors, nn.ReshapeOp)
        images = Shaped.of(flatten.inputs[0]).shape if flatten else ()
        if isinstance(op, qnn.Conv2dOp):
            geometry = weights.shape[1:3], options["strides"], options["padding"]
            window = bnn.WindowOp(vectors, Window((shape[1], shape[2]), shape[3], *geometry))
            vectors = edit.insert(window, f"{name}.window")
        elif flatten and len(images) > len(shape) == 2 and images[:1] == shape[:1]:
            vectors = edit.insert(bnn.FlattenOp(flatten.inputs[0]), f"{name}.rows")
        values = Values.BIT if Shaped.of(vectors).dtype == "bool" else Values.TERNARY
        bits = 1 if rows.all() else 2
        matvec = bnn.MatvecOp(vectors, rows.astype(np.int8), Mac.DOT, values, weight_bits=bits)
        edit.replace(edit.insert(matvec, name))


class ToThreshold(GraphPattern):
    """Thresholds for each channel of a `bnn.matvec` that give bits or ternary values."""

    ROOT = nn.ThresholdOp

    def rewrite(self, op: nn.ThresholdOp, edit: Editor) -> None:
        options, matvec, name = op.options, op.inputs[0].owner, op.label.data
        table, signs = options["thresholds"], 1 if options["signs"] is None else options["signs"]
        if not isinstance(matvec, bnn.MatvecOp) or matvec.attributes or matvec.mac.data != Mac.DOT:
            return
        if (len(table), options["lowest"]) not in ((1, 0), (2, -1)):
            return
        weights = dense_array(matvec.weights)
        if weights.min() < -1 or any(np.prod(np.shape(x)[:-1]) > 1 for x in (table[0], signs)):
            return
        # Each threshold gets a layer of its own, since a kernel is made from a whole layer.
        signed, source = matvec.clone(), matvec.input.owner
        signed.weights = dense_attribute(weights * np.reshape(signs, (-1, 1)).astype(np.int8))
        if isinstance(source, bnn.WindowOp | bnn.FlattenOp) and not source.attributes:
            signed.operands = [edit.insert(source.clone(), matvec.input.name_hint or name)]
        sums = edit.insert(signed, matvec.result.name_hint or name)
        limits = np.broadcast_to(table.reshape(len(table), -1), (len(table), len(weights)))
        exceeded = np.ascontiguousarray(limits.T, np.int64) - 1
        levels = edit.insert(bnn.ThresholdOp(sums, exceeded, ThresholdType.S32), name)
        if (dtype := op.result.dtype) != Shaped.of(levels).dtype:
            self._pass_bits_on(op, levels, edit)
            levels = edit.elementwise(lambda bit: bit.astype(dtype), [levels], name)
        edit.replace(levels)

    def _pass_bits_on(self, op: nn.ThresholdOp, bits: Value, edit: Editor) -> None:
        """Where the levels 0 and 1 only become bools again, their readers get the bits instead."""
        for user in dict.fromkeys(use.operation for use in op.output.uses):
            step = Step.of(user, self.graph.constants)
            if not step or step.parameters or user.attributes or step.op.result.dtype != "bool":
                continue
            if step([0, 1], Floats.BINARY64).tolist() == [False, True]:
                step.op.output.replace_all_uses_with(bits)
                edit.rewriter.erase(user)


@dataclass(frozen=True)
class NnToBnnPass(GraphPass):
    """Rewrites `qnn` products, `nn.threshold` and max pools as `bnn` ops, where the graph proves
    that the data and the weights are all -1, 0 or 1. No result changes."""

    name = "nn-to-bnn"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(ToMaxPool(graph), ToMatvec(graph), ToThreshold(graph))
