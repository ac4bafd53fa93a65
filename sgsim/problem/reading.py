"""Files and frames as a design's rows. It loads pandas and Arrow, so import it only when needed."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from sgsim import checks
from sgsim.checks import Array, LimitError
from sgsim.problem import labels
from sgsim.problem.data import Data
from sgsim.problem.encoding import Encoding, Variable, complete_rows, learn
from sgsim.tables import Column, Frame, Reader, read_columns, read_file
from sgsim.text import listing

# Warnings point at the caller of a method of Design.
_CALLER = 4


def from_file(file: Any, target: str | int, drop: Any, categorical: Any, missing: Any) -> Data:
    """Read the table at a path, or in an open stream."""
    name = _name(file)
    with _within(name):
        frame = _open(file, str(target))
        column = frame.find(target, "target")
        if column.kind == "index" and column.name != target:
            raise ValueError(
                f"target {target!r} is the unnamed column that labels the rows. Give the target "
                "by name, or count that column too."
            )
        data, response = _encode(frame, column, drop, categorical, missing)
    return attrs.evolve(data, source=f"{Path(name).name}, target {response.name}")


def from_frame(X: Any, y: Any, X_test: Any, y_test: Any, categorical: Any, missing: Any) -> Data:
    """Read a frame as a file is read, and any test rows in the same way."""
    frame = _frame("X", X)
    data, response = _encode(frame, _response("y", y, "X", X), (), categorical, missing)
    if X_test is None:
        if y_test is not None:
            raise ValueError("y_test needs X_test")
        return data
    assert data.encoding is not None
    names = [column.name for column in frame.columns]
    with _within("X_test"):
        columns, unseen = data.encoding.read(_new_frame("X_test", X_test, names))
    used = [variable.name for variable in data.encoding.variables]
    if y_test is not None:
        target = _response("y_test", y_test, "X_test", X_test)
        reader = Reader(Frame([target], range(len(target.cells))), data.encoding.proven)
        columns.append(response.read(target, reader)[0])
    rows, messages = complete_rows([*used, "y_test"], columns, "test row")
    if unseen:
        messages.append(f"X_test has levels that X lacks, which get no feature: {unseen}.")
    for message in messages:
        warnings.warn(message, stacklevel=_CALLER - 1)
    columns = [values[rows] for values in columns]
    responses = None if y_test is None else columns.pop()
    return attrs.evolve(data, X_test=data.encoding.matrix(columns), y_test=responses)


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
        columns, unseen = encoding.read(_new_frame("rows", rows, names))
        if unseen:
            raise ValueError(f"the design has not seen the level {unseen}.")
    if gaps := [name for name, x in zip(names, columns, strict=True) if np.isnan(x).any()]:
        message = f"Rows with a missing value in {listing(gaps)} have the prediction NaN."
        warnings.warn(message, stacklevel=_CALLER - 1)
    return encoding.matrix(columns)


def _encode(
    frame: Frame, target: Column, drop: Any, categorical: Any, missing: Any
) -> tuple[Data, Variable]:
    """Return the complete rows with the encoding that made them, and the target's variable."""
    reader = Reader(frame)
    found, notes = read_columns(reader, target, _list(drop), _list(categorical), _marks(missing))
    names = [column.name for column in found]
    rows, messages = complete_rows(names, [cells.values for cells in found.values()])
    variables, columns = zip(
        *(learn(column.name, cells, rows) for column, cells in found.items()), strict=True
    )
    encoding = Encoding(variables[1:], reader.proven)
    X = encoding.matrix(columns[1:])
    for variable in variables:
        notes += variable.notes()
        messages += variable.doubts()
    for message in messages:
        warnings.warn(message, stacklevel=_CALLER)
    data = Data(X, columns[0], names=encoding.features, encoding=encoding, notes=tuple(notes))
    return data, variables[0]


def _name(file: Any) -> str:
    if hasattr(file, "read"):
        return str(getattr(file, "name", "stream"))
    if not isinstance(file, str | os.PathLike):
        raise ValueError(
            f"path must be a file's name or an open file, not a {type(file).__name__}; "
            "for a frame or an array, use Design.from_data"
        )
    return os.fspath(file)


def _open(file: Any, target: str) -> Frame:
    return read_file(
        file.read() if hasattr(file, "read") else Path(file).expanduser().read_bytes(), target
    )


def _frame(name: str, table: Any, names: list[str] | None = None) -> Frame:
    """Convert a frame, or an array whose columns are to have these `names`."""
    if labels.column_names(table) is None:
        table = checks.floats(name, table) if hasattr(table, "toarray") else table
        table = pd.DataFrame(table).infer_objects()
        if names and len(names) != table.shape[1]:
            raise ValueError(f"each row must hold {listing(names)}, in that order.")
        table.columns = names or [f"x{j}" for j in range(table.shape[1])]
    frame = Frame.of(table)
    if not frame.columns or not len(frame.labels):
        raise ValueError(f"{name} is empty")
    return frame


def _new_frame(name: str, rows: Any, names: list[str]) -> Frame:
    """Convert a frame, a file, one row, a dict of columns, a list of dicts, or an array."""
    if isinstance(rows, str | os.PathLike) or hasattr(rows, "read"):
        return _open(rows, names[0])
    if isinstance(rows, pd.Series):
        rows = rows.to_dict()
    if isinstance(rows, Mapping):
        rows = pd.DataFrame(dict(rows) if any(map(np.ndim, rows.values())) else [rows])
    elif isinstance(rows, list | tuple | np.ndarray) and len(rows):
        if isinstance(rows[0], Mapping):
            rows = pd.DataFrame(rows)
        elif np.ndim(rows[0]) == 0:
            rows = [list(rows)]
    return _frame(name, rows, names)


def _response(name: str, y: Any, of: str, X: Any) -> Column:
    """Convert a vector or a frame of one column, which must have a value for each row of X."""
    labels.check_same_rows(name, y, of, X)
    if y is None or isinstance(y, str):
        raise ValueError(f"{name} must be a response for each row of {of}, not {y!r}")
    label = getattr(y, "name", None)
    label = label if label and isinstance(label, str) else name
    if hasattr(y, "to_pandas"):
        y = y.to_pandas()
    if not (isinstance(y, pd.Series | pd.DataFrame) or np.ma.isMaskedArray(y)):
        y = np.asarray(y)
    columns = _frame(name, y).columns
    shape, rows = (len(columns[0].cells), len(columns)), np.shape(X)[0]
    if shape != (rows, 1):
        raise ValueError(
            f"{name} has shape {shape}, but needs one value for each of the {rows} rows of {of}"
        )
    return attrs.evolve(columns[0], name=label)


def _list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _marks(missing: Any) -> list[str]:
    """Return marks and codes as text. Those of one column are written like "age=99"."""
    if isinstance(missing, Mapping):
        return [f"{key}={mark}" for key in missing for mark in _marks(missing[key]) or [""]]
    for mark in (marks := _list(missing)):
        if not isinstance(mark, str | Real):
            raise ValueError(f"missing must hold numbers or text, not {mark!r}")
    return [re.sub(r"^(-?\d+)\.0+$", r"\1", str(mark).strip()) for mark in marks]


@contextmanager
def _within(place: str) -> Iterator[None]:
    """Say which table a mistake is in."""
    try:
        yield
    except ValueError as error:
        kind = LimitError if isinstance(error, LimitError) else ValueError
        raise kind(f"{place}: {error}") from None
