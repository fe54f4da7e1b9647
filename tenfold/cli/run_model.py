"""`tenfold run` for a .tflite, .onnx or .mlir model."""

from __future__ import annotations

import argparse
import math
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tenfold.backend.compiled_model import CompiledModel
from tenfold.backend.tensors import TensorInfo
from tenfold.cli import DONE
from tenfold.cli.caching import CacheEntry
from tenfold.cli.models import compile_request, given_labels, given_samples, print_report, printable
from tenfold.cli.outputs import check_outputs, save_arrays
from tenfold.errors import TenfoldValueError
from tenfold.files import read_text

if TYPE_CHECKING:
    from tenfold.driver.model.model import Model

_SHOWN_VALUES = 12
_MOST_CLASSES = 1 << 16
"""For a model that gives only a class's index, when no file names the classes."""


def run_model(model: Model | CompiledModel, args: argparse.Namespace, entry: CacheEntry) -> int:
    samples = given_samples(model, args)
    first = model.outputs[0]
    names = _class_names(first, args)
    row_size = 1 if _is_index(first) else max(len(names), 1)
    rows = len(samples.inputs) * math.prod(first.shape) // row_size
    labels = given_labels(args, names)
    if labels is not None and len(labels) != rows:
        raise TenfoldValueError(
            f"'{args.labels}' has {len(labels)} labels, but there are {rows} samples; "
            "--labels takes the true classes, and --classes their names"
        )
    check_outputs(args, len(model.outputs))

    compiled = model if isinstance(model, CompiledModel) else _compile(model, args, entry)
    began = time.perf_counter()
    results = [compiled(*inputs) for inputs in samples.inputs]
    seconds = time.perf_counter() - began
    columns = zip(*results, strict=True) if len(model.outputs) > 1 else [results]
    stacks: dict[str, NDArray[Any]] = {}
    for position, (info, column) in enumerate(zip(model.outputs, columns, strict=True)):
        stacks[f"{info.name}_{position}" if info.name in stacks else info.name] = np.stack(column)
    outputs = {name: stack if samples.stacked else stack[0] for name, stack in stacks.items()}
    if args.output is not None:
        save_arrays(args.output, outputs, len(results))

    report: dict[str, Any] = {
        "target": args.target or "llvm",
        "samples": len(results),
        "inputs": samples.sources,
        "pixel_scaling": list(map(asdict, samples.scalings)),
        "seconds": seconds,
    }
    if names:
        classes = _classes(first, next(iter(stacks.values())), len(names))
        report |= {"classes": classes.tolist(), "names": [names[index] for index in classes]}
        if labels is not None:
            correct = int((classes == labels).sum())
            report |= {"correct": correct, "accuracy": correct / len(labels)}
    if args.json:
        report["outputs"] = {name: array.tolist() for name, array in outputs.items()}
    else:
        for each in samples.scalings:
            ends = f"{each.black:g} (black) to {each.white:g} (white)"
            note = f"input {each.input!r} gets pixels as {ends}: {each.reason}"
            print(f"tenfold: {note}", file=sys.stderr)
    print_report(args, report, lambda report: _as_text(report, stacks))
    return DONE


def _compile(model: Model, args: argparse.Namespace, entry: CacheEntry) -> CompiledModel:
    from tenfold.driver.model.model import compile_model

    entry.store(compiled := compile_model(model, compile_request(args)))
    return compiled


def _is_index(output: TensorInfo) -> bool:
    """Whether it can be the class itself, for each sample of the batch, as after an ArgMax."""
    return output.dtype == "int64" and math.prod(output.shape[1:]) == 1


def _class_names(output: TensorInfo, args: argparse.Namespace) -> list[str]:
    """No names, unless the output is a class or a score for each, for each sample of the batch."""
    asked = args.labels is not None or args.classes is not None
    sizes = [size for size in output.shape[len(output.shape) > 1 :] if size != 1]
    if _is_index(output):
        count = _MOST_CLASSES * asked
    elif len(sizes) == 1 and math.prod(output.shape):
        count = sizes[0]
    elif asked:
        raise TenfoldValueError(
            f"the output {output} is neither a class nor a score for each class; "
            "leave out --labels and --classes"
        )
    else:
        count = 0
    if args.classes is None:
        return [str(number) for number in range(count)]
    lines = read_text(args.classes).split("\n")
    names = [line.strip() for line in lines if line.strip()]
    if not names or (len(names) != count and not _is_index(output)):
        needed = "" if _is_index(output) else f", but the model has {count}"
        raise TenfoldValueError(
            f"'{args.classes}' names {len(names)} classes{needed}; "
            "give a line for each, a background class included"
        )
    return names


def _classes(output: TensorInfo, stack: NDArray[Any], count: int) -> NDArray[Any]:
    if not _is_index(output):
        return stack.reshape(-1, count).argmax(axis=1)
    if (stray := stack[(stack < 0) | (stack >= count)]).size:
        raise TenfoldValueError(
            f"the model gives class {stray[0]}, which is not one of 0 to {count - 1}; "
            "give --classes a line for each class, or leave out --labels and --classes"
        )
    return stack.ravel()


def _as_text(report: dict[str, Any], stacks: Mapping[str, NDArray[Any]]) -> str:
    lines: list[str] = []
    count, names = report["samples"], report.get("names", [])
    batch = len(names) // count
    for number, source in enumerate(report["inputs"]):
        fields = [source, *[" ".join(names[number * batch : (number + 1) * batch])] * bool(batch)]
        fields += [
            np.array2string(
                stack[number].ravel(), sys.maxsize, precision=5, threshold=_SHOWN_VALUES
            )
            for stack in stacks.values()
        ]
        lines.append("\t".join(map(printable, fields)))
    if "accuracy" in report:
        lines.append(f"accuracy: {report['accuracy']:.2%} ({report['correct']} of {len(names)})")
    return "\n".join(lines)
