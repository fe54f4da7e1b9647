"""`tenfold run`: classifies files of images with a model."""

from __future__ import annotations

import argparse
import io
import json
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tenfold.cli import DONE
from tenfold.cli.models import add_model_arguments, load_model, printable
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.files import write_file

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tenfold.driver.network import Network


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="an idx file, CIFAR-10 records (.bin), a .npy array, a picture, or a folder of these",
    )
    parser.add_argument("--target", default="sim", help="sim (the default) or pynq")
    parser.add_argument(
        "--labels",
        metavar="FILE",
        help="the true classes, for the accuracy: an idx, .npy, CIFAR-10 or text file",
    )
    parser.add_argument("-o", "--output", metavar="OUT.npy", help="save the class indices")
    parser.add_argument("--trace", metavar="FILE", help="record every register access")
    parser.add_argument(
        "--driver",
        choices=("minimal", "upstream"),
        help="which register writes to make (default: minimal on sim, upstream on pynq)",
    )
    parser.add_argument("--bitstream", metavar="FILE", help="for pynq: the overlay's .bit file")
    parser.add_argument("--board", help="for pynq: pynq-z1, pynq-z2 or ultra96 (default: $BOARD)")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from tenfold.frontend.images import read_labels

    network = load_model(args)
    sources, words = _read_inputs(network, args.inputs)
    labels = None if args.labels is None else read_labels(Path(args.labels), network.classes)
    if labels is not None and len(labels) != len(words):
        raise TenfoldValueError(
            f"'{args.labels}' has {len(labels)} labels, but there are {len(words)} images"
        )

    options = {"driver": args.driver, "bitstream": args.bitstream, "board": args.board}
    with (
        _trace_file(args.trace) as trace,
        network.compile(args.target, trace=trace, **options) as compiled,
    ):
        began = time.perf_counter()
        classes = network.decode(compiled(words))
        seconds = time.perf_counter() - began
    if args.output is not None:
        np.save(contents := io.BytesIO(), classes)
        write_file(args.output, contents.getvalue())

    report: dict[str, Any] = {
        "overlay": network.overlay,
        "target": args.target,
        "images": len(words),
        "inputs": sources,
        "classes": classes.tolist(),
        "names": [network.classes[index] for index in classes],
        "seconds": seconds,
        "images_per_second": len(words) / seconds,
    }
    if labels is not None:
        correct = int((classes == labels).sum())
        report |= {"correct": correct, "accuracy": correct / len(labels)}
    print(json.dumps(report) if args.json else _as_text(report))
    return DONE


def _read_inputs(network: Network, inputs: list[str]) -> tuple[list[str], NDArray[Any]]:
    """Where each image is from, and its input words."""
    import numpy as np

    from tenfold.frontend.images import image_files, read_images

    sources: list[str] = []
    batches: list[NDArray[Any]] = []
    packed = (np.uint64, (network.chain.overlay.input_words,))
    for file in (file for path in inputs for file in image_files(Path(path))):
        try:
            images = read_images(file, network.image_shape)
        except TenfoldError as error:
            raise TenfoldValueError(f"input for overlay '{network.overlay}': {error}") from error
        try:
            words = images if (images.dtype, images.shape[1:]) == packed else network.pack(images)
        except TenfoldError as error:
            raise TenfoldValueError(f"cannot classify '{file}': {error}") from error
        if not len(words):
            raise TenfoldValueError(f"cannot classify '{file}': it has no images")
        batches.append(words)
        sources += [f"{file}[{n}]" for n in range(len(words))] if len(words) > 1 else [str(file)]
    return sources, np.concatenate(batches)


@contextmanager
def _trace_file(path: str | None) -> Generator[TextIO | None]:
    """If the device fails, the trace up to that point is kept: it is when one is most wanted."""
    if path is None:
        yield None
        return
    trace = io.StringIO()
    try:
        yield trace
    finally:
        if trace.tell():
            write_file(path, trace.getvalue())


def _as_text(report: dict[str, Any]) -> str:
    lines = [
        f"{printable(source)}\t{printable(name)}"
        for source, name in zip(report["inputs"], report["names"], strict=True)
    ]
    count = report["images"]
    if "accuracy" in report:
        lines.append(f"accuracy: {report['accuracy']:.2%} ({report['correct']} of {count})")
    lines.append(
        f"throughput: {report['images_per_second']:,.0f} images/s "
        f"({count} in {report['seconds']:.3g} s on {report['target']})"
    )
    return "\n".join(lines)
