"""What the commands that take a model have in common."""

from __future__ import annotations

import argparse
import json
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenfold.errors import TenfoldValueError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tenfold.backend.compiled_model import CompiledModel
    from tenfold.driver.model.lowering import Request
    from tenfold.driver.model.model import Model
    from tenfold.driver.model.samples import Samples
    from tenfold.driver.network import Network


def add_model_arguments(
    parser: argparse.ArgumentParser,
    targets: str = "",
    threads: str = "default: all that the process may use",
) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a .tflite, .onnx or .mlir file, or a BNN-PYNQ parameter folder",
    )
    parser.add_argument(
        "--target", help=f"the CPU to compile for (default: llvm, this one){targets}"
    )
    parser.add_argument(
        "--match",
        choices=("litert", "tflm"),
        help="for .tflite: the runtime whose rounding to reproduce (default: litert)",
    )
    parser.add_argument(
        "--batch",
        type=positive(int),
        metavar="N",
        help="the size of an open batch axis (default: 1)",
    )
    parser.add_argument(
        "--overlay",
        help="for a parameter folder: a name such as lfcW1A1, or the path of a config.h "
        "(default: from the folder's config.h, then its name, then its files' sizes)",
    )
    parser.add_argument("--threads", type=positive(int), metavar="N", help=threads)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_tuning_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tuning", metavar="LOG", help="use the schedules that `tune` found")


def add_input_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+" if required else "*",
        help="a .npy or .npz file, a picture, an idx or CIFAR-10 file, or a folder of these"
        + " (default: random samples)" * (not required),
    )
    parser.add_argument(
        "--pixel-range",
        nargs=2,
        type=_finite,
        metavar=("BLACK", "WHITE"),
        help="the real values that pixels stand for (default: the whole range of an 8-bit input "
        "or of a float input's quantiser, or else 0 to 1)",
    )


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argparse type."""

    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < 2**31:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number below 2**31")
        return value

    return number


def _finite(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def load_model(args: argparse.Namespace) -> Model | Network:
    from tenfold.backend.threads import set_num_threads
    from tenfold.driver.load import load

    if args.threads is not None:
        set_num_threads(args.threads)
    return load(args.model, overlay=args.overlay, match=args.match, batch=args.batch)


def refuse_options(args: argparse.Namespace, kind: str, *names: str) -> None:
    """For options that mean nothing to this kind of model."""
    for name in names:
        if (value := getattr(args, name)) is not None and value is not False:
            raise TenfoldValueError(
                f"'{args.model}' is {kind}, which takes no --{name.replace('_', '-')}; "
                "leave that out"
            )


def compile_request(args: argparse.Namespace, to_run: bool = True) -> Request:
    from tenfold.driver.model.lowering import Request
    from tenfold.driver.model.tuning import from_log
    from tenfold.target.cpu import parse_target

    target = "llvm" if args.target is None else args.target
    if to_run and not (cpu := parse_target(target)).runs_on_host:
        raise TenfoldValueError(f"cannot run code for '{target}' here: {cpu.host_obstacle}")
    return Request(target, tuning=None if args.tuning is None else from_log(args.tuning))


def given_samples(model: Model | CompiledModel, args: argparse.Namespace) -> Samples:
    from tenfold.driver.model.samples import read_samples

    pixels = args.pixel_range and tuple(args.pixel_range)
    return read_samples([Path(name) for name in args.inputs], model.inputs, pixels)


def given_labels(args: argparse.Namespace, classes: Sequence[str]) -> NDArray[Any] | None:
    from tenfold.frontend.input_files import by_number
    from tenfold.frontend.labels import read_labels

    if args.labels is None:
        return None
    if args.inputs == sorted(args.inputs) != sorted(args.inputs, key=by_number):
        warnings.warn(
            "the inputs meet the labels in the order given, which has 10 before 2, as a shell's * "
            "has; give their folder to run them in order of number",
            stacklevel=2,
        )
    return read_labels(Path(args.labels), classes)


def random_words(network: Network, count: int, seed: int) -> NDArray[Any]:
    """The packed input for that many random images."""
    import numpy as np

    shape = (count, *network.image_shape)
    return network.pack(np.random.default_rng(seed).integers(0, 256, shape, np.uint8))


def print_report(args: argparse.Namespace, report: Any, as_text: Callable[[Any], str]) -> None:
    """JSON has no NaN or infinity, so those are null."""
    if args.json:
        print(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None)))
    else:
        print(as_text(report))


def table(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """Lines of aligned columns. The first `left` are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{'<' if n < left else '>'}{width}}}" for n, width in enumerate(widths))
    return [layout.format(*row).rstrip() for row in rows]


def printable(text: str) -> str:
    """A name from a file, as one line that standard output can encode and a terminal only shows."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def short_name(name: str, width: int = 48) -> str:
    """For a table. Converters join the names of all the operators that they have fused."""
    name = printable(name)
    return name if len(name) <= width else f"{name[: width // 2 - 2]}...{name[1 - width // 2 :]}"
