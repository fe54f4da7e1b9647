"""Bit slicing: each bit of a map becomes a vector, which has that bit of many images.

A sliced map has the layout of a packed one with a vector, called a row, in place of each bit.
Layers follow each other with no repacking, and a neuron is a list of rows to add.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import NDArray

from tenfold.passes.bnn.cpu import choices
from tenfold.passes.bnn.cpu.classes import LARGEST_GROUP, Classes, share
from tenfold.passes.bnn.cpu.code import Buffer, Code, Number, Value
from tenfold.passes.bnn.cpu.planes import (
    Term,
    add_rows,
    add_terms,
    load_plane,
    load_planes,
    majority,
    plane_words,
    store_planes,
    zero_plane,
)
from tenfold.passes.bnn.cpu.stages import WORD, Stage
from tenfold.target.cpu import Target


def _transpose(code: Code, rows: Buffer) -> None:
    """Transposes the 32 x 32 bits that each lane has in 32 rows."""
    rows, lanes = rows.view(WORD), plane_words(code)
    masks = {16: 0x0000FFFF, 8: 0x00FF00FF, 4: 0x0F0F0F0F, 2: 0x33333333, 1: 0x55555555}
    for distance, mask in masks.items():
        with code.repeat(WORD // 2) as pair:
            first = rows + (pair + (pair & -distance)) * lanes
            a, b = load_plane(first, 0), load_plane(first, distance)
            swapped = ((a >> distance) ^ b) & mask
            first.store(0, a ^ (swapped << distance))
            first.store(distance * lanes, b ^ swapped)


def _convert(to_rows: bool, code: Code, packed: Buffer, rows: Buffer, words: Value) -> None:
    images, count = packed.view(WORD), choices.slice_bits(code.target)
    with code.repeat(words) as word:
        block = rows + word * (4 * count)
        if not to_rows:
            code.call_function("transpose", _transpose, block)
        square, column = block.view(WORD), images + word
        with code.repeat(count // 8) as turn:
            for image in (turn * 8 + n for n in range(8)):
                if to_rows:
                    square.store(image, column.load(image * words))
                else:
                    column.store(image * words, square.load(image))
        if to_rows:
            code.call_function("transpose", _transpose, block)


def slice_images(packed: Buffer, rows: Buffer, size: int) -> None:
    """Bit-slices a block of images of `size` bytes each, which lie back to back, into rows."""
    packed.code.call_function("slice", partial(_convert, True), packed, rows, size // 4)


def unslice_images(rows: Buffer, packed: Buffer, size: int) -> None:
    """The inverse of `slice_images`. It destroys the rows."""
    packed.code.call_function("unslice", partial(_convert, False), packed, rows, size // 4)


class _Neurons:
    """Applies a stage's matrix to the window at the start of the working memory.

    A weight is `digit << shift` less `1 << drop`. So with `D` the sum of digits times inputs and
    `T` the count of the inputs, `X = (D << shift) + (~T << drop)` is `S` plus a constant.
    """

    def __init__(self, stage: Stage, target: Target) -> None:
        self.stage, self.columns = stage, stage.weights.shape[1]
        self.shift, self.drop = int(stage.has_signs_only), int(stage.matrix.min() < -1)
        self.radix = 2 if stage.has_signs_only else 3 + self.drop
        inputs = int(stage.used.sum())
        self.count_width = inputs.bit_length()
        self.constant = ((1 << self.count_width) - 1) << self.drop
        self.width = (self.constant + inputs + 1).bit_length()
        self.row_bytes = choices.slice_bits(target) // 8
        # The working memory, in rows: the window, a zero, ~T, a group's X, and its classes.
        self.total_at = self.columns + 1
        self.sums_at = self.total_at + self.count_width
        self.classes_at = self.sums_at + LARGEST_GROUP * self.width
        self.most_classes = max(choices.most_classes(stage), self.radix)
        self.bytes = (self.classes_at + self.most_classes * self.count_width) * self.row_bytes

    def write(self, code: Code, work: Buffer, result: Buffer, border: Value) -> None:
        """ORs a pixel's rows into `result`."""
        stage, lanes = self.stage, plane_words(code)
        window, result = work.view(WORD), result.view(WORD)
        places = [work + n * self.row_bytes for n in (self.classes_at, self.total_at, self.sums_at)]
        classes, total, sums = (place.view(WORD) for place in places)
        digits = ((stage.weights[stage.live_rows] + (1 << self.drop)) >> self.shift) * stage.used
        shared = share(digits, self.radix, self.most_classes, lanes, self.count_width * lanes)
        members = stage.live_rows[shared.members.ravel()]
        kind = np.uint16 if shared.program.max() < 1 << 16 else np.int32
        program = code.table(f"{stage.name}_classes", shared.program.astype(kind))

        def count(turn: Value, planes: list[Value]) -> list[Value]:
            here = window + turn * (16 * lanes)
            return add_rows(code, len(planes), (load_plane(here, n) for n in range(16)), planes)

        window.store(self.columns * lanes, zero_plane(code))
        counted = code.fold(self.columns // 16, [zero_plane(code)] * self.count_width, count)
        store_planes(total, (~plane for plane in counted))

        def run_group(group: Value, cursor: list[Value]) -> list[Value]:
            size = shared.members.shape[1]
            cursor = code.fold(
                self.radix**size - 1,
                cursor,
                lambda _, at: [_sum_class(program, at[0], window, classes, shared.widths[0])],
            )
            # Layers of one shape share this code, which is most of a layer's.
            shape = (self.radix, self.count_width, self.width, *shared.widths)
            code.call_function(
                f"merge_{'_'.join(map(str, shape))}", partial(self._merge, shared), *places
            )
            with code.repeat(size) as place:
                x = Term(sums + place * (self.width * lanes), self.width)
                self._finish(members, group * size + place, border, x, result)
            return cursor

        code.fold(len(shared.members), [code.value(0)], run_group)

    def _merge(self, shared: Classes, code: Code, *places: Buffer) -> None:
        """Sums classes for the first neuron, then merges those that differ only in its digit."""
        classes, total, sums = (place.view(WORD) for place in places)
        lanes, radix = plane_words(code), self.radix
        stride = self.count_width * lanes
        for place, width in enumerate(shared.widths):
            rest = radix ** (len(shared.widths) - 1 - place)
            terms = [
                Term(classes + number * stride, width, self.shift + bit)
                for number in range(rest, radix * rest)
                for bit in range(2)
                if number // rest >> bit & 1
            ]
            terms.append(Term(total, self.count_width, self.drop))
            store_planes(sums + place * self.width * lanes, add_terms(code, self.width, terms))
            if rest > 1:
                with code.repeat(rest, start=1) as number:
                    here = classes + number * stride
                    terms = [Term(here + digit * rest * stride, width) for digit in range(radix)]
                    store_planes(here, add_terms(code, shared.widths[place + 1], terms))

    def _finish(
        self, members: NDArray[np.intp], number: Value, border: Value, x: Term, result: Buffer
    ) -> None:
        stage, code, lanes = self.stage, result.code, plane_words(result.code)
        row = code.table(f"{stage.name}_order", members.astype(np.int32)).load(number).as_index()
        entry = border * len(members) + number

        def constants(numbers: NDArray[np.int64], width: int) -> Buffer:
            """This neuron's, from [border, plane, row], with a word for each binary digit."""
            masks = -(numbers.swapaxes(1, 2)[:, members, :, None] >> np.arange(width) & 1)
            table = code.table(f"{stage.name}_constants", masks.astype(np.int32))
            return table + entry * masks[0, 0].size

        if stage.thresholds is None:
            width = min(WORD, self.width + 2)
            offset = constants(stage.offsets[:, None] - stage.scale * self.constant, width)
            terms = [Term(x.planes, x.width, stage.scale - 1), Term(offset, width, is_uniform=True)]
            planes = list(add_terms(code, width, terms))
            store_planes(result + row * (WORD * lanes), planes + planes[-1:] * (WORD - width))
            return
        # X >= least just when X + ~least + 1 carries.
        least = (stage.limits + self.constant + 1).clip(0, (1 << self.width) - 1)
        masks, planes = constants(~least, self.width), load_planes(x.planes, x.width)
        for output in range(stage.result.planes):
            limit = Term(masks + output * self.width, self.width, is_uniform=True)
            fires = planes[0] | limit.plane(0)
            for digit in range(1, self.width):
                fires = majority(planes[digit], limit.plane(digit), fires)
            to = result + (row + output * stage.result.slots) * lanes
            to.store(0, fires | load_plane(to, 0))


def _sum_class(program: Buffer, at: Value, window: Buffer, classes: Buffer, width: int) -> Value:
    """Runs the entry at that place in the program, and gives the place of the next."""
    code, lanes = program.code, plane_words(program.code)

    def add(first: Value, count: int, planes: list[Value]) -> list[Value]:
        rows = (window.load(program.load(first + n).as_index(), lanes) for n in range(count))
        return [first + count, *add_rows(code, width, rows, planes)]

    end, *planes = code.fold(
        program.load(at + 1).as_index(),
        add(at + 2, choices.CLASS_HEAD, []),
        lambda _, carried: add(carried[0], choices.CLASS_STEP, carried[1:]),
    )
    store_planes(classes + program.load(at).as_index(), planes)
    return end


def _apply(stage: Stage, work: Buffer, result: Buffer, border: Number) -> None:
    neurons = _Neurons(stage, work.code.target)
    work.code.call_function(f"{stage.name}_neurons", neurons.write, work, result, border)


def work_bytes(stage: Stage, target: Target) -> int:
    return _Neurons(stage, target).bytes


def write_stage(stage: Stage, code: Code, source: Buffer, result: Buffer, work: Buffer) -> None:
    """Writes the kernel that takes one sliced map to the next."""
    images = choices.slice_bits(code.target)
    result.fill(stage.result.bytes * images)
    with stage.each_position(code) as at:
        stage.copy_window(work, source, at.y, at.x, stage.source.pixel_bytes * images)
        _apply(stage, work, result + at.pixel * (stage.result.pixel_bytes * images), at.border)


def positions_work_bytes(stage: Stage, target: Target) -> int:
    each = stage.weights.shape[1] // 8 + 2 * stage.result.pixel_bytes
    return work_bytes(stage, target) + each * choices.slice_bits(target)


def write_positions_stage(
    stage: Stage, code: Code, source: Buffer, result: Buffer, work: Buffer
) -> None:
    """Writes a kernel on packed maps that slices a convolution's windows in place of images."""
    block, pool = choices.slice_bits(code.target), stage.layer.pool
    window_bytes, pixel_bytes = stage.weights.shape[1] // 8, stage.result.pixel_bytes
    rows = work + work_bytes(stage, code.target)
    pixels = rows + pixel_bytes * block
    windows = pixels + pixel_bytes * block
    across = stage.result.width * pool

    result.fill(stage.result.bytes)
    with code.repeat(-(-stage.positions // block)) as turn:
        first = turn * block
        count = (first.like(stage.positions) - first).min(block)
        with code.repeat(count) as n:
            y, x = (first + n) // across, (first + n) % across
            stage.copy_window(windows + n * window_bytes, source, y, x, stage.source.pixel_bytes)
        slice_images(windows, work, window_bytes)
        rows.fill(pixel_bytes * block)
        _apply(stage, work, rows, 0)
        unslice_images(rows, pixels, pixel_bytes)
        with code.repeat(count) as n:
            y, x = (first + n) // across, (first + n) % across
            to = result + (y // pool * stage.result.width + x // pool) * pixel_bytes
            for at, lanes in code.strips(pixel_bytes, block // 8):
                to.store(at, to.load(at, lanes) | pixels.load(n * pixel_bytes + at, lanes))
