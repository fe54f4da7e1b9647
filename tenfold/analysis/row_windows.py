"""How many rows of its inputs a layer reads for some rows of its result, with the channels last."""

from __future__ import annotations

from typing import Any, NamedTuple

from xdsl.ir import Operation

from tenfold.analysis.layers import Value, has_schedule, is_stage
from tenfold.dialects import nn, qnn
from tenfold.dialects.operator import OperatorOp, Shaped

_ROW = 1
_ROW_BY_ROW = (
    *(nn.ElementwiseOp, nn.LookupOp, nn.ThresholdOp, nn.PadOp, nn.ResizeOp),
    *(qnn.RequantizeOp, qnn.QuantizeOp, qnn.DequantizeOp, qnn.BinaryOp),
)


def height_of(layer: Operation) -> int:
    """The rows of its result, if that is one image of a constant size. Otherwise 0."""
    shape = list(Shaped.of(layer.results[0]).shape) if len(layer.results) == 1 else []
    is_image = len(shape) == 4 and all(isinstance(size, int) for size in shape[_ROW:])
    return shape[_ROW] if is_image and isinstance(layer, nn.LayerOp) and shape[2] > 1 else 0


def convolution_of(layer: Operation) -> OperatorOp | None:
    """Its only convolution, if it has one, works by rows, and has the channels last."""
    if row_windows(layer) is None:
        return None
    found = [op for op in layer.regions[0].ops if isinstance(op, nn.ConvOp | qnn.Conv2dOp)]
    return found[0] if len(found) == 1 else None


def _kernel(op: OperatorOp) -> dict[str, Any]:
    return dict(zip(op.options["kernel_layout"], Shaped.of(op.inputs[1]).shape, strict=True))


def is_depthwise(op: Any) -> bool:
    """Whether each channel of a convolution's result comes from that channel of its data."""
    return (
        isinstance(op, nn.ConvOp | qnn.Conv2dOp)
        and 1 < op.options["groups"] == _kernel(op)["O"]
        and _kernel(op)["I"] == 1
    )


def is_pointwise(op: OperatorOp | None) -> bool:
    return op is not None and op.options["groups"] == _kernel(op)["H"] == _kernel(op)["W"] == 1


class RowWindow(NamedTuple):
    span: float
    """The rows of an input that one row of the result reads."""
    stride: float
    """The step from one such span to the next."""


def row_windows(layer: Operation) -> dict[Value, RowWindow] | None:
    """The window of each of its inputs, or `None` if it does not work row by row."""
    if not height_of(layer) or has_schedule(layer):
        return None
    *ops, end = (block := layer.regions[0].block).ops
    inputs: dict[Value, Value] = dict(zip(block.args, layer.operands, strict=True))
    found: dict[Value, RowWindow] = {end.operands[0]: RowWindow(1, 1)}
    for op in filter(is_stage, reversed(ops)):
        source = inputs.get(op.operands[0]) if isinstance(op, nn.TransposeOp) else None
        if source is not None and not isinstance(source.owner, Operation):
            continue  # It brings one of the model's own inputs into the layout of a convolution.
        if (own := _window(op)) is None:
            return None
        span, stride = found[op.results[0]]
        window = RowWindow((span - 1) * own[1] + own[0], stride * own[1])
        found |= {tensor: max(found.get(tensor, window), window) for tensor in op.operands}
    return {outer: found[inner] for inner, outer in inputs.items() if inner in found}


def _window(op: Any) -> tuple[float, float] | None:
    if not isinstance(op, OperatorOp) or len(op.result.shape) != 4:
        return None
    options, data = op.options, Shaped.of(op.inputs[0]).shape
    if isinstance(op, nn.ConvOp | qnn.Conv2dOp) and options["data_layout"] == "NHWC":
        span = (_kernel(op)["H"] - 1) * options["dilation"][0] + 1
        return None if options.get("winograd") else (span, options["strides"][0])
    if isinstance(op, nn.PoolOp) and tuple(options["axes"]) == (1, 2):
        return (options["window"][0] - 1) * options["dilation"][0] + 1, options["strides"][0]
    if isinstance(op, nn.ResizeOp) and isinstance(data[_ROW], int):
        return 2, data[_ROW] / op.result.shape[_ROW]
    is_beside = isinstance(op, nn.ConcatOp | qnn.ConcatenateOp) and options["axis"] % 4 != _ROW
    is_beside |= isinstance(op, nn.SliceOp) and _ROW not in options["axes"]
    return (1, 1) if is_beside or isinstance(op, _ROW_BY_ROW) else None
