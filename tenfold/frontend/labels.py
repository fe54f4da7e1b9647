"""The true classes of samples, from whatever file they come in."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tenfold.files import MAX_TEXT_BYTES, decode_text, unreadable
from tenfold.frontend.arrays import is_archive, parse_array, parse_lone_npz, read_unzipped


def read_labels(path: Path, classes: Sequence[str]) -> NDArray[np.int64]:
    """Class indices from an idx, NumPy or CIFAR file, or from text with a label on each line."""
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
        labels = _parse_text_labels(path, decode_text(path, data), classes)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise unreadable(
            path, f"labels must be a list of integers, not {labels.dtype} {list(labels.shape)}"
        )
    if (stray := labels[(labels < 0) | (labels >= len(classes))]).size:
        raise unreadable(path, f"it has label {stray[0]}, but there are {len(classes)} classes")
    return labels.astype(np.int64)


def _parse_text_labels(path: Path, text: str, classes: Sequence[str]) -> NDArray[np.int64]:
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    names = {name: index for index, name in reversed(list(enumerate(classes)))}
    numbers = {str(index): index for index in range(len(classes))}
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
