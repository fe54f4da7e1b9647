"""BNN-PYNQ's own Python interface, as a thin layer over `load` and `compile`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tenfold.driver.load import load
from tenfold.driver.network import CompiledNetwork
from tenfold.errors import TenfoldIndexError, TenfoldTypeError, TenfoldValueError
from tenfold.files import StrPath, checked_path, unreadable
from tenfold.frontend.arrays import parse_cifar, read_unzipped
from tenfold.frontend.images import fit_picture, read_images
from tenfold.target.fpga.boards import board_named

RUNTIME_HW = "python_hw"
RUNTIME_SW = "python_sw"
NETWORK_LFCW1A1 = "lfcW1A1"
NETWORK_LFCW1A2 = "lfcW1A2"
NETWORK_CNVW1A1 = "cnvW1A1"
NETWORK_CNVW1A2 = "cnvW1A2"
NETWORK_CNVW2A2 = "cnvW2A2"

_TARGETS = {RUNTIME_HW: "pynq", RUNTIME_SW: "llvm"}
_CIFAR_SHAPE = (32, 32, 3)
_Integers = NDArray[np.int32]


def _root(root: StrPath | None) -> Path:
    """The folder that has BNN-PYNQ's `params` and `bitstreams` in it."""
    return Path(os.environ.get("TENFOLD_BNN_ROOT", ".") if root is None else checked_path(root))


def available_params(network: str, *, root: StrPath | None = None) -> list[str]:
    """The data sets that have a folder `params/<data set>/<network>`."""
    if not isinstance(network, str):
        raise TenfoldTypeError(f"give an overlay's name, such as NETWORK_LFCW1A1, not {network!r}")
    datasets = _root(root).glob("params/*")
    return sorted(dataset.name for dataset in datasets if (dataset / network).is_dir())


def _find_parameters(network: str, params: StrPath, root: StrPath | None) -> Path:
    if not isinstance(params, str | os.PathLike) or not isinstance(network, str):
        raise TenfoldTypeError(
            f"give an overlay's name, and a data set or a folder, not {network!r} and {params!r}"
        )
    for folder in (_root(root) / "params" / params / network, Path(params, network), Path(params)):
        if os.path.isdir(folder):
            return folder
    known = ", ".join(available_params(network, root=root)) or "none"
    raise TenfoldValueError(
        f"'{params}' is not a parameter folder, nor a data set for overlay '{network}' in "
        f"'{_root(root) / 'params'}', which has {known}. Give a folder, or set TENFOLD_BNN_ROOT"
    )


def _find_bitstream(network: str, root: StrPath | None) -> Path | None:
    if not (board := os.environ.get("BOARD")):
        return None
    name = f"{network}-{board_named(board).platform}.bit"
    return next((p for p in _root(root).glob("bitstreams/**/*.bit") if p.name == name), None)


class PynqBNN:
    """The lower level, which works on files of images."""

    def __init__(
        self,
        runtime: str,
        network: str,
        load_overlay: bool = True,
        *,
        root: StrPath | None = None,
        bitstream: StrPath | None = None,
    ) -> None:
        if not isinstance(runtime, str) or runtime not in _TARGETS:
            raise TenfoldValueError(f"unknown runtime {runtime!r}; use RUNTIME_HW or RUNTIME_SW")
        if runtime == RUNTIME_HW and not load_overlay:
            raise TenfoldValueError(
                "load_overlay=False is not supported: tenfold programs the FPGA itself, "
                "as nothing else tells it which overlay is there"
            )
        if runtime == RUNTIME_HW and bitstream is None:
            bitstream = _find_bitstream(network, root)
        self._runtime, self._network = runtime, network
        self._root, self._bitstream = root, bitstream
        self._compiled: CompiledNetwork | None = None
        self.classes: list[str] = []
        self.usecPerImage = 0.0

    def load_parameters(self, params: StrPath) -> None:
        """`params` is a folder, which may be relative to `params` in the root."""
        within_root = _root(self._root) / "params" / checked_path(params)
        network = load(within_root if within_root.is_dir() else params, overlay=self._network)
        if self._compiled is not None:
            self._compiled.close()
        self._compiled = network.compile(_TARGETS[self._runtime], bitstream=self._bitstream)
        self.classes = list(network.classes)

    def inference(self, path: StrPath) -> int:
        return int(self._answer(self._read(path)[:1])[0][0])

    def detailed_inference(self, path: StrPath) -> _Integers:
        return self._answer(self._read(path)[:1])[1]

    def inference_multiple(self, path: StrPath) -> _Integers:
        return self._answer(self._read(path))[0]

    def inference_multiple_detail(self, path: StrPath) -> _Integers:
        return self._answer(self._read(path))[1]

    def class_name(self, index: int) -> str:
        if not isinstance(index, int | np.integer):
            raise TenfoldTypeError(f"a class's index is one integer, not {index!r:.80}")
        if not 0 <= index < len(self.classes):
            raise TenfoldIndexError(f"there is no class {index} among {len(self.classes)}")
        return self.classes[index]

    def _loaded(self) -> CompiledNetwork:
        if self._compiled is None:
            raise TenfoldValueError("there are no parameters yet; call load_parameters first")
        return self._compiled

    def _read(self, path: StrPath) -> NDArray[Any]:
        shape, file = self._loaded().network.image_shape, Path(checked_path(path))
        if shape == _CIFAR_SHAPE:  # Whatever the file is called: it is often a temporary one.
            images = parse_cifar(file, read_unzipped(file)).array
        else:
            images = read_images(file, shape)
        if not len(images):
            raise unreadable(file, "it has no images")
        return images

    def _answer(self, images: NDArray[Any]) -> tuple[_Integers, _Integers]:
        """The classes, and the scores of one image after another."""
        compiled = self._loaded()
        network = compiled.network
        inputs, began = network.pack(images), time.perf_counter()
        words = compiled(inputs)
        seconds = time.perf_counter() - began
        if self._runtime == RUNTIME_HW:
            seconds = compiled.device_seconds
        self.usecPerImage = 1e6 * seconds / max(1, len(images))
        return network.decode(words), network.scores(words).astype(np.int32).reshape(-1)


class _Classifier:
    def __init__(
        self,
        network: str,
        params: StrPath,
        runtime: str = RUNTIME_HW,
        *,
        root: StrPath | None = None,
        bitstream: StrPath | None = None,
    ) -> None:
        """`params` is a data set's name under the root, or a parameter folder."""
        self.net, self.params, self.runtime = network, params, runtime
        self.bnn = PynqBNN(runtime, network, root=root, bitstream=bitstream)
        self.bnn.load_parameters(_find_parameters(network, params, root).absolute())
        self.classes = self.bnn.classes

    @property
    def usecPerImage(self) -> float:
        return self.bnn.usecPerImage

    def class_name(self, index: int) -> str:
        return self.bnn.class_name(index)


class LfcClassifier(_Classifier):
    def classify_mnist(self, mnist_format_file: StrPath) -> int:
        return self.bnn.inference(mnist_format_file)

    def classify_mnists(self, mnist_format_file: StrPath) -> _Integers:
        return self.bnn.inference_multiple(mnist_format_file)


class CnvClassifier(_Classifier):
    def image_to_cifar(self, img: Any, fp: BinaryIO) -> None:
        fp.write(b"\1" + fit_picture(img, _CIFAR_SHAPE).transpose(2, 0, 1).tobytes())
        fp.flush()

    def classify_image(self, img: Any) -> int:
        return int(self.classify_images([img])[0])

    def classify_path(self, path: StrPath) -> int:
        return int(self.classify_paths([path])[0])

    def classify_cifar(self, path: StrPath) -> int:
        return self.bnn.inference(path)

    def classify_images(self, imgs: Iterable[Any]) -> _Integers:
        return self._answer(fit_picture(img, _CIFAR_SHAPE) for img in imgs)[0]

    def classify_paths(self, paths: Iterable[StrPath]) -> _Integers:
        return self._answer(read_images(Path(checked_path(p)), _CIFAR_SHAPE)[0] for p in paths)[0]

    def classify_cifars(self, path: StrPath) -> _Integers:
        return self.bnn.inference_multiple(path)

    def classify_image_details(self, img: Any) -> _Integers:
        return self.classify_images_details([img])

    def classify_cifar_details(self, path: StrPath) -> _Integers:
        return self.bnn.detailed_inference(path)

    def classify_images_details(self, imgs: Iterable[Any]) -> _Integers:
        return self._answer(fit_picture(img, _CIFAR_SHAPE) for img in imgs)[1]

    def classify_cifars_details(self, path: StrPath) -> _Integers:
        return self.bnn.inference_multiple_detail(path)

    def _answer(self, images: Iterable[NDArray[Any]]) -> tuple[_Integers, _Integers]:
        return self.bnn._answer(np.array(list(images) or np.zeros((0, *_CIFAR_SHAPE), np.uint8)))
