"""The attention and the embedding that onnxruntime's optimiser writes into transformers.

ONNX's own Attention and RotaryEmbedding are functions, and need no converter.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce

from tenfold.dialects import nn
from tenfold.errors import TenfoldValueError
from tenfold.frontend.arguments import axis_number
from tenfold.frontend.models.dtypes import FLOATS, INDICES
from tenfold.frontend.nn.indexing import arange, take
from tenfold.frontend.onnx.call import Call, Converter
from tenfold.frontend.onnx.graph import damaged
from tenfold.frontend.onnx.movement import parts_of, reshaped, sliced, transposed
from tenfold.frontend.onnx.products import converted, widened
from tenfold.language.operation import extents
from tenfold.language.te import Expr, Tensor, const
from tenfold.language.te.nodes import Select


def _floats(call: Call, number: int) -> Tensor | None:
    tensor = call.optional(number, [call.input(0, FLOATS).dtype])
    return None if tensor is None else widened(call, tensor)


def _parts(call: Call, tensor: Tensor, widths: Sequence[int]) -> list[Tensor]:
    """The tensor, cut along its last axis."""
    return parts_of(call, tensor, axis_number(-1, tensor.ndim), widths)


def _by_heads(call: Call, rows: Tensor) -> Tensor:
    """[batch, length, width] as [batch, heads, length, width of a head]."""
    shape, heads = extents(rows), call.integer("num_heads")
    if len(shape) != 3 or heads < 1 or shape[2] % heads:
        raise damaged(f"a shape of {list(shape)} cannot be split into {heads} heads")
    return transposed(
        call, reshaped(call, rows, (*shape[:2], heads, shape[2] // heads)), (0, 2, 1, 3)
    )


def _attended(call: Call, parts: Sequence[Tensor], mask: Tensor | None, past: int) -> Tensor:
    """The attention of queries, keys and values, split into heads. Input 5 adds to the scores."""
    queries, keys, values = parts
    (batch, _, length, depth), total = extents(queries), extents(keys)[2]
    scale = float(call.real("scale", 0.0)) or 1 / math.sqrt(depth or 1)
    penalty = float(call.real("mask_filter_value", -10000.0))
    scores = call.emit(nn.MatmulOp, queries, transposed(call, keys, (0, 1, 3, 2)))
    scores = call.map(lambda x: x * scale, scores)
    if (bias := _floats(call, 5)) is not None:
        scores = call.map(operator.add, scores, bias)
    if mask is not None:
        hidden = _hidden(call, mask, batch, total)
        scores = call.map(lambda x, hides: Select(hides, x + penalty, x), scores, hidden)
    if call.integer("unidirectional", 0):

        def causal(x: Expr, row: Expr, column: Expr) -> Expr:
            return Select(column > row + past, const(-math.inf, x.dtype), x)

        rows = reshaped(call, arange(length, call.name), (length, 1))
        scores = call.map(causal, scores, rows, arange(total, call.name))
    mixed = call.emit(nn.MatmulOp, call.emit(nn.SoftmaxOp, scores, axes=(3,)), values)
    mixed = transposed(call, mixed, (0, 2, 1, 3))
    result = reshaped(call, mixed, (batch, length, math.prod(extents(mixed)[2:])))
    return converted(call, result, call.input(0).dtype)


def _hidden(call: Call, mask: Tensor, batch: int, total: int) -> Tensor:
    """The keys that a mask hides, as bools that broadcast to the scores."""
    shape = extents(mask)
    if len(shape) in (2, 3):
        rows = reshaped(call, mask, (shape[0], 1, math.prod(shape[1:-1]), shape[-1]))
        return call.map(lambda x: x <= 0, rows)
    if shape not in ((batch,), (2 * batch,)):
        raise TenfoldValueError(
            f"its mask has the shape {list(shape)}, which is not supported; export it with a mask "
            "of 0 and 1, or with the length of each sequence"
        )
    parts = _parts(call, mask, [batch] * (1 if shape == (batch,) else 2))
    bounds = [reshaped(call, part, (batch, 1, 1, 1)) for part in parts]

    def is_hidden(place: Expr, end: Expr, *start: Expr) -> Expr:
        return reduce(operator.or_, (place < each for each in start), place >= end)

    return call.map(is_hidden, arange(total, call.name), *bounds)


def attention(call: Call) -> list[Tensor | None]:
    """One product gives the queries, the keys and the values. `past` stacks the last two."""
    call.attributes.ignore("rotary_embedding_dim")  # It is for do_rotary.
    for name in ("do_rotary", "past_present_share_buffer"):
        call.attributes.accept(name, 0)
    data, weights = (widened(call, call.input(number, FLOATS)) for number in (0, 1))
    widths = call.integers("qkv_hidden_sizes") or [math.prod(extents(weights)[1:]) // 3] * 3
    if len(widths) != 3 or min(widths) < 1:
        raise damaged(f"its queries, keys and values have the widths {list(widths)}")
    given = (_parts(call, each, widths) for each in (weights, _floats(call, 2)) if each is not None)
    parts = [_by_heads(call, call.emit(nn.MatmulOp, data, *x)) for x in zip(*given, strict=True)]
    if (past := _floats(call, 4)) is not None:
        if extents(past)[:1] != (2,):
            raise damaged(f"its past of shape {list(extents(past))} does not stack two tensors")
        for n in (0, 1):
            earlier = reshaped(call, sliced(call, past, {0: slice(n, n + 1)}), extents(past)[1:])
            parts[n + 1] = call.emit(nn.ConcatOp, earlier, parts[n + 1], axis=2)
    before = extents(parts[1])[2] - extents(parts[0])[2]
    result = _attended(call, parts, call.optional(3, INDICES), before)
    if not call.wants(1):
        return [result]
    stacked = [reshaped(call, each, (1, *extents(each))) for each in parts[1:]]
    return [result, converted(call, call.emit(nn.ConcatOp, *stacked, axis=0), result.dtype)]


def multi_head_attention(call: Call) -> list[Tensor]:
    """Keys and values that are split into heads already get no bias."""
    if call.input(0).ndim != 3 or not call.has(2):
        raise TenfoldValueError("its inputs are packed; export it with three separate inputs")
    parts = [widened(call, call.input(number, FLOATS)) for number in range(3)]
    if (bias := _floats(call, 3)) is not None:
        widths = [math.prod(extents(x)[2:] if x.ndim == 3 else extents(x)[1::2]) for x in parts]
        pairs = zip(parts, _parts(call, bias, widths), strict=True)
        parts = [call.map(operator.add, x, own) if x.ndim == 3 else x for x, own in pairs]
    parts, before = [x if x.ndim == 4 else _by_heads(call, x) for x in parts], 0
    for n in (1, 2):
        if (past := _floats(call, 5 + n)) is not None:
            parts[n], before = call.emit(nn.ConcatOp, past, parts[n], axis=2), extents(past)[2]
    result = _attended(call, parts, call.optional(4, INDICES), before)
    return [result, *(converted(call, each, result.dtype) for each in parts[1:])]


def embed_layer_normalization(call: Call) -> list[Tensor]:
    """The sum of the embeddings of each word, its position and its segment, normalised."""
    call.attributes.ignore("mask_index_type")
    words, dtype = call.input(0, INDICES), call.input(2, FLOATS).dtype
    if words.ndim != 2:
        raise damaged(f"its words have the shape {list(extents(words))}, not [batch, length]")
    places = call.input(8, INDICES) if call.has(8) else arange(extents(words)[1], call.name)
    lookups = [(2, words), (3, places), (4, call.optional(1, INDICES))]
    call.inputs.ignore(4)
    terms = [
        widened(call, take(call.input(number, [dtype]), indices, 0, name=call.name, wraps=False))
        for number, indices in lookups
        if indices is not None
    ]
    total = call.map(lambda *x: reduce(operator.add, x), *terms)
    options = {"kind": nn.Norm.STANDARD, "epsilon": float(call.real("epsilon", 1e-12))}
    normal = call.emit(nn.NormOp, total, axes=(2,), **options)
    scale, bias = (widened(call, call.input(number, [dtype])) for number in (5, 6))
    result = call.map(lambda x, factor, offset: x * factor + offset, normal, scale, bias)
    has_mask = call.has(7)
    counted = call.map(
        lambda x: ((x == 1) & has_mask).astype("int32"), call.input(7 if has_mask else 0)
    )
    lengths = call.emit(nn.ReduceOp, counted, kind="sum", axes=(1,))
    return [converted(call, result, dtype), lengths, converted(call, total, dtype)]


CONVERTERS: dict[str, Converter] = {
    "com.microsoft.Attention": attention,
    "com.microsoft.EmbedLayerNormalization": embed_layer_normalization,
    "com.microsoft.MultiHeadAttention": multi_head_attention,
}
LIMITS = {
    "com.microsoft.Attention": "`do_rotary`; a shared buffer for the past; a mask of rank 4",
    "com.microsoft.MultiHeadAttention": "Packed inputs; a shared buffer for the past; `qk`",
}
