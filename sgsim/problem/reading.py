"""Tables as a design's training, test and new rows. Import it only when needed, as `tables`."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from sgsim import checks
from sgsim.checks import Array, LimitError
from sgsim.problem.data import Data
from sgsim.problem.labels import check_same_rows
from sgsim.tables.cells import Reader
from sgsim.tables.files import read_file
from sgsim.tables.frame import Frame, as_frame, as_response, find
from sgsim.tables.table import Table, Variables, complete_rows, features, read_table
from sgsim.wording import listing, quote


@attrs.frozen
class Encoding:
    """How a design's table was read, so that new rows are read in the same way."""

    levels: dict[str, tuple[str, ...]]  # of each column in use; numbers have none
    units: dict[str, str] = attrs.Factory(dict)
    marks: dict[str | None, set[str]] = attrs.Factory(lambda: {None: set()})
    proven: frozenset[str] = frozenset()

    def read(self, frame: Frame, *response: Any) -> tuple[Variables, str]:
        """Return the variables, after any `response`, and the levels that the design lacks."""
        reader, unseen = Reader(frame, self.marks), []
        reader.proven |= self.proven
        columns = {column.name: column for column in response}
        for name in self.levels:
            found = find(frame.columns, name, "the feature", positions=False)
            columns[name] = frame.columns[found].rename(name)
        variables: Variables = {}
        for name, column in columns.items():
            if levels := self.levels.get(name):
                values = reader.levels(column)
                variables[name] = values.set_categories(levels)
                if new := [level for level in values.categories if level not in levels]:
                    unseen.append(f"{listing(new)} in the column {quote(name)}")
            else:
                variables[name] = reader.numbers(column, must=True)
                now, before = reader.units.get(name), self.units.get(name)
                if now and before and now != before:
                    raise ValueError(f"{quote(name)} is in {now}, but was in {before}.")
        return variables, "; ".join(unseen)


def from_file(file: Any, target: str | int, drop: Any, categorical: Any, missing: Any) -> Data:
    """Read the table at a path, or in an open stream."""
    if not _is_file(file):
        raise ValueError(
            f"path must be a file's name or an open file, not a {type(file).__name__}; "
            "for a frame or an array, use Design.from_data"
        )
    name = str(getattr(file, "name", "stream")) if hasattr(file, "read") else os.fspath(file)
    with _within(name):
        frame = read_file(file, str(target))
        column = frame.columns[find(frame.columns, target, "target")]
        if column.name in frame.indexes and column.name != target:
            raise ValueError(
                f"target {target!r} is the unnamed column that labels the rows. Give the target "
                "by name, or count that column too."
            )
        table = read_table(frame, column, drop, categorical, missing)
        data = _data(table)
    _warn(table.warnings)
    return attrs.evolve(data, source=f"{Path(name).name}, target {column.name}")


def from_frame(X: Any, y: Any, X_test: Any, y_test: Any, categorical: Any, missing: Any) -> Data:
    """Read a frame as a file is read, and any test rows in the same way."""
    check_same_rows("y", y, "X", X)
    check_same_rows("y_test", y_test, "X_test", X_test)
    if X_test is None and y_test is not None:
        raise ValueError("y_test needs X_test")
    frame = as_frame("X", X)
    target = as_response("y", y, "X", frame)
    table = read_table(frame, target, (), categorical, missing)
    data = _data(table)
    _warn(table.warnings)
    if X_test is None:
        return data
    with _within("X_test"):
        test = _new_frame("X_test", X_test, list(frame.columns))
    response = [] if y_test is None else [as_response("y_test", y_test, "X_test", test)]
    assert data.encoding is not None
    with _within("test rows"):
        variables, unseen = data.encoding.read(test, *(r.rename(target.name) for r in response))
    variables, messages = complete_rows(variables, "test row")
    if unseen:
        messages.append(f"X_test has levels that X lacks, which get no feature: {unseen}.")
    _warn(messages)
    y_test = variables.pop(target.name, None)
    return attrs.evolve(data, X_test=features(variables)[0], y_test=y_test)


def new_rows(data: Data, rows: Any) -> Array:
    """Return the features of new rows in their own units, with NaN for a missing number."""
    if data.names is None:
        if isinstance(rows, Mapping | str | os.PathLike):
            raise ValueError("the design's features have no names, so rows must be an array")
        X = np.atleast_2d(checks.finite("rows", rows))
        if X.shape[1:] != data.X.shape[1:]:
            raise ValueError(f"rows has shape {X.shape}, but X has {data.X.shape[1]} columns")
        return X
    encoding = data.encoding or Encoding(dict.fromkeys(data.names, ()))
    with _within("rows"):
        variables, unseen = encoding.read(_new_frame("rows", rows, list(encoding.levels)))
        if unseen:
            raise ValueError(f"the design has not seen the level {unseen}.")
    if gaps := [name for name, values in variables.items() if pd.isna(values).any()]:
        _warn([f"Rows with a missing value in {listing(gaps)} have the prediction NaN."])
    return features(variables)[0]


def _data(table: Table) -> Data:
    (_, y), *columns = table.variables.items()
    X, names = features(dict(columns))
    levels = {name: tuple(getattr(values, "categories", ())) for name, values in columns}
    encoding = Encoding(levels, table.reader.units, table.reader.marks, table.reader.proven)
    return Data(X, y.copy(), names=names, encoding=encoding, notes=tuple(table.notes))


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)  # the caller of a method of Design


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def _new_frame(argument: str, rows: Any, names: list[str]) -> Frame:
    """Convert a file, a frame, one row, a dict of columns, a list of dicts, or an array."""
    if _is_file(rows):
        return read_file(rows, names[0])
    if isinstance(rows, pd.Series):
        rows = rows.to_dict()
    if isinstance(rows, Mapping):
        rows = pd.DataFrame(dict(rows) if any(map(np.ndim, rows.values())) else [rows])
    elif isinstance(rows, list | tuple | np.ndarray) and len(rows):
        if isinstance(rows[0], Mapping):
            rows = pd.DataFrame(rows)
        elif np.ndim(rows[0]) == 0:
            rows = [list(rows)]
    frame = as_frame(argument, rows)
    if not hasattr(rows, "columns"):
        if len(names) != len(frame.columns):
            raise ValueError(f"each row must hold {listing(names)}, in that order.")
        frame.columns = dict(zip(names, frame.columns.values(), strict=True))
    return frame


@contextmanager
def _within(place: str) -> Iterator[None]:
    """Say which table a mistake is in."""
    try:
        yield
    except ValueError as error:
        kind = LimitError if isinstance(error, LimitError) else ValueError
        raise kind(f"{place}: {error}") from None
