"""`tvm.contrib.utils`."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Self

from tenfold.files import StrPath, checked_path, os_errors

__all__ = ["TempDirectory", "tempdir"]


class TempDirectory:
    """A new folder, at `custom_path` if given. It goes with this object, or after a `with`."""

    def __init__(self, custom_path: StrPath | None = None) -> None:
        place = tempfile.gettempdir() if custom_path is None else custom_path
        with os_errors("create the folder", place):
            if custom_path is not None:
                os.mkdir(custom_path)
            self.temp_dir = os.path.abspath(custom_path or tempfile.mkdtemp())
        self._remove = weakref.finalize(self, _remove, self.temp_dir, os.getpid())

    @property
    def path(self) -> Path:
        return Path(self.temp_dir)

    def relpath(self, name: StrPath) -> str:
        """Returns the path of `name` in the folder."""
        return os.path.join(self.temp_dir, checked_path(name))

    def __truediv__(self, name: StrPath) -> Path:
        return self.path / checked_path(name)

    def listdir(self) -> list[str]:
        """Returns the names in the folder."""
        return os.listdir(self.temp_dir)

    def remove(self) -> None:
        """Removes the folder and all in it."""
        self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # The child of a fork leaves it to its parent.
        shutil.rmtree(folder, ignore_errors=True)


def tempdir(custom_path: StrPath | None = None) -> TempDirectory:
    """Returns a new `TempDirectory`, at `custom_path` if that is given."""
    return TempDirectory(custom_path)
