"""A table from any source, as named Arrow columns of numbers or of text."""

import difflib
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from sgsim.text import distinct, fold, listing

_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")


@attrs.frozen(eq=False)
class Column:
    """`cells` is an Arrow array of float64 or of strings. `kind` is what its source called it."""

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

    @classmethod
    def of(cls, table: Any) -> "Frame":
        """Convert a pandas, polars or Arrow frame."""
        if not isinstance(table, pd.DataFrame):
            table = pa.table(table).to_pandas()
        return cls(named([*table], [values for _, values in table.items()]), table.index)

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


def named(header: Sequence[Any], cells: Sequence[Any]) -> list[Column]:
    """Return columns with distinct names, from pandas Series or Arrow arrays of text."""
    given = [str(name) for name in header] or [""] * len(cells)
    names = distinct([name or f"column_{j}" for j, name in enumerate(given)])
    columns = []
    for j, (name, values) in enumerate(zip(names, cells, strict=True)):
        values, kind = _convert(values) if isinstance(values, pd.Series) else (values, "")
        if _INDEX.fullmatch(name) or (header and j == 0 and not given[0]):
            kind = "index"
        columns.append(Column(name, values, kind))
    return columns


def _convert(series: "pd.Series[Any]") -> tuple[Any, str]:
    if series.dtype.kind in "iuf":
        return pa.array(series.to_numpy(float, na_value=np.nan)), ""
    is_date = series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype)
    is_category = str(series.dtype).startswith(("category", "dictionary"))
    kind = "date" if is_date else "category" if is_category else ""
    return pa.array(series.astype("string")).cast(pa.string()), kind
