"""model-elide-copies: a layer that only reshapes its input becomes a view of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from tenfold.analysis.index.reader import IndexReader
from tenfold.dialects.conventions import OUTPUT, argument_attributes
from tenfold.language.arithmetic import Value
from tenfold.passes.loops.structure import (
    Loop,
    buffer_users,
    is_pure,
    is_row_major,
    root_buffer,
    walk,
)
from tenfold.passes.model.calls import entries, layer_calls

_HARMLESS = Loop | scf.IfOp | memref.LoadOp | memref.ReinterpretCastOp


@dataclass(frozen=True)
class ElideCopiesPass(ModulePass):
    """Removes each layer that stores every element at the offset that it loaded it from.

    Its two buffers become one. If the copy is a result, the layer before writes there directly.
    Only a copy from an argument to an argument stays. It expects `loops-flatten` to have run.
    """

    name = "model-elide-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for entry in entries(op):
            calls = dict(layer_calls(entry))
            writers: dict[Value, list[Operation]] = {}
            for call, layer in calls.items():
                for position, buffer in enumerate(call.operands):
                    if OUTPUT in argument_attributes(layer, position):
                        writers.setdefault(buffer, []).append(call)
            # Only then does a buffer keep its contents, as a tensor does.
            if all(len(each) == 1 for each in writers.values()):
                for call, layer in calls.items():
                    if (ends := _copied(layer)) and _merge(*(call.operands[n] for n in ends)):
                        Rewriter.erase_op(call)
                        Rewriter.erase_op(layer)


def _copied(layer: func.FuncOp) -> tuple[int, int] | None:
    """The positions of the source and the destination, if all that the layer does is copy."""
    types: list[Any] = [argument.type for argument in layer.args]
    if len(types) != 2 or not all(is_row_major(each) and each.has_static_shape() for each in types):
        return None
    if len({(each.element_type, each.element_count()) for each in types}) != 1:
        return None
    reader, pairs = IndexReader(), set[tuple[int, int]]()
    for op in walk(layer)[1:]:
        if isinstance(op, memref.StoreOp):
            load = op.value.owner
            if not isinstance(load, memref.LoadOp):
                return None
            source, destination = _argument(load.memref), _argument(op.memref)
            offsets = [[reader.read(index) for index in each.indices] for each in (load, op)]
            if source is None or destination is None or source == destination:
                return None
            if len(offsets[0]) != 1 or offsets[0] != offsets[1]:
                return None
            pairs.add((source, destination))
        elif not (isinstance(op, _HARMLESS) or op.has_trait(IsTerminator) or is_pure(type(op))):
            return None
    return pairs.pop() if len(pairs) == 1 else None


def _argument(buffer: Value) -> int | None:
    """The position of the argument that `buffer` is, or is the flat view of."""
    if isinstance(cast := buffer.owner, memref.ReinterpretCastOp):
        layout = (*cast.static_offsets.get_values(), *cast.static_strides.get_values())
        buffer = cast.source if layout == (0, 1) else buffer
    return buffer.index if isinstance(buffer, BlockArgument) else None


def _merge(source: Value, destination: Value) -> bool:
    """Makes one of them a view of the other, unless both belong to the caller."""
    kept, dropped = root_buffer(source), root_buffer(destination)
    if isinstance(dropped, BlockArgument):
        kept, dropped = dropped, kept
    if not isinstance(allocation := dropped.owner, memref.AllocOp):
        return False
    releases = [op for op in buffer_users(kept) if isinstance(op, memref.DeallocOp)]
    own = [op for op in buffer_users(dropped) if isinstance(op, memref.DeallocOp)]
    for release in own:
        Rewriter.erase_op(release)
    assert allocation.parent is not None
    assert allocation.parent.last_op is not None
    for release in releases:  # The arena goes by the uses, so a late release costs nothing.
        release.detach()
        Rewriter.insert_op(release, InsertPoint.before(allocation.parent.last_op))
    type_ = allocation.memref.type
    shape = list(type_.get_shape())
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    view = memref.ReinterpretCastOp.from_dynamic(kept, [0], shape, strides, type_)
    if isinstance(kept.owner, Operation):
        Rewriter.insert_op(view, InsertPoint.after(kept.owner))
    else:
        Rewriter.insert_op(view, InsertPoint.at_start(kept.owner))
    Rewriter.replace_op(allocation, [], view.results)
    return True
