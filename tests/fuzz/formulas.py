"""Random element formulas as Python text. Reads are in bounds, and finite floats are whole."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tests.fuzz.indices import RUNS, Extent, Index
from tests.fuzz.reference import FUNCTIONS, LARGEST_ARGUMENT, LARGEST_STEP

UNBOUNDED = float("inf")


@dataclass
class Tensor:
    name: str
    shape: list[Extent]
    dtype: str
    bound: float
    """No finite element is larger in magnitude."""
    holds_indices: bool = False
    """Whether all lie in `0..bound`, so that garbage in their place would cause a stray read."""


class Value(NamedTuple):
    text: str
    bound: float


def is_float(dtype):
    return dtype.startswith("float")


@dataclass
class Formulas:
    """Writes the expressions of one compute, and notes what they read."""

    random: object
    tensors: list[Tensor]
    """What may be read at random subscripts."""
    axes: list[tuple[Index, Extent]]
    main: tuple[Tensor, list[Index]] | None = None
    """The tensor that gave the compute its shape, and the subscripts that go with that."""
    part: str = "term"
    gathers: int = 0
    reads: set[tuple[str, str]] = field(default_factory=set)

    def __post_init__(self):
        self.live = np.ones(RUNS, bool)
        """The sets of sizes for which there is an element to compute."""
        for _, extent in self.axes:
            self.live[:-1] &= np.array(extent.values[:-1]) > 0

    def chance(self, probability):
        return self.random.random() >= 1 - probability

    def value(self, dtype, depth):
        random = self.random
        if depth <= 0:
            return self._leaf(dtype)
        lhs = self.main_read(dtype) if self.main and self.chance(0.5) else None
        lhs = lhs or self.value(dtype, depth - 1)
        rhs = self.value(dtype, random.randint(0, depth - 1))
        return self.combine(lhs, rhs, dtype)

    def function_of(self, value, dtype):
        """Now and then a math function of a float."""
        if not is_float(dtype) or value.bound > LARGEST_ARGUMENT or not self.chance(0.15):
            return value
        name = self.random.choice([*FUNCTIONS, *["exp", "log", "tanh", "erf"] * 3])
        return Value(f"stepped({name!r}, {value.text}, {dtype!r})", LARGEST_STEP)

    def combine(self, lhs, rhs, dtype):
        lhs = self.function_of(lhs, dtype)
        operator = self.random.choice(["+", "+", "+", "+", "-", "-", "*", "*", "max", "if", "^"])
        largest = max(lhs.bound, rhs.bound)
        if operator == "max":
            function = self.random.choice(["max", "min"])
            return Value(f"te.{function}({lhs.text}, {rhs.text})", largest)
        if operator == "if" and self.axes:
            function = self.random.choice(["if_then_else", "Select"])
            return Value(f"te.{function}({self.condition()}, {lhs.text}, {rhs.text})", largest)
        if operator == "^" and not is_float(dtype):
            return Value(f"({lhs.text} ^ {rhs.text})", UNBOUNDED)
        if operator == "*" and (not is_float(dtype) or lhs.bound * rhs.bound <= 500):
            return Value(f"{lhs.text} * {rhs.text}", lhs.bound * rhs.bound)
        return Value(f"({lhs.text} {'-+'[operator != '-']} {rhs.text})", lhs.bound + rhs.bound)

    def condition(self):
        random = self.random
        axis = random.choice(self.axes)[0]
        kind = random.randint(0, 5)
        if kind == 0:
            return f"{axis.text} % {random.randint(2, 3)} == {random.randint(0, 1)}"
        if kind == 1 and (read := self.read(random.choice(self.tensors), "int32")):
            return f"{read.text} > {axis.text} % 3"
        if kind == 2:
            return f"te.{random.choice(['all', 'any'])}({self.condition()}, {self.condition()})"
        others = [other.text for other, _ in self.axes if other is not axis]
        limit = random.choice([str(random.randint(0, 6)), *others])
        return f"{axis.text} {random.choice(['<', '>=', '<=', '!=', '=='])} {limit}"

    def _leaf(self, dtype):
        random = self.random
        kind = random.randint(0, 9)
        if kind < 8:
            recent = self.tensors[-3:] if kind < 5 else self.tensors
            if read := self.read(random.choice(recent), dtype):
                return read
        if kind == 8 and self.axes:
            axis = random.choice(self.axes)[0]
            return Value(f"({axis.text} + 1).astype({dtype!r})", 100)
        number = random.randint(2, 9)
        return Value(f"te.const({number}, {dtype!r})", number)

    def main_read(self, dtype):
        """A read of the main tensor, half the time at a neighbour of the natural element."""
        tensor, natural = self.main
        subscripts = list(natural)
        if subscripts and self.chance(0.5):
            position = self.random.randrange(len(subscripts))
            subscripts[position] += self.random.choice([1, 2, -1, 1, -2, 3])
        return self.read(tensor, dtype, subscripts)

    def read(self, tensor, dtype, subscripts=None):
        """An element as `dtype`, or `None` if no subscript can be made up."""
        if subscripts is None:
            if not self.axes and not all(min(extent.values) for extent in tensor.shape):
                return None
            subscripts = [self._subscript(extent) for extent in tensor.shape]
        guards = []
        texts = [self._fit(*pair, guards) for pair in zip(subscripts, tensor.shape, strict=True)]
        self.reads.add((tensor.name, self.part))
        value = convert(f"{tensor.name}[{', '.join(texts) or '()'}]", tensor, dtype)
        if not guards:
            return value
        padding = f"te.const({self.random.randint(0, 3)}, {dtype!r})"
        guarded = f"te.if_then_else(te.all({', '.join(guards)}), {value.text}, {padding})"
        return Value(guarded, max(value.bound, 3))

    def _subscript(self, extent):
        random = self.random
        if not self.axes:
            position = random.randrange(min(extent.values))
            return Index.between(str(position), position, position)
        alike = [axis for axis, size in self.axes if size == extent]
        axis = random.choice(alike if alike and self.chance(0.8) else [a for a, _ in self.axes])
        tables = [t for t in self.tensors if t.holds_indices and t.bound < min(extent.values)]
        if tables and self.chance(0.4) and (read := self._gather(random.choice(tables))):
            return Index.between(read.text, 0, read.bound)
        match random.randint(0, 16):
            case 8:
                return axis + random.randint(-3, 3)
            case 9:
                return axis.reversed_in(extent)
            case 10:
                return axis * random.choice([2, 3, -1, -2]) + random.randint(-1, 6)
            case 11:
                return (axis + random.randint(-2, 3)) // Extent.of(random.randint(2, 4))
            case 12:
                return axis + random.choice(self.axes)[0] * random.choice([1, 2, -1])
            case 13 if min(extent.values):
                position = random.randrange(min(extent.values))
                return Index.between(str(position), position, position)
            case 14 | 15 if read := self._gather(random.choice(self.tensors)):
                gathered = Index.between(f"({read.text} % 11)", 0, 10)
                return gathered + axis if self.chance(0.3) else gathered
            case 16:
                factor = random.choice([1103515245, 2**31 - 1, 2**40 + 15, -(2**33) - 9])
                modulus = random.choice([7, 11, 16])
                text = f"(({axis.text}.astype('int64') * {factor} + 12345) % {modulus})"
                return Index.between(text, 0, modulus - 1)
        return axis

    def _gather(self, tensor):
        """A read to use as a subscript. They are rationed, because guards repeat their text."""
        self.gathers += 1
        return self.read(tensor, "int32") if self.gathers <= 2 else None

    def _fit(self, index, extent, guards):
        """The subscript, clamped, wrapped or guarded if it can leave the extent."""
        below, above = index.overhangs(extent, self.live)
        text = index.text
        if not below and not above:
            return text
        way = self.random.choice(["guard", "clamp", "guard", "clamp", "wrap"])
        if way == "guard" or not np.array(extent.values)[self.live].all():
            guards += [f"{text} >= 0"] * below + [f"{text} < {extent.text}"] * above
            return text
        if way == "wrap":
            return f"{text} % {extent.text}"
        text = f"te.max({text}, 0)" if below else text
        return f"te.min({text}, {extent.text} - 1)" if above else text


def convert(text, tensor, dtype):
    """An element as another dtype, made small first if a float is involved."""
    source, bound = tensor.dtype, tensor.bound
    if is_float(source):
        if bound == UNBOUNDED:
            low, high = (f"te.const({limit}, {source!r})" for limit in (-99, 99))
            text, bound = f"te.max({low}, te.min({high}, {text}))", 99
        if not is_float(dtype) or bound > 100:
            text, source, bound = f"to_int({text})", "int32", UNBOUNDED  # An infinity saturates.
    if is_float(dtype) and bound > 100:
        text = text if source == "int32" else f"{text}.astype('int32')"
        text, source, bound = f"({text} % 23)", "int32", 22
    return Value(text if source == dtype else f"{text}.astype({dtype!r})", bound)
