"""The demo's binarised digit classifier.

demo_digits.npz is written by examples/train_digits.py. Its 500 test digits are from MNIST, by Yann
LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0), and were left out of the training.
"""

from __future__ import annotations

from functools import partial
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold import bnn
from tenfold.cli.demo import Trial

_EPSILON = 1e-5


def digits() -> Trial:
    with resources.files("tenfold.cli").joinpath("demo_digits.npz").open("rb") as file:
        data = dict(np.load(file))
    *hidden, last = (_signs(np.unpackbits(data[f"signs{n}"], axis=1) > 0) for n in range(3))
    layers = [(weights, data[f"norm{n}"]) for n, weights in enumerate(hidden)]
    images, labels = data["images"], data["labels"]

    builder = bnn.Builder((28, 28))
    for weights, (gamma, beta, mean, variance) in layers:
        builder.dense(weights, norm=bnn.BatchNorm(gamma, beta, mean, variance, _EPSILON))
    compiled = builder.dense(last, activation=None).build().compile("llvm")

    def in_numpy() -> NDArray[Any]:
        x = _signs(images.reshape(len(images), -1) >= 128)
        for weights, (gamma, beta, mean, variance) in layers:
            x = _signs(gamma * (x @ weights.T - mean) / np.sqrt(variance + _EPSILON) + beta >= 0)
        return (x @ last.T).argmax(axis=1)

    classes = compiled.classify(images)
    return Trial(
        "binarised digit classifier",
        partial(compiled.classify, images),
        in_numpy,
        correct=np.array_equal(classes, in_numpy()),
        remark=f"same classes; {np.mean(classes == labels):.1%} of {len(labels)} digits right",
    )


def _signs(positive: NDArray[np.bool]) -> NDArray[np.float32]:
    return positive.astype(np.float32) * 2 - 1
