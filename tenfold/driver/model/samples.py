"""Inputs for a model: from arrays and pictures in files, or at random."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold.driver.model.tensors import TensorInfo, as_input
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.files import unreadable
from tenfold.frontend.arrays import parse_array, parse_npz, read_unzipped
from tenfold.frontend.images import decode_picture, fill_picture, image_files

Array = NDArray[Any]
PixelRange = tuple[float, float] | None
"""The real values that black and white stand for."""


@dataclass(frozen=True)
class Samples:
    sources: list[str]
    """Where each sample is from."""
    inputs: list[list[Array]]
    """For each sample, an array for each input of the model."""
    stacked: bool
    """False for one sample that came without a sample axis."""


def read_samples(
    paths: Sequence[Path], infos: Sequence[TensorInfo], pixels: PixelRange = None
) -> Samples:
    """Each file holds samples. A model with several inputs takes .npz files, or a file for each."""
    files = [(file, read_unzipped(file)) for path in paths for file in image_files(path)]
    groups: list[list[tuple[Path, Array]]] = []
    if len(infos) != 1 and not all(_is_archive(data) for _, data in files):
        if len(files) != len(infos):
            names = ", ".join(repr(info.name) for info in infos) or "none"
            raise TenfoldValueError(
                f"the model has {len(infos)} inputs ({names}); give a file for each, in that "
                "order, or an .npz file with them all"
            )
        pairs = zip(files, infos, strict=True)
        groups.append([(file, _read(file, data, [i], pixels)[0]) for (file, data), i in pairs])
    else:
        groups += [[(f, array) for array in _read(f, data, infos, pixels)] for f, data in files]

    sources: list[str] = []
    inputs: list[list[Array]] = []
    has_axis = False
    for (file, _), group in zip(files, groups, strict=False):
        stacks = [_as_stack(*each, info) for each, info in zip(group, infos, strict=True)]
        if len(counts := {len(stack) for stack in stacks}) > 1:
            raise TenfoldValueError(
                "each input needs the same number of samples, but they have "
                + ", ".join(str(len(stack)) for stack in stacks)
            )
        count = min(counts, default=1)
        has_axis |= any(a.ndim > len(i.shape) for (_, a), i in zip(group, infos, strict=True))
        sources += [f"{file}[{number}]" for number in range(count)] if count > 1 else [str(file)]
        inputs += [[stack[number, ...] for stack in stacks] for number in range(count)]
    return Samples(sources, inputs, has_axis or len(inputs) > 1)


def _is_archive(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _read(file: Path, data: bytes, infos: Sequence[TensorInfo], pixels: PixelRange) -> list[Array]:
    if _is_archive(data):
        return parse_npz(file, data, lambda names: _keys(file, names, infos))
    (info,) = infos
    if data.startswith(b"\x93NUMPY") and (parsed := parse_array(file, data)):
        return [parsed.array]
    has_batch = len(info.shape) == 4 or (len(info.shape) == 3 and info.shape[0] == 1)
    shape = list(info.shape[has_batch:])
    planar = len(shape) == 3 and shape[2] not in (1, 3) and shape[0] in (1, 3)
    size = (*shape[1:], shape[0]) if planar else (*shape, 1) if len(shape) == 2 else (*shape,)
    if len(size) != 3 or size[2] not in (1, 3) or min(size[:2]) < 2:
        raise unreadable(
            file, f"it is not a .npy or .npz file, and the input {info} is not one picture"
        )
    if parsed := parse_array(file, data):  # MNIST's and CIFAR-10's files hold pixels.
        images = parsed.array[..., None] if parsed.array.ndim == 3 else parsed.array
        if images.shape[1:] != size:
            raise unreadable(file, f"its images are {list(images.shape[1:])}, not {list(size)}")
    else:
        images = decode_picture(file, data, lambda picture: fill_picture(picture, *size))[None]
    images = images.transpose(0, 3, 1, 2) if planar else images
    return [_pixel_values(info, pixels)[images].reshape(-1, *shape)]


def _keys(file: Path, names: list[str], infos: Sequence[TensorInfo]) -> list[str]:
    numbered = [[f"{stem}_{n}" for n in range(len(infos))] for stem in ("input", "arr")]
    for keys in ([info.name for info in infos], *numbered):
        if set(keys) <= set(names):
            return keys
    if len(names) == len(infos) == 1:
        return names
    raise unreadable(
        file,
        f"it has the arrays {names[:8]}, but the model needs {[info.name for info in infos]}, "
        f"or else {numbered[0]}",
    )


def _pixel_values(info: TensorInfo, pixels: PixelRange) -> Array:
    """What each of the 256 levels of a picture becomes."""
    levels, dtype = np.arange(256), np.dtype(info.dtype)
    if info.levels is not None:
        low, high, step = info.levels
        black, white = pixels or (low, high)
        steps = np.rint((black + (white - black) * levels / 255 - low) / step)
        return np.clip(low + step * steps, low, high).astype(dtype)
    if dtype.kind == "f":
        low, high = pixels or (0, 1)
        return (low + (high - low) * levels / 255).astype(dtype)
    if pixels is None and dtype.itemsize == 1 and dtype.kind != "b":
        return (levels + np.iinfo(dtype).min).astype(dtype)
    if pixels is None or dtype.kind == "b" or dtype.itemsize > 4:
        way = "give an array" if pixels else "give an array, or say how with --pixel-range"
        raise TenfoldValueError(f"cannot turn pixels into the input {info}; {way}")
    real = pixels[0] + (pixels[1] - pixels[0]) * levels / 255
    stored = np.rint(real / (info.scale or 1)) + (info.zero_point or 0)
    return np.clip(stored, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def _as_stack(file: Path, array: Array, info: TensorInfo) -> Array:
    """[sample, ...]. An array may leave out a batch axis of 1, or run along the batch axis."""
    shape, batch = info.shape, info.shape[0] if info.shape else 0
    rows = batch and array.ndim and array.shape[1:] == shape[1:] and len(array) % batch == 0
    if array.shape == shape or (1, *array.shape) == shape:
        stack = array.reshape(1, *shape)
    elif array.ndim and array.shape[1:] == shape:
        stack = array
    elif rows:
        stack = array.reshape(len(array) // batch, *shape)
    else:
        raise unreadable(
            file,
            f"input {info.name!r} needs the shape {list(shape)}, or a stack of those, "
            f"not {list(array.shape)}",
        )
    if not len(stack):
        raise unreadable(file, "it has no samples")
    try:
        as_input(stack[0, ...], info)
    except TenfoldError as error:
        raise unreadable(file, error.message) from None
    return np.require(stack, info.dtype, ["C", "A"])


def random_samples(infos: Sequence[TensorInfo], count: int, seed: int = 0) -> Samples:
    """Bytes and levels cover their whole range, and other floats are normal. Wider integers may be
    indices, so they are 0."""
    generator = np.random.default_rng(seed)

    def draw(info: TensorInfo) -> Array:
        dtype = np.dtype(info.dtype)
        if info.levels is not None:
            low, high, step = info.levels
            return np.asarray(generator.choice(np.arange(low, high + 1, step), info.shape), dtype)
        if dtype.kind == "f":
            return np.asarray(generator.standard_normal(info.shape), dtype)
        if dtype.kind == "b":
            return np.asarray(generator.integers(0, 2, info.shape), dtype)
        if dtype.itemsize > 1 and info.scale is None:
            return np.zeros(info.shape, dtype)
        limits = np.iinfo(dtype)
        return np.asarray(generator.integers(limits.min, limits.max, info.shape, dtype, True))

    inputs = [[draw(info) for info in infos] for _ in range(count)]
    return Samples([f"random sample {number}" for number in range(count)], inputs, True)
