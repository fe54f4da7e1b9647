"""nn-fold-into-products: a float product takes over the scales, shifts and zeros around it."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tenfold.analysis.chains import Step, producer
from tenfold.analysis.constants import Value
from tenfold.analysis.interpreter import Array, Floats, Interpreter, short_name
from tenfold.dialects import nn
from tenfold.dialects.operator import Shaped
from tenfold.passes.nn.editor import Editor, shape_of
from tenfold.passes.nn.fold_padding import FoldPadding
from tenfold.passes.nn.rewriting import Graph, GraphPass, GraphPattern

_FOLDED = ("float32", "float64")


class Line(NamedTuple):
    """`x * scale + shift`, in binary64."""

    scale: Array
    shift: Array


def _line_of(step: Step) -> Line | None:
    """The step as a line, if it only adds constants, and multiplies and divides by them."""
    block, one, zero = step.op.regions[0].block, np.ones(()), np.zeros(())
    arguments = dict(zip(step.without_data(block.args), step.parameters, strict=True))
    fixed = Interpreter(block, Floats.BINARY64).values(arguments)
    lines: dict[Value, Line] = {block.args[step.position]: Line(one, zero)}
    for op in (op for op in step.scalar_ops if op.results[0] not in fixed):
        match short_name(op), [lines[x] if x in lines else fixed[x] for x in op.operands]:
            case "addf", [Line(scale, shift), other] | [other, Line(scale, shift)]:
                line = Line(scale, shift + other)
            case "subf", [Line(scale, shift), other]:
                line = Line(scale, shift - other)
            case "subf", [other, Line(scale, shift)]:
                line = Line(-scale, other - shift)
            case "mulf", [Line(scale, shift), other] | [other, Line(scale, shift)]:
                line = Line(scale * other, shift * other)
            case "divf", [Line(scale, shift), other]:
                line = Line(scale / other, shift / other)
            case _:
                return None
        lines[op.results[0]] = line
    return lines.get(block.last_op.operands[0]) if block.last_op else None


def _is_used_once(step: Step) -> bool:
    """Whether each value that depends on the data has one use, so no two of them meet."""
    value: Value = step.op.regions[0].block.args[step.position]
    while (user := value.get_user_of_unique_use()) is not None and user.results:
        value = user.results[0]
    return user is not None


class FoldLine(GraphPattern):
    """`product(x, w, b) * scale + shift` becomes `product(x, w * scale, b * scale + shift)`."""

    ROOT = nn.ElementwiseOp
    SYMBOLIC = True

    def rewrite(self, op: nn.ElementwiseOp, edit: Editor) -> None:
        constants, dtype = self.graph.constants, op.result.dtype
        if dtype not in _FOLDED or (step := Step.of(op, constants)) is None:
            return
        product: Any = producer(step.data, nn.ProductOp, symbolic=True)
        if product is None or not step.data.has_one_use() or not _is_used_once(step):
            return
        data, weights, *biases = product.inputs
        if Shaped.of(weights).dtype != dtype or not all(x in constants for x in product.inputs[1:]):
            return
        rank = len(op.result.shape)
        axis = rank - 1 if isinstance(product, nn.MatmulOp) else product.data_layout.data.index("C")
        with np.errstate(all="ignore"):
            line = _line_of(step)
            if line is None or any(_varies_beside(each, axis - rank) for each in line):
                return
            scale, shift = (np.broadcast_to(x.ravel(), op.result.shape[axis]) for x in line)
            bias = (shift + constants[biases[0]] * scale if biases else shift).astype(dtype)
            kernel = constants[weights]
            if scales := bool((scale != 1).any()):
                kernel = kernel * _along_outputs(product, scale.astype(dtype))
        if np.isfinite(bias).all() and (not scales or np.isfinite(kernel).all()):
            name = product.label.data
            weights = edit.constant(kernel, f"{name}.weights") if scales else weights
            inputs = [data, weights, edit.constant(bias, f"{name}.bias")]
            edit.replace(edit.copy(product, inputs, shape_of(op.output)))


class MultiplyScores(GraphPattern):
    """`matmul(a, b) / c` becomes `matmul(a, b) * (1 / c)`, where no weights could take the scale.

    So attention scales its scores. With a short sum, the division takes a sixth of the time.
    """

    ROOT = nn.ElementwiseOp
    SYMBOLIC = True

    def rewrite(self, op: nn.ElementwiseOp, edit: Editor) -> None:
        if op.result.dtype not in _FOLDED or (step := Step.of(op, self.graph.constants)) is None:
            return
        divides = any(short_name(each) == "divf" for each in step.scalar_ops)
        if not divides or not isinstance(step.data.owner, nn.MatmulOp) or not _is_used_once(step):
            return
        with np.errstate(all="ignore"):
            if (line := _line_of(step)) is None or line.scale.size != 1 or np.any(line.shift):
                return
            scale = line.scale.reshape(()).astype(op.result.dtype)
        if np.finfo(scale.dtype).tiny <= abs(scale) < np.inf:
            factor = edit.constant(scale, f"{op.label.data}.scale")
            edit.replace(edit.elementwise(operator.mul, [step.data, factor], op.label.data))


def _varies_beside(array: Array, axis: int) -> bool:
    """Whether it has several numbers along any other axis. That one is counted from the end."""
    return any(size > 1 for n, size in enumerate(array.shape, -array.ndim) if n != axis)


def _along_outputs(product: nn.ProductOp, numbers: Array) -> Array:
    """A number for each channel of the result, as an array that broadcasts to the weights."""
    if not isinstance(product, nn.ConvolutionOp):
        return numbers
    layout, table = product.kernel_layout.data, numbers[None, :]
    if isinstance(product, nn.ConvTransposeOp):
        groups, depth = product.options["groups"], Shaped.of(product.inputs[1]).shape
        table = numbers.reshape(groups, -1).repeat(depth[layout.index("I")] // groups, axis=0)
    table = table if layout.index("I") < layout.index("O") else table.T
    return np.expand_dims(table, [n for n, letter in enumerate(layout) if letter not in "IO"])


class FoldZeros(FoldPadding):
    """Only where the padded data is then never computed."""

    ROOT = nn.ConvOp

    def rewrite(self, op: Any, edit: Editor) -> None:
        if op.result.dtype in _FOLDED and op.inputs[0].has_one_use():
            super().rewrite(op, edit)


@dataclass(frozen=True)
class FoldIntoProductsPass(GraphPass):
    """Folds a scale and a shift for each channel, such as a batch normalisation, into the constant
    weights and the bias of the float product before them, and zeros into a convolution's padding.
    A product without constant weights is multiplied by a reciprocal where it was divided.

    That rounds differently, though alike on every target. So it works only in a module that has
    `tenfold.match`, which an importer wrote, and not across the end of a layer.
    """

    name = "nn-fold-into-products"

    def rewrite(self, graph: Graph) -> None:
        if graph.match:
            graph.sweep(FoldLine(graph), FoldZeros(graph, across_layers=False))
            graph.sweep(MultiplyScores(graph))
