"""TFLite_Detection_PostProcess: from the offsets and scores of anchors to a few boxes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenfold.dialects import nn
from tenfold.dialects.nn.base import BYTES
from tenfold.errors import TenfoldValueError
from tenfold.frontend.models.checks import checked_shape
from tenfold.frontend.nn import movement, reductions
from tenfold.frontend.nn.indexing import take
from tenfold.frontend.nn.ranking import top_k
from tenfold.frontend.qnn import operators as qnn
from tenfold.frontend.tflite.file import damaged
from tenfold.frontend.tflite.layer import Layer
from tenfold.frontend.tflite.operand import Operand
from tenfold.language.operation import call, extents
from tenfold.language.te import Expr, Tensor, const
from tenfold.operators.boxes import decoded_middle, decoded_reach
from tenfold.operators.quantised.expressions import where, within


class _Rows(NamedTuple):
    """For each row of the outputs, its anchor or else -1, its class and its score."""

    anchors: Tensor
    classes: Tensor
    scores: Tensor


def detection_postprocess(layer: Layer) -> list[Tensor]:
    """Gives the boxes, their classes, their scores and their count. The other rows hold zeros."""
    if len(layer.names) != 4:
        raise damaged(f"it has {len(layer.names)} outputs")
    boxes, name = _boxes(layer), layer.name
    scores = _scores(layer, extents(boxes)[0])
    most, each = _count(layer, "max_detections"), _count(layer, "max_classes_per_detection")
    checked_shape((1, most * each, 4), name)
    per_class = _count(layer, "detections_per_class", 100)
    if layer.flexbuffer.read("use_regular_nms"):
        rows = _regular(layer, boxes, scores, most, min(per_class, most))
    else:
        rows = _fast(layer, boxes, scores, most, each)

    def output(values: Tensor, anchors: Tensor, name: str) -> Tensor:
        def masked(x: Expr, anchor: Expr) -> Expr:
            return where(anchor < 0, const(0, "float32"), x.astype("float32"))

        values = layer.map(masked, values, anchors, name=f"{name}.masked")
        found, classes, *rest = extents(values)
        spare = each - classes if not layer.flexbuffer.read("use_regular_nms") else 0
        values = movement.pad(
            values, [(0, 0), (0, spare), *[(0, 0)] * len(rest)], 0, f"{name}.wide"
        )
        values = movement.reshape(
            values, (1, filled := found * (classes + spare), *rest), f"{name}.rows"
        )
        widths = [(0, 0), (0, most * each - filled), *[(0, 0)] * len(rest)]
        return movement.pad(values, widths, 0, name)

    anchors = movement.broadcast_to(rows.anchors, extents(rows.classes), f"{name}.anchors")
    chosen = take(boxes, _inside(layer, anchors, "corners"), 0, f"{name}.chosen")
    column = movement.reshape(anchors, (*extents(anchors), 1), f"{name}.column")
    found = layer.map(lambda x: (x >= 0).astype("float32"), rows.anchors, name=f"{name}.found")
    return [
        output(chosen, column, layer.names[0]),
        output(rows.classes, anchors, layer.names[1]),
        output(rows.scores, anchors, layer.names[2]),
        reductions.sum(found, 0, name=layer.names[3]),
    ]


def _fast(layer: Layer, boxes: Tensor, scores: Tensor, most: int, each: int) -> _Rows:
    """An anchor competes by its best score, whatever the class. It then gives its best classes."""
    name = layer.name
    anchors = _suppress(layer, boxes, reductions.max(scores, 1, name=f"{name}.best"), most)
    lines = take(scores, _inside(layer, anchors, "lines"), 0, f"{name}.lines")
    best, classes = top_k(lines, min(each, extents(scores)[1]), name=f"{name}.classes")
    return _Rows(movement.reshape(anchors, (most, 1), f"{name}.winners"), classes, best)


def _regular(layer: Layer, boxes: Tensor, scores: Tensor, most: int, per_class: int) -> _Rows:
    """Each class chooses its own boxes, and the best of all those are kept."""
    name, lines = layer.name, movement.transpose(scores, name=f"{layer.name}.lines")
    anchors = _suppress(layer, boxes, lines, per_class)
    own = call(nn.TakeAlongOp, [lines, _inside(layer, anchors, "own")], f"{name}.own", axis=1)
    own = layer.map(lambda x, n: where(n < 0, -math.inf, x), own, anchors, name=f"{name}.valid")
    own, anchors = (movement.reshape(x, (-1, 1), f"{x.name}.all") for x in (own, anchors))
    best, places = top_k(own, min(most, extents(own)[0]), 0, name=f"{name}.best")
    classes = layer.map(lambda place: place // per_class, places, name=f"{name}.classes")
    return _Rows(call(nn.TakeAlongOp, [anchors, places], f"{name}.winners", axis=0), classes, best)


def _suppress(layer: Layer, boxes: Tensor, scores: Tensor, count: int) -> Tensor:
    least, overlap = (_number(layer, f"nms_{what}_threshold") for what in ("score", "iou"))
    if not 0 < overlap <= 1:
        raise damaged(f"its nms_iou_threshold is {overlap:g}")
    checked_shape((*extents(scores)[:-1], count), layer.name)
    options = {"count": count, "least_score": least, "most_overlap": overlap}
    return call(nn.SuppressOp, [boxes, scores], f"{layer.name}.kept", None, **options)


def _inside(layer: Layer, anchors: Tensor, role: str) -> Tensor:
    """The anchors with 0 in the place of -1, so that each can serve as an index."""
    return layer.map(lambda n: within(n, 0, 2**31 - 1), anchors, name=f"{layer.name}.{role}.at")


def _boxes(layer: Layer) -> Tensor:
    """The corners [anchors, 4]. An anchor, like its offsets, starts with y, x, height and width."""
    offsets, anchors = _lines(layer, 0), _real(layer, layer.input(2).with_rank(2))
    if extents(anchors) != (extents(offsets)[0], 4) or extents(offsets)[1] < 4:
        raise damaged(
            f"it has offsets of the shape {list(extents(offsets))} for anchors of the shape "
            f"{list(extents(anchors))}"
        )

    def column(table: Tensor, n: int) -> Tensor:
        return movement.strided_slice(table, [n], [n + 1], None, [1], f"{table.name}.{n}")

    name, middles, reaches = layer.name, list[Tensor](), list[Tensor]()
    for n, letters in enumerate(("yh", "xw")):
        move, growth = (np.array(_number(layer, f"{x}_scale"), np.float32) for x in letters)
        size, label = column(anchors, n + 2), f"{name}.{letters[0]}"
        middles.append(
            layer.map(
                decoded_middle, column(offsets, n), move, column(anchors, n), size, name=label
            )
        )
        reaches.append(
            layer.map(decoded_reach, column(offsets, n + 2), growth, size, name=f"{label}.reach")
        )
    sides = [
        layer.map(combine, middles[n], reaches[n], name=f"{name}.{combine.__name__}{n}")
        for combine in (operator.sub, operator.add)
        for n in (0, 1)
    ]
    return movement.concatenate(sides, 1, f"{name}.corners")


def _scores(layer: Layer, anchors: int) -> Tensor:
    """[anchors, classes], without the background's, which may come first."""
    scores, classes = _lines(layer, 1), _count(layer, "num_classes")
    rows, columns = extents(scores)
    if rows != anchors or columns - classes not in (0, 1):
        raise damaged(
            f"it has {rows} x {columns} scores for {anchors} anchors and {classes} classes"
        )
    return movement.strided_slice(scores, [-classes], [columns], None, [1], f"{layer.name}.scores")


def _lines(layer: Layer, position: int) -> Tensor:
    """An input that has a line for each anchor."""
    data = layer.input(position).with_rank(3)
    if data.shape[0] != 1:
        raise TenfoldValueError("it takes one image at a time; load the model with a batch of 1")
    return movement.reshape(_real(layer, data), data.shape[1:], f"{layer.name}.lines{position}")


def _real(layer: Layer, data: Operand) -> Tensor:
    if layer.input(data.position, ("float32", *BYTES, "int16")).dtype == "float32":
        return data.tensor
    given, name = data.quantization, f"{layer.name}.real{data.position}"
    return qnn.dequantize(data.tensor, given.scale, given.zero_point, name=name)


def _number(layer: Layer, key: str, default: Any = None) -> float:
    value = layer.flexbuffer.read(key, default)
    if not isinstance(value, int | float) or math.isnan(value):
        raise damaged(f"its option {key} is missing, or is no number")
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _count(layer: Layer, key: str, default: int | None = None) -> int:
    if not 1 <= (value := _number(layer, key, default)) <= 2**24:
        raise damaged(f"its option {key} is {value:g}")
    return int(value)


CONVERTERS: dict[str, Callable[[Layer], list[Tensor]]] = {
    "TFLite_Detection_PostProcess": detection_postprocess
}
