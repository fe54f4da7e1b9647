"""Extents and subscripts as Python text, with their values at each set of sizes that is tried."""

from dataclasses import dataclass

import numpy as np

RUNS = 3
"""How many sets of sizes a symbolic program is valid for. No size is small in the last."""


@dataclass(frozen=True)
class Extent:
    text: str
    values: tuple[int, ...]

    @staticmethod
    def of(value):
        return Extent(str(value), (value,) * RUNS)

    @property
    def constant(self):
        return int(self.text) if self.text.isdigit() else None

    def apply(self, operator, other):
        """`self <operator> other`, for one of `+ - * //`."""
        other = Extent.of(other) if isinstance(other, int) else other
        function = {"+": np.add, "-": np.subtract, "*": np.multiply, "//": np.floor_divide}
        values = tuple(function[operator](self.values, other.values).tolist())
        if min(values) < 0 or max(values) > 140:
            return self
        if None not in (self.constant, other.constant) or not any(values):
            return Extent.of(values[0])
        return Extent(f"({self.text} {operator} {other.text})", values)


@dataclass(frozen=True)
class Index:
    """An integer expression, and inclusive limits on it for each set of sizes."""

    text: str
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def over(name, extent):
        return Index(name, np.zeros(RUNS, int), np.maximum(np.array(extent.values) - 1, 0))

    @staticmethod
    def between(text, low, high):
        return Index(text, np.full(RUNS, low), np.full(RUNS, high))

    def __add__(self, other):
        if isinstance(other, int):
            return Index(f"({self.text} + {other})", self.low + other, self.high + other)
        return Index(f"({self.text} + {other.text})", self.low + other.low, self.high + other.high)

    def __mul__(self, factor):
        low, high = (self.low, self.high) if factor > 0 else (self.high, self.low)
        return Index(f"{self.text} * {factor}", low * factor, high * factor)

    def times(self, extent):
        values = np.array(extent.values)
        return Index(f"{self.text} * {extent.text}", self.low * values, self.high * values)

    def __floordiv__(self, extent):
        values = np.maximum(extent.values, 1)
        return Index(f"({self.text} // {extent.text})", self.low // values, self.high // values)

    def __mod__(self, extent):
        return Index.over(f"({self.text} % {extent.text})", extent)

    def reversed_in(self, extent):
        last = np.array(extent.values) - 1
        return Index(f"({extent.text} - 1 - {self.text})", last - self.high, last - self.low)

    def overhangs(self, extent, live):
        """Whether it can fall below zero, and whether past the extent, where `live` holds."""
        return bool((self.low < 0)[live].any()), bool((self.high >= extent.values)[live].any())
