"""Tables as a design's training, test and new rows. Import it only when needed, as `tables`."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array, LimitError
from sgsim.problem.data import Data
from sgsim.problem.labels import check_same_rows
from sgsim.tables.columns import Variable
from sgsim.tables.encoding import Encoding, complete_rows
from sgsim.tables.files import read_file
from sgsim.tables.frame import Frame, as_frame, as_response, as_rows
from sgsim.tables.table import Table, read_table
from sgsim.tables.wording import listing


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
        column = frame.find(target, "target")
        if column.kind == "index" and column.name != target:
            raise ValueError(
                f"target {target!r} is the unnamed column that labels the rows. Give the target "
                "by name, or count that column too."
            )
        table = read_table(frame, column, drop, categorical, missing)
    _warn(table.warnings)
    return attrs.evolve(_data(table), source=f"{Path(name).name}, target {column.name}")


def from_frame(X: Any, y: Any, X_test: Any, y_test: Any, categorical: Any, missing: Any) -> Data:
    """Read a frame as a file is read, and any test rows in the same way."""
    check_same_rows("y", y, "X", X)
    check_same_rows("y_test", y_test, "X_test", X_test)
    if X_test is None and y_test is not None:
        raise ValueError("y_test needs X_test")
    frame = as_frame("X", X)
    table = read_table(frame, as_response("y", y, "X", len(frame.labels)), (), categorical, missing)
    _warn(table.warnings)
    if X_test is None:
        return _data(table)
    encoding = table.encoding
    with _within("X_test"):
        test = _new_frame("X_test", X_test, [column.name for column in frame.columns])
        values, unseen = encoding.read(test)
    names = [variable.name for variable in encoding.variables]
    if y_test is not None:
        target = as_response("y_test", y_test, "X_test", len(test.labels))
        response = Encoding((table.response._replace(name=target.name),), encoding.proven)
        values = np.vstack([values, response.read(Frame([target], test.labels))[0]])
    rows, messages = complete_rows([*names, "y_test"], values, "test row")
    if unseen:
        messages.append(f"X_test has levels that X lacks, which get no feature: {unseen}.")
    _warn(messages)
    X_test = encoding.matrix(values[: len(names), rows])
    y_test = None if y_test is None else values[-1, rows]
    return attrs.evolve(_data(table), X_test=X_test, y_test=y_test)


def new_rows(data: Data, rows: Any) -> Array:
    """Return the features of new rows in their own units, with NaN for a missing number."""
    if data.names is None:
        if isinstance(rows, Mapping | str | os.PathLike):
            raise ValueError("the design's features have no names, so rows must be an array")
        X = np.atleast_2d(checks.finite("rows", rows))
        if X.shape[1:] != data.X.shape[1:]:
            raise ValueError(f"rows has shape {X.shape}, but X has {data.X.shape[1]} columns")
        return X
    encoding = data.encoding or Encoding(tuple(map(Variable, data.names)))
    names = [variable.name for variable in encoding.variables]
    with _within("rows"):
        values, unseen = encoding.read(_new_frame("rows", rows, names))
        if unseen:
            raise ValueError(f"the design has not seen the level {unseen}.")
    if gaps := [name for name, x in zip(names, values, strict=True) if np.isnan(x).any()]:
        _warn([f"Rows with a missing value in {listing(gaps)} have the prediction NaN."])
    return encoding.matrix(values)


def _data(table: Table) -> Data:
    encoding, notes = table.encoding, tuple(table.notes)
    return Data(table.X, table.y, names=encoding.features, encoding=encoding, notes=notes)


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)  # the caller of a method of Design


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def _new_frame(argument: str, rows: Any, names: list[str]) -> Frame:
    return read_file(rows, names[0]) if _is_file(rows) else as_rows(argument, rows, names)


@contextmanager
def _within(place: str) -> Iterator[None]:
    """Say which table a mistake is in."""
    try:
        yield
    except ValueError as error:
        kind = LimitError if isinstance(error, LimitError) else ValueError
        raise kind(f"{place}: {error}") from None
