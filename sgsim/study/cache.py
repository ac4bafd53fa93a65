"""Finished cells on disk, under a hash of their inputs and of the code that computed them."""

import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from attrs.filters import exclude

from sgsim.digest import Survey, digest
from sgsim.families import Estimator
from sgsim.inspection import OUR_PACKAGES
from sgsim.study import sources
from sgsim.study.cells import Cell, Outcome, Request
from sgsim.study.storage import replacing


class Cache:
    """A folder of cells. Each is written whole or not at all, so runs may share the folder."""

    def __init__(self, folder: str | os.PathLike[str], request: Request) -> None:
        self._folder = Path(folder).expanduser()
        if self._folder.is_file():
            raise ValueError(f"cache must name a folder, but {folder} is a file")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._shared = [digest(request), *sources.environment()]
        self._source = cache(sources.source)
        # By a value's id and the estimator's class. Holding the value keeps its id from reuse.
        self._identities: dict[tuple[int, type], tuple[Any, str | None]] = {}
        self._keys: dict[Cell, str | None] = {}

    def load(self, cell: Cell) -> Outcome | None:
        """Return the stored outcome; None if it is missing or damaged."""
        if (path := self._path(cell)) is None:
            return None
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                values = dict(stored)
            return Outcome(values, str(values.pop("status")), str(values.pop("message")))
        except Exception:  # what damage raises depends on the byte that it hits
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
        # The key is taken once, before the cell runs, since running may alter what it reads.
        if cell not in self._keys:
            self._keys[cell] = self._key(cell)
        return self._folder / f"{key}.npz" if (key := self._keys[cell]) else None

    def _key(self, cell: Cell) -> str | None:
        """Hash all that decides the cell's numbers; None if some of it cannot be seen."""
        cls = type(cell.estimator)
        # A cell's neighbours change its values only within their stated accuracy.
        apart = exclude("design", "estimator", "label", "settings", "shared")
        plan = attrs.asdict(cell, recurse=False, filter=apart)
        parameters = cell.estimator.parameters
        values = [self._identity(value, cls) for value in (cls, *parameters.values())]
        parts = [*self._shared, *values, cell.design.fingerprint]
        return None if None in parts else digest(parts, list(parameters), plan)

    def _identity(self, value: Any, estimator: type) -> str | None:
        """Identify each value once, since the cells of a sweep may share a very long one."""
        key = id(value), estimator
        if key not in self._identities:
            self._identities[key] = value, self._identify(value, estimator)
        return self._identities[key][1]

    def _identify(self, value: Any, estimator: type) -> str | None:
        """Hash `value` with the source of each package whose code it refers to."""
        # A plugin's globals count even if it is installed like a library.
        lineage = [base for base in estimator.__mro__ if issubclass(base, Estimator)]
        plugins = {base.__module__.partition(".")[0] for base in lineage} - set(OUR_PACKAGES)
        survey = Survey(value, plugins)
        files = [self._source(package) for package in sorted(survey.packages)]
        return digest(survey.digest, files) if survey.is_complete and None not in files else None
