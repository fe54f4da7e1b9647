"""A column of a table in a text file, as spreadsheets and pandas write them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tenfold.files import unreadable

TABLE_SUFFIXES = (".csv", ".tsv")
_DELIMITERS = ",;\t"
_EXCEL_HINT = re.compile(r'\A"?sep=."?\r?\n')


@dataclass(frozen=True)
class Table:
    path: Path
    rows: Sequence[Sequence[str]]
    """The cells without the spaces at their ends. All rows have as many, and none is blank."""

    @staticmethod
    def parse(path: Path, text: str) -> Table:
        """Splits at the commas, semicolons or tabs, whichever give the first row most cells."""
        text = _EXCEL_HINT.sub("", text)

        def split(delimiter: str) -> list[list[str]]:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = ([cell.strip() for cell in row] for row in reader)
            return [row for row in rows if any(row)]

        def merit(rows: list[list[str]]) -> tuple[int, int]:
            return sum(map(len, rows[:1])), -sum(map(len, rows))

        try:
            rows = max(map(split, _DELIMITERS), key=merit)
        except csv.Error as error:
            raise unreadable(path, f"it is not a table ({error}); save it as CSV") from None
        for number, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                raise unreadable(
                    path,
                    f"row {number} has {len(row)} cells, and the first has {len(rows[0])}; "
                    "put quotes around a cell with a comma in it",
                )
        return Table(path, rows)

    @property
    def width(self) -> int:
        return len(self.rows[0]) if self.rows else 0

    def column(self, number: int) -> list[str]:
        """Its cells, with that in the first row."""
        return [row[number] for row in self.rows]

    def is_headed(self, number: int, given: str | None, headings: Collection[str]) -> bool:
        """Whether the first cell of the column that `find` chose is known to be a heading."""
        first = [cell.casefold() for cell in self.rows[0]]
        is_given = given != str(number + 1) and first[number] == (given or "").casefold() != ""
        is_pandas = self.width > 1 and first == ["", *map(str, range(self.width - 1))]
        return is_given or is_pandas or first[number] in headings

    def find(
        self,
        given: str | None,
        headings: Collection[str],
        fits: Callable[[Sequence[str]], bool],
        option: str,
    ) -> int:
        """Returns the position of a column.

        Args:
            given: The user's choice: a heading, or a number from 1. Without one, the column is the
                only one under one of the `headings`, or else the only one whose later cells `fit`.
            option: The flag that chooses, for a message.
        """
        first = [cell.casefold() for cell in self.rows[0]] if self.rows else []
        numbers = range(self.width)
        if given is not None:
            found = [n for n in numbers if first[n] == given.casefold()]
            found = [n for n in numbers if str(n + 1) == given] or found
        else:
            found = [n for n in numbers if first[n] in headings]
            found = found or ([1] if first == ["", "0"] else [])  # A Series, as pandas saves it.
            fitting = [n for n in found or numbers if fits(self.column(n)[len(self.rows) > 1 :])]
            found = found if len(found) == 1 else fitting
        if len(found) != 1:
            cause = (
                "nothing says which column to read"
                if given is None
                else f"it has no single column {given!r}"
            )
            way = f"Give {option} a heading, or a number from 1"
            if self.rows[1:] and self.width > 1 and not all(self.rows[0][1:]):
                way = "If that is a title, delete the rows above the headings"
            cells = ", ".join(repr(cell[:20]) for cell in (self.rows or [[]])[0][:8])
            raise unreadable(self.path, f"{cause}; its first row is {cells or 'missing'}. {way}")
        return found[0]
