"""The shapes of a model's inputs: what its file declares, and what the user asks for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from tenfold.errors import TenfoldTypeError, TenfoldValueError
from tenfold.frontend.models import checks

Shapes = Mapping[str, Sequence[int | range]]
"""The argument `shapes` of `tenfold.load`."""


class InputShapes:
    """Call `resolve` for each input of the file, and then `finish`."""

    def __init__(self, shapes: Shapes | None = None, batch: int | None = None) -> None:
        if not isinstance(shapes := {} if shapes is None else shapes, Mapping):
            raise TenfoldTypeError(
                "shapes must map names of inputs to shapes, as in shapes={'x': (1, 3, 320, 320)}"
            )
        self.batch = checks.checked_batch(batch)
        self._given = {name: _checked(name, shape) for name, shape in shapes.items()}
        self._names: list[str] = []
        self._resolved: list[tuple[int, ...]] = []

    def resolve(
        self, names: Sequence[str], declared: Sequence[int | None] | None, resizable: bool = False
    ) -> tuple[int, ...]:
        """Returns the shape of one input.

        Args:
            names: All that the input answers to.
            declared: Its shape in the file, with `None` for an open axis, or `None` for an open
                rank. An open first axis that the user leaves out is the batch.
            resizable: Whether the user may also change a size that the file fixes.
        """
        self._names += names
        given = [self._given[name] for name in dict.fromkeys(names) if name in self._given]
        if len(given) > 1:
            raise TenfoldValueError(f"shapes has input {names[0]!r} under two names; keep one")
        if given:
            _check_fit(names[0], sizes := given[0], declared, resizable)
        elif declared is None or None in declared[1:]:
            raise _open_axes_error(names[0], declared)
        else:
            sizes = [(self.batch or 1) if size is None else size for size in declared]
        self._resolved.append(shape := checks.checked_size(sizes, names[0]))
        return shape

    def finish(self) -> None:
        """Refuses a name or a batch size that no input has used."""
        for name in self._given:
            if name not in self._names:
                listed = ", ".join(map(repr, dict.fromkeys(self._names))) or "none"
                raise TenfoldValueError(f"shapes names {name!r}, but the inputs are {listed}")
        checks.check_batch_applies(self.batch, self._resolved)


def _checked(name: object, shape: Any) -> tuple[int, ...]:
    is_list = isinstance(shape, tuple | list)
    if not is_list or not all(isinstance(n, Integral) and not isinstance(n, bool) for n in shape):
        raise TenfoldTypeError(f"the shape of {name!r} must be a tuple of sizes, not {shape!r}")
    return tuple(map(int, shape))


def _check_fit(
    name: str, sizes: Sequence[int], declared: Sequence[int | None] | None, resizable: bool
) -> None:
    if declared is None:
        return
    pairs = zip(declared, sizes, strict=False)
    if len(sizes) != len(declared) or not (resizable or all(a in (None, b) for a, b in pairs)):
        raise TenfoldValueError(
            f"input {name!r} has the shape {_text(declared)} in the file, which {list(sizes)} does "
            "not fit; change only the sizes marked ?"
        )


def _open_axes_error(name: str, declared: Sequence[int | None] | None) -> TenfoldValueError:
    example = [1, 3, 224, 224] if declared is None else [
        ("N" if axis else 1) if size is None else size for axis, size in enumerate(declared)
    ]  # fmt: skip
    stated = "no stated shape" if declared is None else f"the open shape {_text(declared)}"
    return TenfoldValueError(
        f"input {name!r} has {stated}; give its sizes, as in shapes={{{name!r}: "
        f"({', '.join(map(str, example))})}} or --shape {name}={'x'.join(map(str, example))}"
    )


def _text(declared: Sequence[int | None]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in declared)}]"
