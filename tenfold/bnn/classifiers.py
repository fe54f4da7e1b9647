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
    """Returns the names of the data sets that have a folder `params/<name>/<network>`.

    Args:
        network: An overlay's name, such as `NETWORK_LFCW1A1`.
        root: The folder with `params` and `bitstreams`. The default is $TENFOLD_BNN_ROOT, or ".".
    """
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
    """BNN-PYNQ's lower level, which classifies files of images.

    Args:
        runtime: `RUNTIME_HW` for the FPGA, or `RUNTIME_SW` for the CPU.
        network: An overlay's name, such as `NETWORK_LFCW1A1`.
        load_overlay: Must be true for the FPGA.
        root: The folder with `params` and `bitstreams`. The default is $TENFOLD_BNN_ROOT, or ".".
        bitstream: The overlay's .bit file. The default is looked for under `root`.
    """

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
        """Loads trained parameters, in place of any earlier ones.

        Args:
            params: A parameter folder, which may be relative to `params` in the root.
        """
        within_root = _root(self._root) / "params" / checked_path(params)
        network = load(within_root if within_root.is_dir() else params, overlay=self._network)
        if self._compiled is not None:
            self._compiled.close()
        self._compiled = network.compile(_TARGETS[self._runtime], bitstream=self._bitstream)
        self.classes = list(network.classes)

    def inference(self, path: StrPath) -> int:
        """Returns the class of the first image in a file.

        Args:
            path: CIFAR-10 records for a 32x32 colour network, and else any file of images.
        """
        return int(self._answer(self._read(path)[:1])[0][0])

    def detailed_inference(self, path: StrPath) -> _Integers:
        """Returns the first image's score for each class.

        Args:
            path: As for `inference`.
        """
        return self._answer(self._read(path)[:1])[1]

    def inference_multiple(self, path: StrPath) -> _Integers:
        """Returns the class of each image in a file.

        Args:
            path: As for `inference`.
        """
        return self._answer(self._read(path))[0]

    def inference_multiple_detail(self, path: StrPath) -> _Integers:
        """Returns the scores of one image after another, in one flat array.

        Args:
            path: As for `inference`.
        """
        return self._answer(self._read(path))[1]

    def class_name(self, index: int) -> str:
        """Returns a class's name.

        Args:
            index: Its position in `classes`.
        """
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
        self.net, self.params, self.runtime = network, params, runtime
        self.bnn = PynqBNN(runtime, network, root=root, bitstream=bitstream)
        self.bnn.load_parameters(_find_parameters(network, params, root).absolute())
        self.classes = self.bnn.classes

    @property
    def usecPerImage(self) -> float:
        """The microseconds that the last call took for each image."""
        return self.bnn.usecPerImage

    def class_name(self, index: int) -> str:
        """Returns a class's name.

        Args:
            index: Its position in `classes`.
        """
        return self.bnn.class_name(index)


class LfcClassifier(_Classifier):
    """BNN-PYNQ's classifier for its fully connected networks.

    Args:
        network: An overlay's name, such as `NETWORK_LFCW1A1`.
        params: A data set's name under `root`, such as "mnist", or a parameter folder.
        runtime, root, bitstream: As for `PynqBNN`.
    """

    def classify_mnist(self, mnist_format_file: StrPath) -> int:
        """Returns the class of the first image in a file.

        Args:
            mnist_format_file: An idx file, or any other file of images.
        """
        return self.bnn.inference(mnist_format_file)

    def classify_mnists(self, mnist_format_file: StrPath) -> _Integers:
        """Returns the class of each image in a file.

        Args:
            mnist_format_file: An idx file, or any other file of images.
        """
        return self.bnn.inference_multiple(mnist_format_file)


class CnvClassifier(_Classifier):
    """BNN-PYNQ's classifier for its convolutional networks, on 32x32 colour images.

    Args:
        network, params, runtime, root, bitstream: As for `LfcClassifier`.
    """

    def image_to_cifar(self, img: Any, fp: BinaryIO) -> None:
        """Writes a picture as one CIFAR-10 record.

        Args:
            img: A Pillow image. It may be shrunk in place.
            fp: A file that is open for writing bytes.
        """
        fp.write(b"\1" + fit_picture(img, _CIFAR_SHAPE).transpose(2, 0, 1).tobytes())
        fp.flush()

    def classify_image(self, img: Any) -> int:
        """Returns the class of a picture.

        Args:
            img: A Pillow image.
        """
        return int(self.classify_images([img])[0])

    def classify_path(self, path: StrPath) -> int:
        """Returns the class of a picture.

        Args:
            path: The picture's file.
        """
        return int(self.classify_paths([path])[0])

    def classify_cifar(self, path: StrPath) -> int:
        """Returns the class of the first record.

        Args:
            path: A file of CIFAR-10 records.
        """
        return self.bnn.inference(path)

    def classify_images(self, imgs: Iterable[Any]) -> _Integers:
        """Returns the class of each picture.

        Args:
            imgs: Pillow images.
        """
        return self._answer(fit_picture(img, _CIFAR_SHAPE) for img in imgs)[0]

    def classify_paths(self, paths: Iterable[StrPath]) -> _Integers:
        """Returns the class of each picture.

        Args:
            paths: The pictures' files.
        """
        return self._answer(read_images(Path(checked_path(p)), _CIFAR_SHAPE)[0] for p in paths)[0]

    def classify_cifars(self, path: StrPath) -> _Integers:
        """Returns the class of each record.

        Args:
            path: A file of CIFAR-10 records.
        """
        return self.bnn.inference_multiple(path)

    def classify_image_details(self, img: Any) -> _Integers:
        """Returns a picture's score for each class.

        Args:
            img: A Pillow image.
        """
        return self.classify_images_details([img])

    def classify_cifar_details(self, path: StrPath) -> _Integers:
        """Returns the first record's score for each class.

        Args:
            path: A file of CIFAR-10 records.
        """
        return self.bnn.detailed_inference(path)

    def classify_images_details(self, imgs: Iterable[Any]) -> _Integers:
        """Returns the scores of one picture after another, in one flat array.

        Args:
            imgs: Pillow images.
        """
        return self._answer(fit_picture(img, _CIFAR_SHAPE) for img in imgs)[1]

    def classify_cifars_details(self, path: StrPath) -> _Integers:
        """Returns the scores of one record after another, in one flat array.

        Args:
            path: A file of CIFAR-10 records.
        """
        return self.bnn.inference_multiple_detail(path)

    def _answer(self, images: Iterable[NDArray[Any]]) -> tuple[_Integers, _Integers]:
        return self.bnn._answer(np.array(list(images) or np.zeros((0, *_CIFAR_SHAPE), np.uint8)))
