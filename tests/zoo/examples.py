"""The example programs, on the public models that they name. `make zoo` runs these tests."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import skimage.data
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer, Truncation

from tests.support.environment import ROOT


def lines_of(example, *args):
    command = [sys.executable, ROOT / "examples" / example, *args]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()


def test_a_box_is_drawn_around_each_face(reference_data, tmp_path):
    portrait = skimage.data.astronaut()  # By NASA, in the public domain. The nose is at 222, 127.
    Image.fromarray(np.hstack([portrait, portrait[:, ::-1]])).save(tmp_path / "twins.png")
    model = reference_data / "zoo" / "ultraface_rfb.onnx"
    found = lines_of("find_faces.py", model, tmp_path / "twins.png", tmp_path / "boxes.png")
    drawn = Image.open(tmp_path / "boxes.png")
    boxes = sorted([int(n) for n in line.split("[")[1][:-1].split(",")] for line in found)
    for (left, top, right, bottom), nose in zip(boxes, (222, 1023 - 222), strict=True):
        assert left < nose < right < left + 150
        assert top < 127 < bottom < top + 150
        assert drawn.getpixel((nose, top + 1)) == (0, 255, 0)


def test_sentences_are_ranked_as_by_onnxruntime():
    sentences = ["A man plays a guitar.", "It rains. " * 200, "", "He makes music in Zürich."]
    model = "Xenova/all-MiniLM-L6-v2"
    session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    settings = Tokenizer.from_pretrained(model)
    settings.padding, settings.truncation = None, Truncation(max_length=512)
    tokenizer = settings.compile()

    def meaning(sentence):
        ids = np.int64([tokenizer.encode(sentence).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        total = session.run(None, feed)[0][0].sum(axis=0)
        return total / np.linalg.norm(total)

    shown = {line[7:]: float(line[:5]) for line in lines_of("similar_sentences.py", *sentences)}
    expected = {sentence: meaning(sentence) @ meaning(sentences[0]) for sentence in sentences}
    assert shown == pytest.approx(expected, abs=0.0051)
    assert list(shown) == sorted(expected, key=expected.get, reverse=True)
