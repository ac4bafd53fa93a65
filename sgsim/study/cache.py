"""Finished cells on disk, under a hash of their inputs and of the code that computed them."""

import os
import sys
import time
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from sgsim.digest import digest
from sgsim.study.cells import Cell, Outcome, Request
from sgsim.study.storage import replacing

# Every plugin imports sgsim, so none was loaded before this.
_STARTED = time.time()


class Cache:
    """A folder of cells. Each is written whole or not at all, so runs may share the folder."""

    def __init__(self, folder: str | os.PathLike[str], request: Request) -> None:
        self._folder = Path(folder).expanduser()
        if self._folder.is_file():
            raise ValueError(f"cache must name a folder, but {folder} is a file")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._request = digest(request, np.__version__)
        self._sources: dict[str, str | None] = {}

    def load(self, cell: Cell) -> Outcome | None:
        """Return the stored outcome; None if it is missing or damaged."""
        if (path := self._path(cell)) is None:
            return None
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                values = dict(stored)
            return Outcome(values, str(values.pop("status")), str(values.pop("message")))
        except (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None

    def store(self, cell: Cell, outcome: Outcome) -> None:
        """Keep an outcome, unless it failed or its code cannot be identified."""
        if outcome.status == "failed" or (path := self._path(cell)) is None:
            return
        arrays: dict[str, Any] = {"status": outcome.status, "message": outcome.message}
        arrays.update(outcome.values)
        try:
            with replacing(path) as draft:
                np.savez(draft, **arrays)
        except OSError as error:  # the results are still in memory, so carry on
            warnings.warn(
                f"Cannot write to the cache {self._folder}: {error.strerror}", stacklevel=2
            )

    def _path(self, cell: Cell) -> Path | None:
        lineage = type(cell.estimator).__mro__
        classes = [cls for cls in lineage if cls.__module__ not in ("builtins", "abc", "typing")]
        sources = [self._source(cls.__module__.partition(".")[0]) for cls in classes]
        inputs = [cell.estimator.name, cell.estimator.parameters, *map(_captured, classes)]
        if None in sources or not _is_plain(inputs):
            return None
        key = digest(
            self._request, cell.design.fingerprint, classes[0].__qualname__, inputs, sources
        )
        return self._folder / f"{key}.npz"

    def _source(self, name: str) -> str | None:
        """Hash a package or script; None if it has no files, or they may not be what is running."""
        if name not in self._sources:
            module = sys.modules.get(name)
            folders = getattr(module, "__path__", [])
            files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
            files = files or [Path(getattr(module, "__file__", None) or "")]
            self._sources[name] = None
            if all(file.is_file() and _changed(file) < _STARTED for file in files):
                self._sources[name] = digest([file.read_bytes() for file in files])
        return self._sources[name]


def _changed(file: Path) -> float:
    status = file.stat()
    return max(status.st_mtime, status.st_ctime)


def _captured(cls: type) -> list[Any]:
    """Return what a class took from the function that made it, which its source does not show."""
    if "<locals>" not in cls.__qualname__:
        return []
    values = []
    for name, member in vars(cls).items():
        method = getattr(member, "fget", member)
        if getattr(method, "__module__", None) == cls.__module__:
            closure = getattr(method, "__closure__", None) or ()
            values += [c.cell_contents for c in closure if c.cell_contents is not cls]
            values.append(getattr(method, "__defaults__", None))
        elif not name.startswith("__") and _is_plain(member):
            values.append(member)
    return values


def _is_plain(value: Any) -> bool:
    """Whether `value` is data through and through. A function's or an object's repr hides it."""
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind != "O"
    return value is None or isinstance(value, int | float | complex | str | bytes)
