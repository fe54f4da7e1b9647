"""nn-simplify-indexing: a gather or a scatter whose constant indices form a box needs none."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import Array
from tenfold.dialects import nn
from tenfold.dialects.nn.indexing import Update
from tenfold.dialects.operator import OperatorOp, Shaped
from tenfold.passes.nn.editor import Editor
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern


def _places(op: OperatorOp, graph: Graph, sizes: tuple[int, ...]) -> Array | None:
    """The op's indices as rows for these axes, counted from the front. It is `None` unless they
    are constants inside those axes, and the op is left to run time."""
    indices, constants = op.inputs[1], graph.constants
    if not sizes or not all(isinstance(size, int) for size in sizes):
        return None
    if indices not in constants or op.output in constants or not constants[indices].size:
        return None
    rows = constants[indices].reshape(-1, len(sizes)).astype(np.int64)
    rows = np.where(rows < 0, rows + sizes, rows)
    return rows if ((rows >= 0) & (rows < sizes)).all() else None


def _sliced(edit: Editor, data: Value, parts: Mapping[int, range], name: str) -> Value:
    shape = Shaped.of(data).shape
    parts = {axis: part for axis, part in parts.items() if part != range(shape[axis])}
    lists = {
        "starts": tuple(part.start for part in parts.values()),
        "steps": tuple(part.step for part in parts.values()),
        "counts": tuple(map(len, parts.values())),
    }
    return edit.call(nn.SliceOp, [data], name, axes=tuple(parts), **lists) if parts else data


class GatherToSlice(GraphPattern):
    """Indices that are evenly spaced are a slice."""

    ROOT = nn.GatherOp

    def rewrite(self, op: nn.GatherOp, edit: Editor) -> None:
        data, axis, name = op.inputs[0], op.options["axis"], op.label.data
        if (rows := _places(op, self.graph, Shaped.of(data).shape[axis : axis + 1])) is None:
            return
        first, gaps = int(rows[0, 0]), np.diff(rows[:, 0])
        step = int(gaps[0]) if gaps.size else 1
        if step and (gaps == step).all():
            part = _sliced(edit, data, {axis: range(first, first + step * len(rows), step)}, name)
            edit.replace(edit.reshape(part, op.result.shape, name))


class ScatterToConcat(GraphPattern):
    """`x[a:b, c:d] = y`, as exporters write it: each place of a box once, in row-major order.

    The result is the updates, joined to what lies before and after them along each axis.
    """

    ROOT = nn.ScatterNdOp

    def rewrite(self, op: nn.ScatterNdOp, edit: Editor) -> None:
        (data, indices, updates), shape, name = op.inputs, op.result.shape, op.label.data
        depth = Shaped.of(indices).shape[-1]
        rows = _places(op, self.graph, shape[:depth])
        if rows is None or op.options["reduction"] != Update.NONE:
            return
        box = list(map(range, rows[0].tolist(), (rows[-1] + 1).tolist()))
        sizes = tuple(map(len, box))
        if math.prod(sizes) != len(rows):
            return
        if (rows - rows[0] != np.indices(sizes).reshape(depth, -1).T).any():
            return
        value = edit.reshape(updates, (*sizes, *shape[depth:]))
        for axis in reversed(range(depth)):
            sides = range(box[axis].start), range(box[axis].stop, shape[axis])
            before, after = (
                [_sliced(edit, data, dict(enumerate([*box[:axis], side])), f"{name}.kept")]
                if side
                else []
                for side in sides
            )
            if before or after:
                value = edit.call(nn.ConcatOp, [*before, value, *after], name, axis=axis)
        edit.replace(value)


@dataclass(frozen=True)
class SimplifyIndexingPass(GraphPass):
    """Turns an `nn.gather` at evenly spaced constant indices into a slice, and an `nn.scatter_nd`
    that replaces a box into concatenations. Those are plain copies, and other passes know them."""

    name = "nn-simplify-indexing"

    def rewrite(self, graph: Graph) -> None:
        graph.sweep(GatherToSlice(graph), ScatterToConcat(graph))
