"""model-repeat-samples: runs a model that takes one sample for each of a batch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from tenfold.analysis.samples import batched, is_sample, sample_count
from tenfold.dialects import native
from tenfold.dialects.conventions import INDEX, OUTPUT, SIZE, Value, argument_attributes, named
from tenfold.dialects.model_attributes import SAMPLES
from tenfold.language.loop_writer import LoopWriter
from tenfold.passes.model.calls import declare_arguments, entries
from tenfold.passes.model.open_buffers import (
    buffer_of,
    check_shapes,
    shape_attributes,
    stated_shape,
    view_as,
)
from tenfold.symbolic.sizes import Extent


@dataclass(frozen=True)
class RepeatSamplesPass(ModulePass):
    """Puts the body of a function with `tenfold.samples` in a loop over its inputs and outputs.

    The loop takes over that attribute. The arena serves each sample in turn, so it is as small
    as that of a single call.
    """

    name = "model-repeat-samples"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            if (count := sample_count(entry)) is not None:
                _repeat(entry, count)


def _repeat(entry: func.FuncOp, count: Extent) -> None:
    body = entry.body.detach_block(entry.body.block)
    entry.body.add_block(block := Block())
    tables = [argument_attributes(entry, each.index) for each in body.args]
    ports: list[tuple[Value, Value, tuple[Any, ...]]] = []
    for old, table in zip(body.args, tables, strict=True):
        own = stated_shape(old, table)
        shape = batched(own, count if SIZE in table else None, OUTPUT in table)
        new = block.insert_arg(buffer_of(cast(Any, old.type).element_type, shape), len(block.args))
        new.name_hint = old.name_hint
        table |= shape_attributes(shape) if SIZE in table else {}
        if shape == own:
            old.replace_all_uses_with(new)
        else:
            ports.append((old, new, shape))
    declare_arguments(entry, tables)
    code = LoopWriter(block)
    check_shapes(code, entry)
    with code.block([INDEX]) as step:
        for old, new, shape in ports:
            row = code.add(native.RowOp(new, named(step.args[0], "sample"))).result
            sizes = [1, *shape[1:]] if is_sample(old) else shape[1:]
            old.replace_all_uses_with(view_as(code, row, sizes, step))
        *ops, _ = body.ops
        step.add_ops([*map(body.detach_op, ops), scf.YieldOp()])
    loop = code.add(scf.ForOp(code.index(0), code.index(count), code.index(1), [], step))
    loop.attributes[SAMPLES] = entry.attributes.pop(SAMPLES)
    code.add(func.ReturnOp())
