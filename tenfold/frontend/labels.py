"""The true classes of samples, from whatever file they come in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from tenfold.files import MAX_TEXT_BYTES, decode_text, suffix_of, unreadable
from tenfold.frontend.arrays import is_archive, parse_array, parse_lone_npz, read_unzipped
from tenfold.frontend.tables import TABLE_SUFFIXES, Table

_HEADINGS = {"label", "labels", "class", "category", "target", "y"}


def read_labels(
    path: Path, classes: Sequence[str], column: str | None = None, sources: Sequence[str] = ()
) -> NDArray[np.int64]:
    """Class indices from an idx, NumPy or CIFAR file, a column of a table, or lines of text.

    `sources` are the samples' files, which a table may list beside the labels, in any order.
    """
    data = read_unzipped(path)
    if parsed := parse_array(path, data):
        labels = parsed.array if parsed.labels is None else parsed.labels
    elif is_archive(data):
        labels = parse_lone_npz(path, data, "labels")
    elif len(data) > MAX_TEXT_BYTES:
        raise unreadable(
            path, f"text is limited to {MAX_TEXT_BYTES >> 20} MiB; give the labels in a .npy file"
        )
    else:
        labels = _parse_text_labels(path, decode_text(path, data), classes, column, sources)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise unreadable(
            path, f"labels must be a list of integers, not {labels.dtype} {list(labels.shape)}"
        )
    if (stray := labels[(labels < 0) | (labels >= len(classes))]).size:
        raise unreadable(path, f"it has label {stray[0]}, but there are {len(classes)} classes")
    return labels.astype(np.int64)


def _parse_text_labels(
    path: Path, text: str, classes: Sequence[str], column: str | None, sources: Sequence[str]
) -> NDArray[np.int64]:
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    names = {name: index for index, name in reversed(list(enumerate(classes)))}
    numbers = {str(index): index for index in range(len(classes))}
    known = names.keys() | numbers.keys()
    is_table = column is not None or suffix_of(path) in TABLE_SUFFIXES
    if is_table and (column is not None or not known.issuperset(lines.values())):
        lines = _column(Table.parse(path, text), column, known, sources)
    readings = {
        tuple(meanings[label] for label in lines.values())
        for meanings in (names, numbers)
        if all(label in meanings for label in lines.values())
    }
    if len(readings) == 1:
        return np.array(readings.pop(), np.int64)
    if readings:
        raise unreadable(
            path,
            "its labels could be class names or class indices, which differ for this network; "
            "give the indices in a .npy file",
        )
    for number, label in lines.items():
        if label not in names and label not in numbers:
            raise unreadable(
                path,
                f"line {number}, {label[:40]!r}, is neither a class name nor an index below "
                f"{len(classes)}; give one label on each line, and nothing else",
            )
    raise unreadable(path, "it mixes class names and class indices; use one or the other")


def _column(
    table: Table, given: str | None, known: set[str], sources: Sequence[str]
) -> dict[int, str]:
    """The labels by their row. Where a column names the samples' files, they are in their order."""
    number = table.find(given, _HEADINGS, known.issuperset, "--label-column")
    cells = dict(enumerate(table.column(number), 1))
    heading = cells[1].casefold()
    if heading in _HEADINGS - known or (cells[1] not in known and (given or table.width > 1)):
        del cells[1]
    for other in (n for n in range(table.width) if n != number):
        if (rows := _rows_of(sources, table.column(other))) and cells.keys() >= set(rows):
            return {row: cells[row] for row in rows}
    return cells


def _rows_of(sources: Sequence[str], cells: Sequence[str]) -> list[int] | None:
    """The row, from 1, that names each sample's file, with or without its folder and suffix."""
    files = [PureWindowsPath(source) for source in sources]  # It takes either kind of slash.
    listed = [PureWindowsPath(cell).name for cell in cells]
    rows, counts = {name: row for row, name in enumerate(listed, 1)}, Counter(listed)
    stems = [file.stem for file in files]
    # Numbers alone may be a table's own index, which says nothing of the files.
    for wanted in ([file.name for file in files], [] if all(map(str.isdecimal, stems)) else stems):
        if wanted and len(set(wanted)) == len(wanted) and all(counts[name] == 1 for name in wanted):
            return [rows[name] for name in wanted]
    return None
