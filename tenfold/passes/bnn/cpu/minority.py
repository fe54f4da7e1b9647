"""A dense layer on one image, with a neuron in each bit: only the rarer inputs are visited.

The weights are stored as one row of neuron bits for each input. Let `m` inputs have the rarer
value, and let `A` count a neuron's positive weights among them. Their weights sum to `2A - m`,
which is `S` if they are ones, and what `S` lacks of the sum of all the weights if they are zeros.
"""

from __future__ import annotations

import numpy as np

from tenfold.passes.bnn.cpu import choices
from tenfold.passes.bnn.cpu.code import Buffer, Code, Value, integers
from tenfold.passes.bnn.cpu.planes import (
    Term,
    add_rows,
    add_terms,
    load_planes,
    plane_words,
    store_planes,
)
from tenfold.passes.bnn.cpu.stages import WORD, Stage, pack_words, padded, round_up
from tenfold.target.cpu import Target


def _offsets(stage: Stage, target: Target) -> tuple[int, int, int]:
    """Where in the working memory the digits of `-m` and the list start, and where it ends."""
    counts = round_up(stage.layer.rows, choices.slice_bits(target)) // 8 * stage.reach.bit_length()
    listed = counts + 4 * WORD
    return counts, listed, listed + 4 * (stage.weights.shape[1] + choices.MINORITY_STEP + 8)


def work_bytes(stage: Stage, target: Target) -> int:
    return _offsets(stage, target)[-1]


def write_stage(stage: Stage, code: Code, source: Buffer, result: Buffer, work: Buffer) -> None:
    lanes, step, inputs = plane_words(code), choices.MINORITY_STEP, int(stage.used.sum())
    row_words = round_up(stage.layer.rows, lanes * WORD) // WORD
    # The list is filled up with the last row, which is zero.
    positive = np.pad(padded(stage.weights > 0, 0, row_words * WORD).T, ((0, 1), (0, 0)))
    weights = code.table(f"{stage.name}_rows", pack_words(positive).view(np.uint8))
    zero_row = stage.weights.shape[1] * row_words
    digits_at, list_at, _ = _offsets(stage, code.target)
    listed = (work + list_at).view(16 if zero_row < 1 << 16 else 32)
    counts, width = work.view(WORD), max(1, (inputs // 2).bit_length())

    words = source.view(WORD)
    (ones,) = code.fold(
        stage.source.bytes // 4,
        [code.value(0)],
        lambda i, total: [total[0] + words.load(i).popcount().as_index()],
    )
    lists_zeros = ones.compare("sgt", inputs // 2)
    length = _list_inputs(stage, source, lists_zeros, listed, row_words)
    listed.store(length, code.value(zero_row, integers(listed.bits, step)))

    counts.fill(row_words * width)
    with (
        code.repeat((length + (step - 1)) // step) as turn,
        code.repeat(row_words // lanes) as part,
    ):
        here, offsets = counts + part * (width * lanes), listed + turn * step
        columns = (weights + part * (4 * lanes)).view(WORD)
        rows = (columns.load(offsets.load(i).as_index(), lanes) for i in range(step))
        store_planes(here, add_rows(code, width, rows, load_planes(here, width)))
    _compare(stage, counts, width, length, lists_zeros, (work + digits_at).view(WORD), result)


def _list_inputs(
    stage: Stage, source: Buffer, lists_zeros: Value, listed: Buffer, row_words: int
) -> Value:
    """Writes the offset of each rarer input's row, a byte's worth at a time, and counts them."""
    code, type_ = source.code, integers(listed.bits, 8)
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    places = np.argsort(1 - bits, axis=1, kind="stable") * row_words
    table = code.table(f"{stage.name}_places", places.astype(f"u{listed.bits // 8}"))
    used = None if stage.used.all() else code.table(f"{stage.name}_used", pack_words(stage.used))
    flip, words = lists_zeros.resize(WORD, signed=True), source.view(WORD)

    def list_word(number: Value, carried: list[Value]) -> list[Value]:
        (length, base), word = carried, words.load(number) ^ flip
        word = word if used is None else word & used.load(number)
        for shift in range(0, WORD, 8):
            byte = (word >> shift) & 0xFF
            listed.store(length, table.load(byte.as_index() * 8, 8) + base)
            length, base = length + byte.popcount().as_index(), base + 8 * row_words
        return [length, base]

    return code.fold(stage.source.bytes // 4, [code.value(0), code.value(0, type_)], list_word)[0]


def _compare(
    stage: Stage,
    counts: Buffer,
    width: int,
    length: Value,
    lists_zeros: Value,
    digits: Buffer,
    result: Buffer,
) -> None:
    """Stores the bits. A neuron fires if `2A - m + constant` is < 0 for zeros, >= 0 for ones."""
    code, lanes, planes = counts.code, plane_words(counts.code), stage.result.planes
    rows = round_up(stage.layer.rows, lanes * WORD)
    limits = padded(stage.limits[0], 1, rows, stage.reach)
    totals = padded(stage.weights.sum(1, np.int64), 0, rows)
    most = stage.reach // 2  # Of `2A - m`, in size.
    constants = np.stack([-limits - 1, limits - totals]).clip(-most - 1, most)
    size = (2 * most + 1).bit_length() + 1
    bits = constants.reshape(2, planes, -1, 1, lanes * WORD) >> np.arange(size)[:, None] & 1
    table = code.table(f"{stage.name}_limits", pack_words(bits != 0))
    table += lists_zeros.as_index() * (bits[0].size // WORD)

    negated = length.like(0).resize(WORD) - length.resize(WORD)
    with code.repeat(size) as digit:
        digits.store(digit, negated.like(0) - (negated >> digit.resize(WORD) & 1))
    flip = ~lists_zeros.resize(WORD, signed=True).splat(lanes)
    words, plane_size = result.view(WORD), stage.result.slots // WORD
    with code.repeat(planes) as plane:
        for first, count in code.strips(plane_size, lanes):
            terms = [
                Term(counts + first * width, width, shift=1),
                Term(table + (plane * (rows // WORD) + first) * size, size),
                Term(digits, size, is_uniform=True),
            ]
            *_, sign = add_terms(code, size, terms)
            words.store(plane * plane_size + first, (sign ^ flip).shuffle(range(count)))
