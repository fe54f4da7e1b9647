"""Computes that produce a whole tile at a time, by calling a tensor intrinsic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from xdsl.ir import Block

from tenfold.dialects import te
from tenfold.dialects.conventions import set_source_location
from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.language.arithmetic import INDEX, Value
from tenfold.language.te.axes import OPAQUE, IterVar
from tenfold.language.te.emitter import Emitter
from tenfold.language.te.exact import constant_value, equal_sizes
from tenfold.language.te.expr import Expr, Var
from tenfold.language.te.graph import Graph, GraphOperation, tensor_type
from tenfold.language.te.intrinsic import IntrinsicCall
from tenfold.language.te.tensor import Array, substitute, tensors_read


class TensorComputeOp(GraphOperation):
    """For each value of the leading axes, an intrinsic fills the opaque axes that follow them."""

    def __init__(
        self,
        name: str,
        tag: str,
        attrs: Mapping[str, Any] | None,
        axis: Sequence[IterVar],
        call: IntrinsicCall,
    ) -> None:
        self.axis, self.reduce_axis = Array(axis), Array(call.reduce_axis)
        self.intrin, self.inputs, self.input_regions = call.intrin, call.tensors, call.regions
        self.scalar_inputs = call.scalar_inputs
        self.schedulable_ndim = sum(each.iter_type != OPAQUE for each in axis)
        shape = [each.range.extent for each in axis]
        self._scalars = self._match(name, shape[self.schedulable_ndim :])
        ranges = [*chain(*self.input_regions), *(each.range for each in self.reduce_axis)]
        bounds = (bound for each in ranges for bound in (each.min, each.extent))
        inputs = (*self.inputs, *tensors_read(*bounds, *self._scalars))
        outputs = [(shape, tensor.dtype) for tensor in self.intrin.op.outputs]
        super().__init__(name, tag, attrs, outputs, inputs)

    def _match(self, name: str, tile: Sequence[Expr]) -> list[Expr]:
        """Check the regions against the pattern, and find a value for each of its scalars."""
        intrin, pattern = self.intrin, self.intrin.op
        bound: dict[Var, Expr] = dict(zip(intrin.scalar_params, self.scalar_inputs, strict=True))
        pairs = [(f"the tile of '{name}'", list(tile), pattern.output(0))]
        for tensor, region, formal in zip(
            self.inputs, self.input_regions, intrin.inputs, strict=True
        ):
            if tensor.dtype != formal.dtype:
                raise TenfoldTypeError(
                    f"intrinsic '{intrin.name}' takes {formal.dtype} for '{formal.name}', "
                    f"and '{tensor.name}' is {tensor.dtype}"
                )
            extents = [dimension.extent for dimension in region]
            while len(extents) > formal.ndim and 1 in (values := [*map(constant_value, extents)]):
                del extents[values.index(1)]
            pairs.append((f"the slice of '{tensor.name}'", extents, formal))
        for _, extents, formal in pairs:
            for size, extent in zip(formal.shape, extents, strict=False):
                if isinstance(size, Var):
                    bound.setdefault(size, extent)
        for what, extents, formal in pairs:
            sizes = [substitute(size, bound) for size in formal.shape]
            if len(sizes) != len(extents) or not all(map(equal_sizes, sizes, extents)):
                raise TenfoldValueError(
                    f"{what} has shape {extents}, but intrinsic '{intrin.name}' has "
                    f"{sizes} for '{formal.name}'"
                )
        return [bound.get(var, var).astype(var.dtype) for var in intrin.scalars]

    def emit(self, graph: Graph) -> Sequence[Value]:
        outputs, axes = self.outputs, [*self.axis[: self.schedulable_ndim], *self.reduce_axis]
        if any(bound.reads for a in self.reduce_axis for bound in (a.range.min, a.range.extent)):
            raise TenfoldValueError(f"the reduction of '{self.name}' cannot have bounds from data")
        sizes, bounds = graph.sizes(outputs[0].shape), graph.emitter.bounds(self.reduce_axis)
        intrinsic = self.intrin.declared_in(graph)
        block = Block(arg_types=[INDEX] * len(axes))
        emitter = Emitter(graph, block)
        emitter.bind_axes(axes, block)
        ranges = [dimension for region in self.input_regions for dimension in region]
        call = te.ApplyOp(
            intrinsic,
            [graph.value(tensor) for tensor in self.inputs],
            [emitter.index(dimension.min) for dimension in ranges],
            [emitter.index(dimension.extent) for dimension in ranges],
            [emitter.value(scalar) for scalar in self._scalars],
        )
        set_source_location(emitter.ops.add(call), self.location)
        op = te.TensorComputeOp(self.name, sizes, bounds, [tensor_type(t) for t in outputs], block)
        te.set_axis_names(op, block.args, [axis.var.name for axis in axes])
        return graph.append(op, self).results
