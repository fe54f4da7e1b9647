"""The zoo: public models of many kinds, which TENFOLD_REFERENCE_DATA lists in `zoo/index.json`."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tenfold
from benchmarks.harness import Array
from tenfold.programs.samples import random_samples


@dataclass(frozen=True)
class ZooModel:
    folder: Path
    entry: Mapping[str, Any]

    @property
    def name(self) -> str:
        return Path(self.entry["name"]).stem

    @property
    def is_tflite(self) -> bool:
        return self.entry["name"].endswith(".tflite")

    @property
    def precision(self) -> str:
        return self.entry["precision"]

    @property
    def is_integer(self) -> bool:
        return self.precision in ("int8", "uint8", "16x8")

    def path(self) -> Path:
        """A model that is too large for the folder comes from Hugging Face, through its cache."""
        path, source = self.folder / self.entry["name"], self.entry["source"]
        if "hf" in source:
            from huggingface_hub import hf_hub_download

            path = Path(hf_hub_download(source["hf"], source["file"], revision=source["revision"]))
        if hashlib.sha256(path.read_bytes()).hexdigest() != self.entry["sha256"]:
            raise ValueError(f"{path} is not the file that the zoo lists")
        return path

    def options(self) -> dict[str, Any]:
        """For `tenfold.load`. A graph that no runtime can finish loses its last operator."""
        options = {"shapes": self.entry["shapes"]} if "shapes" in self.entry else {}
        if self.entry.get("reference", "").startswith("none"):
            import tflite

            graph: Any = tflite.Model.GetRootAs(self.path().read_bytes()).Subgraphs(0)
            last = graph.Operators(graph.OperatorsLength() - 1)
            options["outputs"] = [graph.Tensors(n).Name().decode() for n in last.InputsAsNumpy()]
        return options

    def load(self, **more: Any) -> Any:
        return tenfold.load(self.path(), **self.options() | more)

    def cut(self, model: Any) -> list[Any] | None:
        """Where its runtime must cut the file, to give the outputs of the loaded `model`."""
        if "outputs" not in self.options():
            return None
        return [model.layer(info.name).source for info in model.outputs]

    def samples(self, infos: Sequence[Any], count: int) -> list[list[Array]]:
        """The inputs of so many calls. Floats are within 1, as pictures and sound are."""
        generator, ranges = np.random.default_rng(0), self.entry.get("ranges", {})

        def valid(info: Any, drawn: Array) -> Array:
            if info.name in ranges:
                drawn = generator.integers(*ranges[info.name], drawn.shape, endpoint=True)
            elif drawn.dtype.kind == "f" and info.levels is None:
                drawn = generator.uniform(-1, 1, drawn.shape)
                if self.name == "ppocr_v4_det":  # On noise alone, all its scores are nearly 0.
                    drawn = drawn / 8 + _lettering(*drawn.shape[2:])
            return np.asarray(drawn, info.dtype)

        return [list(map(valid, infos, call)) for call in random_samples(infos, count).inputs]


def _lettering(rows: int, columns: int) -> Array:
    from PIL import Image, ImageDraw

    picture = Image.new("L", (columns, rows), "white")
    ImageDraw.Draw(picture).text((20, 40), "Words to find\non two lines", font_size=32)
    return np.asarray(picture) / 146 - 0.875


def zoo_models() -> dict[str, ZooModel]:
    """None without the reference data."""
    if not (reference := os.environ.get("TENFOLD_REFERENCE_DATA")):
        return {}
    folder = Path(reference, "zoo")
    entries = json.loads((folder / "index.json").read_text(encoding="utf-8"))["models"]
    return {(model := ZooModel(folder, entry)).name: model for entry in entries}
