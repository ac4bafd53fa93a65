"""A table from any source, as named columns of numbers or of text."""

import difflib
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from sgsim import checks

from .wording import distinct, fold, listing

_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")


@attrs.frozen(eq=False)
class Column:
    """`cells` are NumPy floats or Arrow strings. `kind` is what the source called the column."""

    name: str
    cells: Any
    kind: str = ""


@attrs.frozen(eq=False)
class Frame:
    """Columns of one length. Messages call a row by the word `row` and its entry in `labels`."""

    columns: list[Column]
    labels: Any
    row: str = "row"
    separator: str = ","
    notes: list[str] = attrs.Factory(list)

    @cached_property
    def by_name(self) -> dict[str, list[Column]]:
        """The columns, by their names without the differences of letter case and spacing."""
        found: dict[str, list[Column]] = {}
        for column in self.columns:
            found.setdefault(fold(column.name), []).append(column)
        return found

    def find(self, key: str | int, argument: str, *, positions: bool = True) -> Column:
        """Return a column by its name or position. Messages say that `argument` gave the key."""
        if isinstance(key, bool) or not isinstance(key, str | int | np.integer):
            raise ValueError(f"{argument} must be a column's name or position, not {key!r}.")
        matches = self.by_name.get(fold(key), []) if isinstance(key, str) else []
        matches = [c for c in matches if c.name.strip() == str(key).strip()] or matches
        if len(matches) == 1:
            return matches[0]
        if matches:
            names = listing([column.name for column in matches])
            raise ValueError(f"{argument} {key!r} could be any of {names}. Give the exact name.")
        width, hint = len(self.columns), ""
        if positions and re.fullmatch(r"[-+]?\d+", str(key).strip()):
            if -width <= int(key) < width:
                return self.columns[int(key)]
            hint = f"The positions run from 0 to {width - 1}. "
        elif nearest := difflib.get_close_matches(fold(str(key)), self.by_name, n=1, cutoff=0.4):
            hint = f"Did you mean {self.by_name[nearest[0]][0].name!r}? "
        names = listing([column.name for column in self.columns], limit=50)
        raise ValueError(f"{argument} {key!r} is not a column. {hint}The columns are {names}.")


def named(header: Sequence[Any], cells: Sequence[Any], kinds: Sequence[str] = ()) -> list[Column]:
    """Return columns with distinct names. An unnamed first one under a header is an index."""
    given = [str(name) for name in header] or [""] * len(cells)
    names = distinct([name or f"column_{j}" for j, name in enumerate(given)])
    columns = []
    for j, name in enumerate(names):
        is_index = _INDEX.fullmatch(name) or (header and j == 0 and not given[0])
        columns.append(Column(name, cells[j], "index" if is_index else kinds[j] if kinds else ""))
    return columns


def as_frame(argument: str, table: Any, names: list[str] | None = None) -> Frame:
    """Convert a pandas, polars or Arrow frame, or an array whose columns have these `names`."""
    if not hasattr(table, "columns"):
        table = checks.floats(argument, table) if hasattr(table, "toarray") else table
        table = pd.DataFrame(table).infer_objects()
        if names and len(names) != table.shape[1]:
            raise ValueError(f"each row must hold {listing(names)}, in that order.")
        table.columns = names or [f"x{j}" for j in range(table.shape[1])]
    elif not isinstance(table, pd.DataFrame):
        table = pa.table(table).to_pandas()
    if table.empty:
        raise ValueError(f"{argument} is empty")
    # The numbers are taken in one piece, because pandas is slow to hand out many columns.
    is_number = [dtype.kind in "iuf" for dtype in table.dtypes]
    block = table.loc[:, is_number].to_numpy(float, na_value=np.nan)
    numbers, cells, kinds = iter(np.ascontiguousarray(block.T)), [], []
    for j, numeric in enumerate(is_number):
        values, kind = (next(numbers), "") if numeric else _as_text(table.iloc[:, j])
        cells.append(values)
        kinds.append(kind)
    return Frame(named([*table], cells, kinds), table.index)


def as_rows(argument: str, rows: Any, names: list[str]) -> Frame:
    """Convert a frame, an array, one row, a dict of columns, or a list of dicts."""
    if isinstance(rows, pd.Series):
        rows = rows.to_dict()
    if isinstance(rows, Mapping):
        rows = pd.DataFrame(dict(rows) if any(map(np.ndim, rows.values())) else [rows])
    elif isinstance(rows, list | tuple | np.ndarray) and len(rows):
        if isinstance(rows[0], Mapping):
            rows = pd.DataFrame(rows)
        elif np.ndim(rows[0]) == 0:
            rows = [list(rows)]
    return as_frame(argument, rows, names)


def as_response(argument: str, y: Any, of: str, rows: int) -> Column:
    """Convert a vector or a frame of one column, which must have so many rows."""
    if y is None or isinstance(y, str):
        raise ValueError(f"{argument} must be a response for each row of {of}, not {y!r}")
    name = getattr(y, "name", None)
    if hasattr(y, "to_pandas"):
        y = y.to_pandas()
    if not (isinstance(y, pd.Series | pd.DataFrame) or np.ma.isMaskedArray(y)):
        y = np.asarray(y)
    columns = as_frame(argument, y).columns
    if (shape := (len(y), len(columns))) != (rows, 1):
        raise ValueError(
            f"{argument} has shape {shape}, but needs one value for each of the {rows} rows of {of}"
        )
    return attrs.evolve(columns[0], name=name if name and isinstance(name, str) else argument)


def _as_text(series: "pd.Series[Any]") -> tuple[Any, str]:
    is_date = series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype)
    is_category = str(series.dtype).startswith(("category", "dictionary"))
    kind = "date" if is_date else "category" if is_category else ""
    return pa.array(series.astype("string")).cast(pa.string()), kind
