"""Draws a box around each face in a picture.

    pip install '.[onnx,images]'
    python examples/find_faces.py version-RFB-320.onnx party.jpg boxes.png

The model is models/onnx/version-RFB-320.onnx (MIT licence) in
https://github.com/Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB.
"""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import tenfold


def overlap(a, b):
    """The area that two boxes share, as a part of the area that they cover."""
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def find_faces(run, picture, least_score):
    """Returns each face's score, and its left, top, right and bottom in pixels."""
    _, _, height, width = run.inputs[0].shape
    pixels = (np.asarray(picture.resize((width, height)), np.float32) - 127) / 128
    (scores,), (boxes,) = run(pixels.transpose(2, 0, 1)[None])
    faces = []
    for number in np.argsort(-scores[:, 1]):  # The model finds each face several times.
        score, box = scores[number, 1], boxes[number] * (picture.size * 2)
        if score >= least_score and all(overlap(box, other) < 0.3 for _, other in faces):
            faces.append((score, box))
    return faces


def main():
    parser = argparse.ArgumentParser(description="Draws a box around each face in a picture.")
    parser.add_argument("model")
    parser.add_argument("picture")
    parser.add_argument("result", help="the picture to write, which must not exist yet")
    parser.add_argument("--least-score", type=float, default=0.7)
    args = parser.parse_args()

    picture = ImageOps.exif_transpose(Image.open(args.picture)).convert("RGB")
    run = tenfold.load(args.model).compile()
    for score, box in find_faces(run, picture, args.least_score):
        print(f"{score:.2f} at {box.round().astype(int).tolist()}")
        ImageDraw.Draw(picture).rectangle(box.tolist(), outline="lime", width=3)
    with open(args.result, "xb") as file:
        picture.save(file)


if __name__ == "__main__":
    main()
