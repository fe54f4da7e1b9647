"""Grows a random graph one step at a time.

A step proposes an operator on earlier tensors, and the format's own runtime tries it. So the
generator needs no rules of shapes, and knows each tensor's values when it chooses the next step.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SIZES = (1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 24, 33, 50, 64, 97)
MOST_ELEMENTS = 30_000


class Value(NamedTuple):
    key: Any
    """Its name or number in the file."""
    array: np.ndarray
    """What it holds on the first sample."""

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim


class Graph(NamedTuple):
    path: Path
    calls: list
    """The inputs of calls in a row."""
    expected: list
    """The runtime's outputs for each."""
    resizable: Path
    """The same graph in a file whose inputs can take other shapes."""
    suits_tflm: bool = False


class Steps(list):
    """Functions of a grower and a value, each with a weight that says how often it is tried."""

    def __call__(self, weight):
        return lambda function: self.append((weight, function)) or function


class Unsuitable(Exception):
    """The step does not fit the tensors, or the runtime refuses it."""


def need(condition):
    if not condition:
        raise Unsuitable


class Grower:
    """A subclass has `steps` and `snapshot`."""

    steps: Steps

    def __init__(self, rng):
        self.rng, self.values, self.read = rng, [], set()
        self.depth = 0
        """How many branches and loops lie around the step that is being tried."""

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share):
        return bool(self.rng.random() < share)

    def number(self, low, high):
        """Both ends can come."""
        return int(self.rng.integers(low, high + 1))

    def numbers(self, low, high, count):
        return [self.number(low, high) for _ in range(count)]

    def size(self):
        return self.pick(*SIZES)

    def axis(self, x):
        need(x.rank)
        return self.number(-x.rank, x.rank - 1)

    def axes(self, x):
        need(x.rank)
        return self.rng.permutation(x.rank)[: self.number(1, x.rank)].tolist()

    def floats(self, *shape, spread=1.0):
        return np.asarray(self.rng.normal(0, spread, shape), np.float32)

    def input_shape(self):
        rank = self.pick(2, 3, 3, 4, 4, 4, 4, 4, 5)
        while (
            np.prod(shape := [self.pick(1, 1, 2, 3), *(self.size() for _ in range(rank - 1))])
            > 6000
        ):
            pass
        return shape

    def new_shape(self, x):
        """Another shape of as many elements."""
        shape, left = [], x.array.size
        for _ in range(self.number(1, 3)):
            shape.append(self.pick(*(n for n in range(1, min(left, 64) + 1) if left % n == 0)))
            left //= shape[-1]
        return self.rng.permutation([*shape, left]).tolist()

    def broadcastable(self, x):
        """A shape that broadcasts to that of `x`."""
        return [self.pick(1, n) for n in x.shape[self.number(0, x.rank) :]]

    def partner(self, fits):
        """An earlier tensor that `fits`, which makes a branch."""
        need(found := [each for each in self.values if fits(each)])
        self.read.add((other := self.pick(*found)).key)
        return other

    def attempt(self, x, fits=lambda y: True):
        """Returns the result of a random step on `x`, or None, and then nothing has changed."""
        weights, functions = zip(*self.steps, strict=True)
        function = functions[self.rng.choice(len(weights), p=np.divide(weights, sum(weights)))]
        restore, read = self.snapshot(), set(self.read)
        try:
            y = function(self, x)
            need(0 < y.array.size <= MOST_ELEMENTS and np.isfinite(y.array).all() and fits(y))
            need(np.abs(y.array.astype(float)).max() < 1e5 or y.array.dtype.kind != "f")
            need(y.array.size == 1 or (y.array != y.array.flat[0]).any())
        except Unsuitable:
            restore()
            self.read = read
            return None
        self.read.add(x.key)
        return y

    def inner_step(self, x, fits=lambda y: True):
        """A step for the body of a branch or a loop."""
        self.depth += 1
        y = next(filter(None, (self.attempt(x, fits) for _ in range(8))), None)
        self.depth -= 1
        need(y)
        return y

    def grow(self, count):
        """Returns the outputs: the tensors that nothing reads, and now and then an inner one."""
        inputs = len(self.values)
        for _ in range(30 * count):
            if len(self.values) >= inputs + count:
                break
            if y := self.attempt(self.values[-1] if self.chance(0.7) else self.pick(*self.values)):
                self.values.append(y)
        return [x for x in self.values[inputs:] if x.key not in self.read or self.chance(0.1)]
