"""The shapes of a model's inputs: what its file declares, and what the user asks for."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, count
from math import lcm
from numbers import Integral
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from tenfold.errors import TenfoldError, TenfoldTypeError, TenfoldValueError, flag
from tenfold.frontend.models import checks
from tenfold.frontend.models.samples import mark_samples
from tenfold.language.operation import extents
from tenfold.language.te import Tensor
from tenfold.symbolic.parsing import axis_name
from tenfold.symbolic.sizes import LONGEST_AXIS, Extent, OpenAxis, OpenSizeError, axes_of, open_axis

Shapes = Mapping[str, Sequence[int | range]]
"""The argument `shapes` of `tenfold.load`."""
Translate = Callable[["InputShapes"], ModuleOp]
_Pairs = list[tuple[OpenAxis, OpenAxis]]

_MOST_GUESSES = 6
"""At one layer, about which axes it needs equal."""


def import_with_shapes(translate: Translate, shapes: Shapes | None, batch: Any) -> ModuleOp:
    """The module that `translate` makes for the arguments `shapes` and `batch` of `tenfold.load`.

    It may translate the file more than once: to find the open axes that the graph needs equal, and
    for one sample at a time if the graph cannot take a batch as a whole.
    """
    if not isinstance(shapes := {} if shapes is None else shapes, Mapping):
        raise TenfoldTypeError(
            "shapes must map names of inputs to shapes, as in shapes={'x': (1, 3, 320, 320)}"
        )
    given = {name: _checked_shape(name, shape) for name, shape in shapes.items()}
    whole = InputShapes(given, None if batch is None else _checked_size(batch, "batch"))
    if whole.batch is None or whole.batch == 1:
        return _translated(translate, whole)
    try:
        return _translated(translate, whole)
    except TenfoldError as error:
        failure = error if whole.has_open_batch else None
    try:
        single = _translated(translate, InputShapes(given))
    except TenfoldError as error:
        raise failure or error from None
    return mark_samples(single, whole.batch)


def _translated(translate: Translate, shapes: InputShapes) -> ModuleOp:
    try:
        return _with_equal_axes(translate, shapes)
    except TenfoldError:
        if shapes.stuck_at is not None:
            # What fails with fixed sizes too is no matter of open ones, and gets its own refusal.
            translate(replace(shapes, is_fixed=True))
        raise


def _with_equal_axes(translate: Translate, shapes: InputShapes, passed: int = 0) -> ModuleOp:
    """Where a layer refuses open axes, tries whether it takes them once some of them are one."""
    try:
        return translate(shapes)
    except TenfoldError:
        if shapes.stuck_at is not None and shapes.stuck_at > passed:
            for pairs in shapes.guesses[:_MOST_GUESSES]:
                with suppress(TenfoldError):
                    return _with_equal_axes(translate, shapes.with_equal(pairs), shapes.stuck_at)
        raise


@dataclass
class InputShapes:
    """For one translation of a file. Call `resolve` for each input, then `finish`, and convert each
    layer inside `converting`."""

    given: Shapes = field(default_factory=dict[str, Any])
    batch: int | range | None = None
    equal: Mapping[OpenAxis, OpenAxis] = field(default_factory=dict[OpenAxis, OpenAxis])
    """The axes that others stand for."""
    is_fixed: bool = False
    """Whether each range stands for its last size."""

    def __post_init__(self) -> None:
        self.has_open_batch = False
        self.stuck_at: int | None = None
        """The number, from 1, of the first layer that failed on open sizes."""
        self.guesses: list[_Pairs] = []
        """The axes that this layer may need equal."""
        self._layers = 0
        self._names: list[Sequence[str]] = []
        self._firsts: list[int | range] = []
        self._labelled: dict[str, int | range] = {}
        self._batch_labels: set[str] = set()
        self._axes: dict[tuple[object, range], OpenAxis] = {}
        self._places: dict[OpenAxis, str] = {}

    def learn_labels(self, names: Sequence[str], labels: Sequence[str]) -> None:
        """Lets a size that the user gives for this input hold for all axes with its label, and
        the batch for all with the label of its first axis."""
        self._batch_labels.update(filter(_is_name, labels[:1]))
        for shape in (self.given[name] for name in names if name in self.given):
            for label, size in zip(labels, shape, strict=False):
                if _is_name(label):
                    self._labelled.setdefault(label, size)

    def resolve(
        self,
        names: Sequence[str],
        declared: Sequence[int | None] | None,
        resizable: bool = False,
        labels: Sequence[str] = (),
    ) -> tuple[Any, ...]:
        """Returns the shape of one input, in which a size is an `int` or a `Size`.

        Args:
            names: All that the input answers to.
            declared: Its shape in the file, with `None` for an open axis, or `None` for an open
                rank. An open first axis that the user leaves out is the batch.
            resizable: Whether the user may also change a size that the file fixes.
            labels: What the file calls its axes. Those with one label and one range are one axis.
        """
        self._names.append(names)
        given = [self.given[name] for name in dict.fromkeys(names) if name in self.given]
        if len(given) > 1:
            raise TenfoldValueError(f"shapes has input {names[0]!r} under two names; keep one")
        sizes: list[Any]
        named = {axis: label for axis, label in enumerate(labels) if _is_name(label)}
        if given:
            _check_fit(names[0], given[0], declared, resizable)
            sizes = list(given[0])
        elif declared is None:
            raise _open_axes_error(names[0], declared)
        else:
            known = (self._labelled.get(named.get(axis, "")) for axis in range(len(declared)))
            sizes = [b if a is None else a for a, b in zip(declared, known, strict=True)]
            left = [axis for axis, size in enumerate(sizes) if size is None]
            if any(axis and named.get(axis) not in self._batch_labels for axis in left):
                raise _open_axes_error(names[0], declared)
            for axis in left:
                sizes[axis], named[axis], self.has_open_batch = self.batch or 1, "batch", True
        self._firsts += sizes[:1]
        shape = [self._extent(n, named.get(axis), names[-1], axis) for axis, n in enumerate(sizes)]
        return checks.checked_size(shape, names[0])

    def _extent(self, size: int | range, label: str | None, name: str, number: int) -> Extent:
        if isinstance(size, int):
            return size
        if (key := (label or (name, number), size)) not in self._axes:
            unique = wanted = axis_name(label or f"{axis_name(name)[:32]}_{number}")
            taken, numbers = {axis.name.upper() for axis in self._axes.values()}, count(2)
            while unique.upper() in taken:  # The macros of a C header are in capitals.
                unique = f"{wanted[:32].rstrip('_')}_{next(numbers)}"
            self._axes[key] = open_axis(unique, size)
        axis = self.equal.get(self._axes[key], self._axes[key])
        self._places.setdefault(axis, f"axis {number} of input {name!r}")
        return axis.sizes[-1] if self.is_fixed else axis.size

    def finish(self) -> None:
        """Refuses a name or a batch size that no input has used."""
        for name in self.given:
            if not any(name in names for names in self._names):
                each = (" or ".join(map(repr, dict.fromkeys(names))) for names in self._names)
                listed = ", ".join(each) or "none"
                raise TenfoldValueError(f"shapes names {name!r}, but the inputs are {listed}")
        if self.batch not in (None, 1, *self._firsts):
            raise TenfoldValueError(f"no input has an open batch axis for batch={self.batch}")

    @contextmanager
    def converting(self, operands: Iterable[object]) -> Generator[None]:
        """Around the converter of a layer. It words the refusal of one that cannot take the open
        sizes of its operands, whatever that converter raised."""
        self._layers += 1
        try:
            yield
        except (TenfoldError, TypeError, ValueError, AttributeError, IndexError) as error:
            shapes = [extents(each) for each in operands if isinstance(each, Tensor)]
            axes = list(getattr(error, "axes", ())) or axes_of(n for each in shapes for n in each)
            if not axes:
                raise
            if self.stuck_at is None:
                self.stuck_at = self._layers
                # What needs a number, or the order of two sizes, does not ask for them to be one.
                self.guesses = [] if isinstance(error, OpenSizeError) else _guesses(shapes, axes)
            listed = " and ".join(str(list(shape)) for shape in shapes if axes_of(shape))
            need = error.need if isinstance(error, OpenSizeError) else f"it cannot take {listed}"
            places = (f"{axis.name} ({self._places.get(axis, 'an open axis')})" for axis in axes)
            way = f"give {' or '.join(places)} a fixed size in shapes="
            raise TenfoldValueError(f"{need}; {way}") from error

    def with_equal(self, pairs: _Pairs) -> InputShapes:
        """A new start, in which each of these pairs is one axis with the sizes that both allow."""
        equal = {axis: self.equal.get(axis, axis) for axis in self._axes.values()}
        named = {axis.name: axis for axis in equal}
        for pair in pairs:
            a, b = sorted((equal[named[axis.name]] for axis in pair), key=[*equal.values()].index)
            both = open_axis(a.name, _common(a.sizes, b.sizes))
            equal = {axis: both if now in (a, b) else now for axis, now in equal.items()}
        return replace(self, equal=equal)


def _guesses(shapes: Sequence[Sequence[Extent]], blamed: Sequence[OpenAxis]) -> list[_Pairs]:
    """First all the axes that meet when the shapes broadcast, and then each two."""
    met: _Pairs = []
    for first, second in combinations(shapes, 2):
        for a, b in zip(reversed(first), reversed(second), strict=False):
            if len(axes := axes_of([a, b])) == 2 and axes_of([a]) and axes_of([b]):
                met.append((axes[0], axes[1]))
    everywhere = dict.fromkeys([*blamed, *axes_of(size for shape in shapes for size in shape)])
    alone = [[pair] for pair in dict.fromkeys([*met, *combinations(everywhere, 2)])]
    # One pair first, so that a join along an axis keeps the two lengths apart.
    return [*alone[: len(set(met))], *[met] * (len(set(met)) > 1), *alone[len(set(met)) :]]


def _common(a: range, b: range) -> range:
    step, stop = lcm(a.step, b.step), min(a[-1], b[-1]) + 1
    firsts = range(start := max(a[0], b[0]), min(start + min(step, 2**16), stop))
    return range(next((size for size in firsts if size in a and size in b), stop), stop, step)


def _is_name(label: str) -> bool:
    """Exporters also write "?" or "None" for axes that have nothing in common."""
    return bool(re.search("[A-Za-z]", label)) and label.lower() not in ("none", "unk", "unknown")


def _checked_shape(name: object, shape: Any) -> tuple[int | range, ...]:
    if isinstance(shape, tuple | list) and any(map(_means_open, shape)):
        raise TenfoldValueError(
            f"the shape of {name!r} is {shape!r}, but an open axis needs bounds; give it a range, "
            "such as range(1, 513)"
        )
    if not isinstance(shape, tuple | list) or not all(map(_is_size, shape)):
        raise TenfoldTypeError(
            f"the shape of {name!r} must be a tuple of sizes and ranges, not {shape!r}"
        )
    what = f"an axis of {name!r}"
    return tuple(_checked_size(n, what) if isinstance(n, range) else int(n) for n in shape)


def _means_open(size: object) -> bool:
    """As other libraries write an open axis."""
    return size is None or (isinstance(size, Integral) and size < 0)


def _is_size(size: object) -> bool:
    return isinstance(size, Integral | range) and not isinstance(size, bool)


def _checked_size(size: Any, what: str) -> int | range:
    """A range of one size is that size."""
    sizes = size if isinstance(size, range) else range(size, size + 1) if _is_size(size) else None
    if not sizes or sizes.step < 0 or sizes[0] < 1:
        raise TenfoldValueError(
            f"{what} must be a positive integer, or a rising range of them such as range(1, 9), "
            f"not {size!r}"
        )
    if sizes[1:] and sizes[-1] > LONGEST_AXIS:
        raise TenfoldValueError(f"{what} can be at most {LONGEST_AXIS:,}, not {sizes[-1]:,}")
    return sizes if sizes[1:] else sizes[0]


def _check_fit(
    name: str, sizes: Sequence[int | range], declared: Sequence[int | None] | None, resizable: bool
) -> None:
    if declared is None:
        return
    pairs = zip(declared, sizes, strict=False)
    if len(sizes) != len(declared) or not (resizable or all(a in (None, b) for a, b in pairs)):
        if len(sizes) != len(declared):
            way = "give a size for each axis"
        else:
            way = "change only the sizes marked ?" if None in declared else "the file fixes those"
            way += ", and change the first with batch=" * (declared[0] == 1 != sizes[0])
        raise TenfoldValueError(
            f"input {name!r} has the shape {_text(declared)} in the file, which {list(sizes)} does "
            f"not fit; {way}"
        )


def _open_axes_error(name: str, declared: Sequence[int | None] | None) -> TenfoldValueError:
    example = [1, 3, 224, 224] if declared is None else [
        ("N" if axis else 1) if size is None else size for axis, size in enumerate(declared)
    ]  # fmt: skip
    stated = "no stated shape" if declared is None else f"the open shape {_text(declared)}"
    option = flag("--shape", f"{name}={'x'.join(map(str, example))}")
    return TenfoldValueError(
        f"input {name!r} has {stated}; give its sizes, as in shapes={{{name!r}: "
        f"({', '.join(map(str, example))})}} or {option}"
    )


def _text(declared: Sequence[int | None]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in declared)}]"
