"""What the `qnn` ops on tensors share: one syntax, and typing rules that need no IR."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    ParsePropInAttrDict,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from tenfold.dialects import te
from tenfold.dialects.conventions import ELEMENT_TYPES, dense_array, dense_attribute, dtype_of
from tenfold.dialects.te.base import require, verify_tensors

Options = Mapping[str, Any]
"""An op's properties as Python values: text, an integer, a tuple of integers, or an array."""

SYNTAX = (
    "$label `(` $inputs `)` (` ` `[` $sizes^ `]`)? attr-dict `:` functional-type($inputs, $output)"
)


class Rounding(StrEnum):
    """Whose arithmetic an op reproduces."""

    UPWARD = "UPWARD"
    """TVM: one rounding, with halves going up."""
    TONEAREST = "TONEAREST"
    """TVM: one rounding, with halves going away from zero."""
    TFLITE_DOUBLE = "TFLITE_DOUBLE"
    """TFLite's classic kernels: one rounding after the multiplication and one after the shift."""
    TFLITE_SINGLE = "TFLITE_SINGLE"
    """TFLite built for single rounding. It is `UPWARD` on scales of 64 bits."""
    TFLITE_FLOAT = "TFLITE_FLOAT"
    """LiteRT's fully connected layer: a float64 product, with halves going away from zero."""
    ONNX = "ONNX"
    """A float32 product, with halves going to even."""

    @property
    def is_tflite(self) -> bool:
        return self.name.startswith("TFLITE")


class Shaped(NamedTuple):
    """The type of a tensor. An extent that is not an `int` is a symbol, compared with `==`."""

    shape: tuple[Any, ...]
    dtype: str

    @staticmethod
    def of(value: SSAValue[Any]) -> Shaped:
        type_ = te.tensor_type(value)
        shape = tuple("?" if size == DYNAMIC_INDEX else size for size in type_.get_shape())
        return Shaped(shape, dtype_of(type_.element_type))

    @property
    def type(self) -> TensorType[Attribute]:
        shape = [size if isinstance(size, int) else DYNAMIC_INDEX for size in self.shape]
        return TensorType(ELEMENT_TYPES[self.dtype], shape)


class QnnOp(te.TensorOp, te.Operator, ABC):
    """An op from tensors to one tensor. `sizes` gives the `?` extents of the result."""

    inputs = var_operand_def(TensorType)
    sizes = var_operand_def(IndexType)
    output = result_def(TensorType)

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    traits = traits_def(Pure())

    @classmethod
    def make(
        cls,
        label: str,
        inputs: Sequence[SSAValue[Any]],
        sizes: Sequence[SSAValue[Any]],
        result: Shaped,
        options: Options,
    ) -> Self:
        properties = {key: _attribute(value) for key, value in options.items() if value is not None}
        return cls.build(
            operands=[inputs, sizes],
            result_types=[result.type],
            properties={"label": StringAttr(label), **properties},
        )

    @classmethod
    @abstractmethod
    def infer(cls, inputs: Sequence[Shaped], options: Options, out_dtype: str | None) -> Shaped:
        """The result's type. Raises `VerifyException` if the op means nothing."""

    @property
    def options(self) -> Options:
        """An optional property that is absent is `None`."""
        return {
            key: _option(self.properties.get(key, declared.default_value))
            for key, declared in self.get_irdl_definition().properties.items()
        }

    @property
    def result(self) -> Shaped:
        return Shaped.of(self.output)

    def verify_(self) -> None:
        verify_tensors([self.output], self.sizes)
        for value in self.inputs:
            element = te.tensor_type(value).element_type
            require(element in ELEMENT_TYPES.values(), f"{element} is not a supported element type")
        inferred = self.infer(list(map(Shaped.of, self.inputs)), self.options, self.result.dtype)
        require(inferred.type == self.output.type, f"the result must be a {inferred.type}")

    def stage_name(self) -> str:
        return self.label.data

    @classmethod
    def axis_names(cls, rank: int, options: Options) -> list[str]:
        return [f"i{position}" for position in range(rank)]

    @classmethod
    def reductions(cls, inputs: Sequence[Shaped], options: Options) -> list[tuple[str, int]]:
        return []

    def spatial_axes(self) -> Sequence[tuple[str, int | SSAValue[Any]]]:
        sizes, shape = iter(self.sizes), self.result.shape
        extents = [size if isinstance(size, int) else next(sizes) for size in shape]
        return list(zip(self.axis_names(len(shape), self.options), extents, strict=True))

    def reduction_axes(self) -> Sequence[tuple[str, int]]:
        return self.reductions(list(map(Shaped.of, self.inputs)), self.options)


def _attribute(value: Any) -> Attribute:
    if isinstance(value, str):
        return StringAttr(str(value))
    if isinstance(value, int):
        return IntegerAttr(value, i64)
    if isinstance(value, tuple):
        return DenseArrayBase.from_list(i64, value)
    return dense_attribute(value)


def _option(attribute: Any) -> Any:
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        element = attribute.get_element_type()
        require(element in ELEMENT_TYPES.values(), f"{element} is not a supported element type")
        return dense_array(attribute)
    if isinstance(attribute, DenseArrayBase):
        return tuple(attribute.get_values())
    if isinstance(attribute, IntegerAttr):
        return attribute.value.data
    return attribute and attribute.data


def one_of(value: object, allowed: Iterable[str], what: str) -> None:
    names = [str(name) for name in allowed]
    listed = " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
    require(value in names, f"{what} must be {listed}, not {value}")


def counted(inputs: Sequence[Shaped], *counts: int) -> Sequence[Shaped]:
    wanted = " or ".join(map(str, counts))
    require(len(inputs) in counts, f"expected {wanted} tensor(s), not {len(inputs)}")
    return inputs


def same_extent(a: Any, b: Any) -> bool:
    return isinstance(a, int) == isinstance(b, int) and bool(a == b)


def same_shape(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(same_extent, a, b))


def checked_axis(axis: int, rank: int, what: str = "axis") -> int:
    require(
        -rank <= axis < rank,
        f"{what} {axis} is out of range for a tensor of rank {rank}; it is the number of an axis, "
        "not its length",
    )
    return axis % rank


def check_parameters(
    options: Options, names: Iterable[str], data: Shaped | None = None, axis: int = -1
) -> None:
    """Each is one number or, given `data`, may be one for each index of its `axis`."""
    if data is not None and data.shape:
        checked_axis(axis, len(data.shape))
    for name in names:
        values: NDArray[Any] = options[name]
        check_numbers(name, values)
        if values.ndim:
            require(data is not None and data.shape, f"{name} must be a single number")
            assert data is not None
            require(
                same_shape(values.shape, [data.shape[axis]]),
                f"{name} has shape {list(values.shape)}; it must be a single number, or one for "
                f"each of the {data.shape[axis]} indices of axis {axis}",
            )


def check_numbers(name: str, values: NDArray[Any]) -> None:
    if "scale" in name:
        one_of(values.dtype.name, ("float32", "float64"), f"the dtype of {name}")
        largest = np.finfo(np.float32).max
        require((np.abs(values) <= largest).all(), f"{name} must be finite as a float32")
    else:
        one_of(values.dtype.name, ("int32",), f"the dtype of {name}")
