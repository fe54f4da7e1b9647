"""`tenfold run` for a binarised network: classifies files of images."""

from __future__ import annotations

import argparse
import io
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tenfold.cli import DONE
from tenfold.cli.models import given_labels, print_report, printable
from tenfold.errors import TenfoldError, TenfoldValueError
from tenfold.files import write_file

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tenfold.driver.network import CompiledNetwork, Network


def run_network(network: Network, args: argparse.Namespace) -> int:
    from tenfold.cli.outputs import check_outputs, save_arrays

    target = args.target or ("sim" if args.trace or args.driver else "llvm")
    sources, words = read_inputs(network, args.inputs)
    labels = given_labels(args, network.classes)
    if labels is not None and len(labels) != len(words):
        raise TenfoldValueError(
            f"'{args.labels}' has {len(labels)} labels, but there are {len(words)} images"
        )
    check_outputs(args)

    with _trace_file(args.trace) as trace, _compile(network, target, trace, args) as compiled:
        began = time.perf_counter()
        classes = network.decode(compiled(words))
        seconds = time.perf_counter() - began
    if args.output is not None:
        save_arrays(args.output, {"classes": classes}, len(classes))

    report: dict[str, Any] = {
        "overlay": network.overlay,
        "target": target,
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
    print_report(args, report, _as_text)
    return DONE


def _compile(
    network: Network, target: str, trace: TextIO | None, args: argparse.Namespace
) -> CompiledNetwork:
    from tenfold.cli.caching import compile_network
    from tenfold.driver.network import DEFAULT_DRIVERS

    device = {"driver": args.driver, "bitstream": args.bitstream, "board": args.board}
    names_device = target in DEFAULT_DRIVERS or any(
        x is not None for x in (trace, *device.values())
    )
    if names_device or args.no_cache:
        return network.compile(target, trace=trace, **device)
    return compile_network(network, target)


def read_inputs(network: Network, inputs: list[str]) -> tuple[list[str], NDArray[Any]]:
    """Where each image is from, and its input words."""
    import numpy as np

    from tenfold.frontend.input_files import read_each

    found = read_each(list(map(Path, inputs)), lambda file: _read_words(network, file))
    sources: list[str] = []
    for file, words in found:
        sources += [f"{file}[{n}]" for n in range(len(words))] if len(words) > 1 else [str(file)]
    return sources, np.concatenate([words for _, words in found])


def _read_words(network: Network, file: Path) -> NDArray[Any]:
    from tenfold.frontend.images import read_images

    try:
        images = read_images(file, network.image_shape)
    except TenfoldError as error:
        raise TenfoldValueError(f"{error} (as input for overlay '{network.overlay}')") from error
    if images.ndim == 1:  # One image's pixels or words, in a row.
        images = images[None]
    packed = ("uint64", (network.chain.overlay.input_words,))
    try:
        words = images if (images.dtype.name, images.shape[1:]) == packed else network.pack(images)
    except TenfoldError as error:
        raise TenfoldValueError(f"cannot classify '{file}': {error}") from error
    if not len(words):
        raise TenfoldValueError(f"cannot classify '{file}': it has no images")
    return words


@contextmanager
def _trace_file(path: str | None) -> Generator[TextIO | None]:
    """If the device fails, the trace up to that point is kept: it is when one is most wanted."""
    from tenfold.cli.outputs import TRACE

    if path is None:
        yield None
        return
    trace = io.StringIO()
    try:
        yield trace
    finally:
        if trace.tell():
            write_file(path, TRACE, trace.getvalue())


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
