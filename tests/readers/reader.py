"""What the fuzzer needs to know about a format."""

from collections.abc import Callable
from typing import NamedTuple


class Reader(NamedTuple):
    """A function that returns one of these is given a scratch folder, and runs once."""

    samples: list
    """Valid files, each as a dictionary from names to bytes."""
    mutate: Callable
    """From a sample and a `random.Random` to a damaged copy."""
    read: Callable
    """Takes the path of the first file, and uses what it reads as a caller would."""


def each_file(mutate):
    """A `Reader.mutate` for samples of one file, from a function of its bytes."""
    return lambda sample, random: {name: mutate(data, random) for name, data in sample.items()}
