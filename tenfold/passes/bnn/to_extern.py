"""bnn-to-extern: the binarised layers of a larger tensor function as calls of CPU kernels."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, TensorType, i1, i8
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tenfold.dialects import bnn, te
from tenfold.dialects.conventions import dense_array, source_location
from tenfold.errors import TenfoldValueError
from tenfold.passes.bnn.cpu import boundary
from tenfold.passes.bnn.cpu.choices import Form, form_named
from tenfold.passes.bnn.cpu.code import Buffer, Code, Unit
from tenfold.passes.bnn.cpu.program import Ends, Program
from tenfold.passes.bnn.cpu.stages import Map, Stage
from tenfold.target.layers import Layer, Values, Window

_Op = TypeVar("_Op", bound=bnn.LayerOp)


@dataclass(frozen=True)
class BnnToExternPass(ModulePass):
    """Replaces each longest chain of layers by a `te.extern` that calls a new private function.

    A layer is `[flatten] [window] matvec [threshold [max_pool]]`, on a fixed batch. Values stay
    packed inside a chain, which ends where a tensor has another user. For a small batch the
    working memory is the extern's second result, so it is planned like any other tensor. `form`
    forces a kind of kernel.
    """

    name = "bnn-to-extern"

    form: str = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        form = form_named(self.form)
        for first in [each for each in op.walk() if isinstance(each, bnn.LayerOp)]:
            if first.parent is not None:
                _replace(_read_chain(first), Unit(op, "bnn"), form)


@dataclass
class _Chain:
    ops: list[bnn.LayerOp] = field(default_factory=list[bnn.LayerOp])
    stages: list[Stage] = field(default_factory=list[Stage])


def _only_user(op: bnn.LayerOp) -> Operation | None:
    return op.result.get_user_of_unique_use()


def _read_chain(first: bnn.LayerOp) -> _Chain:
    chain, following = _Chain(), first
    while following is not None and _read_layer(chain, following):
        following = _only_user(chain.ops[-1])
    if not chain.stages:
        raise TenfoldValueError(
            f"this {first.name} is not part of a layer that a CPU kernel can run. A layer is "
            "[flatten] [window] matvec [threshold [max_pool]], and only its last result may have "
            "other users; write anything else with te.compute",
            source_location(first),
        )
    if DYNAMIC_INDEX in first.input.type.get_shape():  # pyright: ignore[reportAttributeAccessIssue]
        raise TenfoldValueError(
            "binarised layers among other tensor ops need a fixed batch size",
            source_location(first),
        )
    return chain


def _read_layer(chain: _Chain, first: Operation) -> bool:
    """Extends the chain by the layer that starts at `first`, if there is one that can follow."""
    ops: list[bnn.LayerOp] = []

    def take(kind: type[_Op]) -> _Op | None:
        op = _only_user(ops[-1]) if ops else first
        if not isinstance(op, kind):
            return None
        ops.append(op)
        return op

    take(bnn.FlattenOp)
    window, matvec = take(bnn.WindowOp), take(bnn.MatvecOp)
    if matvec is None:
        return False
    threshold = take(bnn.ThresholdOp)
    pool = take(bnn.MaxPoolOp) if threshold else None

    values = Values.BIT if ops[0].input_element == i1 else matvec.values.data
    if values is Values.BIT and matvec.values.data is Values.INT8:
        return False
    geometry = window.window if window else None
    if geometry is None and len(matvec.input_shape) > 1:  # A 1 x 1 convolution.
        *outer, height, width, channels = (1, *matvec.input_shape)
        for extent in outer:
            height *= extent
        geometry = Window((height, width), channels, (1, 1))
    shape: Any = (*geometry.size, geometry.channels) if geometry else matvec.input_shape
    source = chain.stages[-1].result if chain.stages else Map.of(shape, values)
    if source.values is not values or (geometry and source != Map.of(shape, values)):
        return False

    weights, limits = dense_array(matvec.weights), threshold.limits() if threshold else None
    layer = Layer(
        rows=weights.shape[0],
        columns=weights.shape[1],
        weight_bits=matvec.weight_bits.value.data,
        input=values,
        mac=matvec.mac.data,
        thresholds=0 if limits is None else limits.shape[1],
        threshold_type=threshold.threshold_type.data if threshold else None,
        window=geometry,
        pool=pool.size.value.data if pool else 1,
    )
    chain.ops += ops
    chain.stages.append(Stage(f"layer{len(chain.stages)}", layer, source, weights, limits))
    return True


def _replace(chain: _Chain, unit: Unit, form: Form) -> None:
    program = Program(chain.stages, unit.target, form)
    source: SSAValue[Any] = chain.ops[0].input
    result: SSAValue[Any] = chain.ops[-1].result
    batch = source.type.get_shape()[0]
    is_small = program.least_sliced(batch) is None and (
        batch <= program.task_images or not unit.target.has_os
    )
    results = [result.type, *[TensorType(i8, [program.image_bytes])] * is_small]
    types = [MemRefType(each.element_type, each.get_shape()) for each in (source.type, *results)]

    code = Code(unit, block := Block(arg_types=types))
    read = partial(boundary.read_tensor, program.source, program.bias)
    ends = Ends(block.args[0], read, block.args[1], partial(boundary.write_tensor, program.result))
    if is_small:
        program.run_images(code, ends, 0, batch, Buffer(code, block.args[2]))
    else:
        program.run_batch(code, ends)
    code.add(func.ReturnOp())
    symbol = unit.symbol("layers")
    unit.module.body.block.add_op(func.FuncOp(symbol, (types, ()), Region(block), "private"))

    body = Block(arg_types=types)
    body.add_ops([func.CallOp(symbol, body.args, []), te.YieldOp()])
    extern = te.ExternOp(result.name_hint or symbol, [source], [], results, body)
    extern.location = chain.ops[-1].location
    Rewriter.insert_op(extern, InsertPoint.after(chain.ops[-1]))
    result.replace_all_uses_with(extern.outputs[0])
    for op in reversed(chain.ops):
        Rewriter.erase_op(op)
