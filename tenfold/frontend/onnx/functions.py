"""The operators that are defined by other nodes: a file's local functions, and ONNX's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tenfold.errors import TenfoldValueError
from tenfold.frontend.models import checks
from tenfold.frontend.models.refusal import UNSUPPORTED
from tenfold.frontend.onnx.file import ModelFile, standard_opset
from tenfold.frontend.onnx.graph import Bindings, Node, read_attribute, read_body, text
from tenfold.language.operation import extents
from tenfold.language.te import Tensor


@cache
def _schema(operator: str, domain: str, opset: int) -> Any:
    """What the specification says about the operator, or `None`."""
    schemas = checks.require_extra("onnx.defs", "onnx")
    try:
        return schemas.get_schema(operator, min(max(opset, 0), 2**31 - 1), domain)
    except schemas.SchemaError:
        return None


@cache
def attribute_defaults(operator: str, domain: str, opset: int) -> Mapping[str, Any]:
    """From the specification, if it has the operator."""
    schema = _schema(operator, domain, opset)
    declared = schema.attributes if schema else {}
    return {name: read_attribute(each.default_value) for name, each in declared.items()}


def local_function(file: ModelFile, node: Node) -> Any:
    """The `FunctionProto` of the file that the node calls, or `None`."""
    return file.functions.get((node.domain, node.operator, node.overload))


def is_function(file: ModelFile, node: Node) -> bool:
    """Whether `function_body` may have a body for the node."""
    if local_function(file, node) is not None:
        return True
    schema = _schema(node.operator, node.domain, file.opset)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def function_body(
    file: ModelFile, node: Node, operands: Sequence[Any]
) -> tuple[ModelFile, list[str]]:
    """The body for these operands as a file of its own, and the attributes that it honours."""
    if (function := local_function(file, node)) is not None:
        defaults = {text(each.name): each for each in function.attribute_proto}
        honoured = [*map(text, function.attribute), *defaults]
    elif is_function(file, node):
        schema = _schema(node.operator, node.domain, file.opset)
        declared = {name: each.default_value for name, each in schema.attributes.items()}
        defaults = {name: value for name, value in declared.items() if value.type}
        function = _standard_function(schema, file.opset, node, defaults, operands)
        honoured = list(declared)
    else:
        raise TenfoldValueError(UNSUPPORTED)
    wanted = [number for number, name in enumerate(node.outputs) if name]
    graph = read_body(function, {**defaults, **node.bindings}, wanted)
    opset = standard_opset(function.opset_import) or file.opset
    return replace(file, opset=opset, graph=graph, datatypes={}), honoured


def _standard_function(
    schema: Any, opset: int, node: Node, defaults: Bindings, operands: Sequence[Any]
) -> Any:
    """ONNX may have a body for each of several operator sets. They all mean the same."""
    onnx = checks.require_extra("onnx", "onnx")
    versions = schema.context_dependent_function_opset_versions or schema.function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if not schema.has_context_dependent_function:
        return onnx.FunctionProto.FromString(schema.get_function_with_opset_version(version))
    proto = onnx.NodeProto(op_type=node.operator, input=node.inputs, output=node.outputs)
    for name, value in {**defaults, **node.bindings}.items():
        proto.attribute.append(value)
        proto.attribute[-1].name = name
    types = [_type(onnx, each).SerializeToString() for each in operands]
    build = schema.get_context_dependent_function_with_opset_version
    try:
        data = build(version, proto.SerializeToString(), types)
    except (RuntimeError, ValueError, IndexError, onnx.shape_inference.InferenceError):
        data = b""
    if not (function := onnx.FunctionProto.FromString(data)).node:
        raise TenfoldValueError(
            "ONNX defines no function for these attributes and types; replace the node"
        )
    return function


def _type(onnx: Any, operand: Any) -> Any:
    if not isinstance(operand, Tensor):
        return onnx.TypeProto()
    code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(operand.dtype))
    shape = [size if isinstance(size, int) else None for size in extents(operand)]
    return onnx.helper.make_tensor_type_proto(code, shape)
