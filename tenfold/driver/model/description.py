"""Checks that a function is a model, and reads its inputs, outputs and layers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import DenseArrayBase, DenseIntOrFPElementsAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation

from tenfold.analysis.dominance import check_dominance
from tenfold.analysis.index.reader import IndexReader
from tenfold.analysis.layers import (
    Value,
    inputs_of,
    layer_name,
    layer_ops,
    marked_layers,
    returned,
    used_by,
)
from tenfold.analysis.limits import check_shape
from tenfold.analysis.schedule.definition import is_index, is_tensor
from tenfold.analysis.schedule.program import argument_name
from tenfold.analysis.spans import Span, hull, quantised_span
from tenfold.backend.tensors import TensorInfo
from tenfold.dialects import bnn, sched, te
from tenfold.dialects.conventions import (
    NAME,
    argument_attributes,
    dtype_of,
    result_attributes,
    source_location,
)
from tenfold.dialects.model_attributes import (
    FILE_ORDER,
    FILE_SHAPE,
    LAYER,
    LEVELS,
    OPERATOR,
    SOURCE_TENSOR,
    SPAN,
    Quantization,
)
from tenfold.errors import TenfoldValueError


@dataclass(frozen=True)
class LayerInfo:
    name: str
    operator: str
    """What the model's file calls it."""
    inputs: tuple[str, ...]
    """The layers and model inputs that it reads."""
    output: TensorInfo
    multiply_adds: int
    constant_bytes: int
    source: int | str | None
    """The output's number or name in the model's file."""


def check_model(function: func.FuncOp) -> None:
    """Refuses a function that cannot be called with arrays of known shapes."""
    if not returned(function):
        raise TenfoldValueError("a model must return at least one tensor")
    for value in (*function.args, *returned(function)):
        if not is_tensor(value):
            raise TenfoldValueError(
                f"a model takes and returns only tensors, but %{value.name_hint} is {value.type}; "
                "make it a tensor of rank 0"
            )
    check_dominance(function.body.block)
    defined = [*function.args, *(result for op in function.body.ops for result in op.results)]
    for value in filter(is_tensor, defined):
        type_ = te.tensor_type(value)
        if not type_.has_static_shape():
            raise TenfoldValueError(
                f"a model has fixed shapes, but %{value.name_hint} is a {type_}; "
                "write the sizes out"
            )
        check_shape(f"%{value.name_hint}", type_.get_shape())
    marks = [name for op in function.body.ops if (name := layer_name(op))]
    for kind, names in (("layers", marks), ("inputs", list(map(argument_name, function.args)))):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise TenfoldValueError(f"two {kind} are named {twice[0]!r}; rename one")
    for op in function.body.ops:
        if LAYER in op.attributes and not (layer_name(op) and _is_computed(op)):
            message = f"{LAYER} must be a name, on an op that computes a tensor"
            raise TenfoldValueError(message, source_location(op))


def check_layouts(function: func.FuncOp) -> None:
    """A schedule must not change what the caller sees."""
    outside = {*function.args, *returned(function)}
    for op in function.body.ops:
        if isinstance(op, sched.TransformLayoutOp) and op.stage in outside:
            raise TenfoldValueError(
                "a schedule cannot transform the layout of a model's input or output; "
                "transform a cache_read or cache_write of it instead",
                source_location(op),
            )


def _is_computed(op: Operation) -> bool:
    is_leaf = isinstance(op, sched.Primitive | te.ConstantOp | te.StateOp)
    return bool(op.results) and is_tensor(op.results[0]) and not is_leaf


def mark_layers(function: func.FuncOp) -> None:
    """Where a file names no layers, each op is one, except for the steps of a scan."""
    if marked_layers(function):
        return
    taken, numbers = set(map(argument_name, function.args)), Counter[str]()
    in_scan: set[Operation] = set()
    for op in function.body.ops:
        feeds_on_state = any(value.owner in in_scan for value in used_by(op))
        if isinstance(op, te.StateOp) or (feeds_on_state and not isinstance(op, te.ScanOp)):
            in_scan.add(op)
        elif _is_computed(op):
            name = stem = (op.label.data if isinstance(op, te.TensorOp) else "") or op.name
            while name in taken:
                numbers[stem] += 1
                name = f"{stem}_{numbers[stem]}"
            taken.add(name)
            op.attributes[LAYER] = StringAttr(name)


def input_infos(function: func.FuncOp) -> tuple[TensorInfo, ...]:
    infos: list[TensorInfo] = []
    for value in function.args:
        attributes = argument_attributes(function, value.index)
        info = _info(argument_name(value), value, attributes)
        span = _span(info, attributes[SPAN]) if SPAN in attributes else quantised_span(value)
        infos.append(replace(info, span=span))
    return tuple(infos)


def _span(info: TensorInfo, attribute: Attribute) -> Span:
    match attribute.get_values() if isinstance(attribute, DenseArrayBase) else ():
        case (float(low), float(high)) if info.dtype == "float32" and hull([(low, high)]):
            return low, high
        case _:
            raise TenfoldValueError(
                f"{SPAN} of {info.name!r} must be array<f64: lowest, highest>, on a tensor of f32"
            )


def output_infos(function: func.FuncOp) -> tuple[TensorInfo, ...]:
    infos: list[TensorInfo] = []
    for position, value in enumerate(returned(function)):
        own = value.owner.attributes if isinstance(value.owner, Operation) else {}
        attributes = {**own, **result_attributes(function, position)}
        name = attributes.get(NAME, attributes.get(LAYER))
        name = name.data if isinstance(name, StringAttr) else f"output{position}"
        infos.append(_info(name, value, attributes))
    return tuple(infos)


def _info(name: str, value: Value, attributes: Mapping[str, Attribute]) -> TensorInfo:
    type_, found = te.tensor_type(value), Quantization.of(attributes)
    info = TensorInfo(name, dtype_of(type_.element_type), type_.get_shape())
    if LEVELS in attributes:
        info = replace(info, levels=_levels(info, attributes[LEVELS]))
    return info if found is None else replace(info, scale=found.scale, zero_point=found.zero_point)


def _levels(info: TensorInfo, attribute: Attribute) -> tuple[int, int, int]:
    match attribute.get_values() if isinstance(attribute, DenseArrayBase) else ():
        case (int(low), int(high), int(step)) if (
            info.dtype == "float32" and step > 0 and -(2**24) <= low < high <= 2**24
        ) and (high - low) % step == 0:
            return low, high, step
        case _:
            raise TenfoldValueError(
                f"{LEVELS} of {info.name!r} must be array<i64: lowest, highest, step>, "
                "on a tensor of f32 that can hold those numbers"
            )


class FileLayout(NamedTuple):
    """The file's tensor is `stored.transpose(order).reshape(shape)`."""

    order: tuple[int, ...]
    shape: tuple[int, ...]


def file_layout(layer: Operation) -> FileLayout | None:
    """How the layer's output differs from the tensor in the model's file, if it does."""
    found = [layer.attributes.get(name) for name in (FILE_ORDER, FILE_SHAPE)]
    if found == [None, None]:
        return None
    type_ = te.tensor_type(layer.results[0])
    arrays = [
        tuple(map(int, each.get_values())) for each in found if isinstance(each, DenseArrayBase)
    ]
    if (
        len(arrays) < len(found)
        or sorted(arrays[0]) != list(range(type_.get_num_dims()))
        or min(arrays[1], default=0) < 0
        or math.prod(arrays[1]) != type_.element_count()
    ):
        raise TenfoldValueError(
            f"{FILE_ORDER} and {FILE_SHAPE} of layer {layer_name(layer)!r} must be an order of the "
            f"axes of its {type_} and a shape with as many elements"
        )
    return FileLayout(*arrays)


def layer_infos(function: func.FuncOp) -> dict[str, LayerInfo]:
    """A constant or an op that several layers share counts for the first."""
    names: dict[Value, str] = {value: argument_name(value) for value in function.args}
    counted: set[Operation] = set()
    infos: dict[str, LayerInfo] = {}
    for name, last in marked_layers(function).items():
        ops = layer_ops(last)
        own = [op for op in ops if op not in counted]
        counted.update(own)
        operator, source = last.attributes.get(OPERATOR), last.attributes.get(SOURCE_TENSOR)
        source = source.value.data if isinstance(source, IntegerAttr) else source
        source = source.data if isinstance(source, StringAttr) else source
        output, layout = _info(name, last.results[0], last.attributes), file_layout(last)
        infos[name] = LayerInfo(
            name,
            operator.data if isinstance(operator, StringAttr) else last.name,
            tuple(names[value] for value in inputs_of(ops)),
            output if layout is None else replace(output, shape=layout.shape),
            sum(map(multiply_adds, own)),
            sum(map(_constant_bytes, own)),
            source if isinstance(source, int | str) else None,
        )
        names.update(dict.fromkeys(last.results, name))
    return infos


def _constant_bytes(op: Operation) -> int:
    """Binarised weights count as the bits that they are packed into."""
    if isinstance(op, bnn.MatvecOp):
        return -(-math.prod(op.weights.get_shape()) * op.weight_bits.value.data // 8)
    held = op.properties.values() if isinstance(op, te.ConstantOp | bnn.LayerOp) else ()
    return sum(len(each.data.data) for each in held if isinstance(each, DenseIntOrFPElementsAttr))


def multiply_adds(op: Operation) -> int:
    """The terms of a sum of products, those that fall on padding included; otherwise 0."""
    extents: list[int | None] = []
    if isinstance(op, bnn.MatvecOp):
        extents = [op.weights.get_shape()[1]]
    elif isinstance(op, te.Operator):
        extents = [size if isinstance(size, int) else None for _, size in op.reduction_axes()]
    elif isinstance(op, te.ComputeOp) and (reduction := op.reduction) is not None:
        products = (e for e in reduction.term.walk() if isinstance(e, arith.MuliOp | arith.MulfOp))
        if any(not is_index(product.result) for product in products):
            bounds = list(map(IndexReader().read, reduction.bounds))
            extents = [(b - a).value for a, b in zip(bounds[::2], bounds[1::2], strict=True)]
    if not extents:
        return 0
    terms = math.prod(max(extent or 0, 0) for extent in extents)
    return te.tensor_type(op.results[0]).element_count() * terms
