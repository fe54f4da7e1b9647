"""Images and their labels, from whatever files they come in."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError
from tenfold.files import MAX_TEXT_BYTES, decode_text, os_errors, unreadable
from tenfold.frontend.arrays import parse_array, read_unzipped

MAX_PIXELS = 1 << 27
"""Of one picture, as it is stored."""

_SHORTS_AS_I = ("PNG", "PPM")
"""The formats whose 16-bit grey Pillow may open in its 32-bit mode."""
_PICTURE_SUFFIXES = "bmp|gif|jpe?g|p[bgnp]m|png|tiff?|webp"
_IMAGE_FILE = re.compile(
    rf"[^.].*(\.({_PICTURE_SUFFIXES}|npy|bin)|idx[34]-ubyte)(\.gz)?", re.IGNORECASE | re.DOTALL
)


def image_files(path: Path) -> list[Path]:
    """The file `path`, or the image files directly in that folder, in order of name."""
    with os_errors("read", path):
        if not path.is_dir():
            return [path]
        found = sorted(p for p in path.iterdir() if _IMAGE_FILE.fullmatch(p.name) and p.is_file())
    if not found:
        raise unreadable(path, "the folder has no pictures, idx3, .bin or .npy files")
    return found


def read_images(path: Path, shape: tuple[int, ...]) -> NDArray[Any]:
    """A batch. A picture is fitted to `shape`; an array is as it is, with a batch axis."""
    data = read_unzipped(path)
    if parsed := parse_array(path, data):
        array = parsed.array
        return array[None] if array.shape in (shape, (*shape, 1), shape[:2]) else array
    return decode_picture(path, data, lambda picture: fit_picture(picture, shape))[None]


def decode_picture(
    path: Path, data: bytes, fit: Callable[[Any], NDArray[np.uint8]]
) -> NDArray[np.uint8]:
    """The pixels that `fit` makes of the Pillow image in `data`."""
    if data.startswith(b"version https://git-lfs"):
        raise unreadable(path, "it is a Git LFS pointer; fetch the file with `git lfs pull`")
    pillow = _pillow(f"'{path}' is not an idx, CIFAR or .npy file, and to read it as a picture")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pillow.DecompressionBombWarning)
            # Pillow's EPS reader would run the file through Ghostscript.
            pillow.init()
            formats = [name for name in pillow.ID if name != "EPS"]
            with pillow.open(io.BytesIO(data), formats=formats) as picture:
                if picture.width * picture.height <= MAX_PIXELS:
                    return fit(picture)
    except pillow.DecompressionBombError:  # Pillow's own limit, which is above ours.
        pass
    except pillow.UnidentifiedImageError:
        raise unreadable(path, "it is not a picture, nor an idx, CIFAR or .npy file") from None
    except TenfoldError as error:
        raise unreadable(path, str(error)) from error
    except Exception as error:  # Pillow's decoders raise almost anything on bad data.
        raise unreadable(path, f"the picture is truncated or damaged ({error})") from error
    raise unreadable(path, f"the picture is over the limit of {MAX_PIXELS:,} pixels; shrink it")


def fit_picture(picture: Any, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """A Pillow image, shrunk in place to fit `shape`, and centred. It is never enlarged.

    A colour canvas is white, as BNN-PYNQ's is. A grey one is black, as MNIST's ground is.
    """
    pillow = _pillow("to use pictures")
    if not isinstance(picture, pillow.Image):
        raise TenfoldTypeError(f"a picture must be a Pillow image, not {type(picture).__name__}")
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)):
        raise TenfoldValueError(
            f"the network's input, {list(shape)}, is not a grey or colour picture; give an array"
        )
    mode, ground = ("RGB", "white") if shape[2:] == (3,) else ("L", "black")
    picture = _filterable(picture)
    height, width = shape[:2]
    if height != width:
        picture = _upright(picture)
    picture.thumbnail((width, height), pillow.Resampling.LANCZOS)
    picture = _upright(picture)  # Last where that will do, so that a JPEG is decoded small.
    canvas = pillow.new(mode, (width, height), ground)
    offset = ((width - picture.width) // 2, (height - picture.height) // 2)
    canvas.paste(picture.convert(mode), offset)
    return np.asarray(canvas).reshape(shape)


def fill_picture(picture: Any, height: int, width: int, channels: int) -> NDArray[np.uint8]:
    """[y, x, channel]: the largest central part with these proportions, resized to fill them.

    What is transparent shows white.
    """
    pillow = _pillow("to use pictures")
    picture = _upright(_filterable(picture))
    if picture.mode == "RGBA" or "transparency" in picture.info:
        white = pillow.new("RGBA", picture.size, "white")
        picture = pillow.alpha_composite(white, picture.convert("RGBA"))
    picture = picture.convert("RGB" if channels == 3 else "L")
    filled = import_module("PIL.ImageOps").fit(picture, (width, height), pillow.Resampling.BILINEAR)
    return np.asarray(filled).reshape(height, width, channels)


def _filterable(picture: Any) -> Any:
    """The picture in one of the modes that Pillow resamples with a filter."""
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format in _SHORTS_AS_I):
        narrow = _pillow("to use pictures").fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        narrow.info["exif"] = picture.getexif().tobytes()
        return narrow
    if picture.mode in ("I", "F"):
        raise TenfoldValueError(
            "the picture has 32-bit pixels, whose range is unknown; save it with 8 or 16 bits"
        )
    return picture if picture.mode in ("RGB", "RGBA", "L") else picture.convert("RGBA")


def _upright(picture: Any) -> Any:
    return import_module("PIL.ImageOps").exif_transpose(picture)


def _pillow(purpose: str) -> Any:
    try:
        return import_module("PIL.Image")
    except ImportError as error:
        raise TenfoldError(
            f"{purpose} tenfold needs Pillow: pip install 'tenfold[images]'"
        ) from error


def read_labels(path: Path, classes: Sequence[str]) -> NDArray[np.int64]:
    """Class indices from an idx, .npy or CIFAR file, or from text with a label on each line."""
    data = read_unzipped(path)
    if parsed := parse_array(path, data):
        labels = parsed.array if parsed.labels is None else parsed.labels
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
