"""A table from any source, as pandas columns with distinct names."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sgsim import checks
from sgsim.wording import listing


class Frame:
    """A table's columns by name, with its file's separator and the notes on how it was read."""

    def __init__(self, table: Any, header: Sequence[str], separator: str, notes: list[str]) -> None:
        given = [tidy(name) for name in header] or [""] * table.shape[1]
        names = distinct([name or f"column_{j}" for j, name in enumerate(given)])
        self.columns: dict[str, Any] = dict(table.set_axis(names, axis=1).items())
        self.indexes = {name for name in names if re.fullmatch(r"Unnamed: 0(\.\d+)?", name)}
        if header and not header[0]:
            self.indexes.add(names[0])
        self.separator, self.notes = separator, notes


def as_frame(argument: str, table: Any) -> Frame:
    """Convert a pandas, polars or Arrow frame, or an array."""
    if not hasattr(table, "columns"):
        table = checks.floats(argument, table) if hasattr(table, "toarray") else table
        table = pd.DataFrame(table).infer_objects().add_prefix("x")
    elif not isinstance(table, pd.DataFrame):
        table = pa.table(table).to_pandas()
    if table.empty:
        raise ValueError(f"{argument} is empty")
    return Frame(table, [str(name) for name in table.columns], ",", [])


def as_response(argument: str, y: Any, of: str, frame: Frame) -> Any:
    """Convert a vector or a frame of one column, which must have the rows of `frame`."""
    rows = next(iter(frame.columns.values())).index
    if np.shape(y) not in [(len(rows),), (len(rows), 1)]:
        raise ValueError(
            f"{argument} has shape {np.shape(y)}, but needs one value for each of the "
            f"{len(rows)} rows of {of}"
        )
    name = y.name if isinstance(getattr(y, "name", None), str) and y.name else argument
    (column,) = as_frame(argument, y if np.ma.isMaskedArray(y) else np.asarray(y)).columns.values()
    return column.set_axis(rows).rename(f"{name} (target)" if name in frame.columns else name)


def find(names: Collection[str], key: Any, argument: str, *, positions: bool = True) -> str:
    """Return the column that a name or position means. Messages say that `argument` gave it."""
    if isinstance(key, bool) or not isinstance(key, str | int | np.integer):
        raise ValueError(f"{argument} must be a column's name or position, not {key!r}.")
    if isinstance(key, str) and key in names:
        return key
    matches = [name for name in names if isinstance(key, str) and fold(name) == fold(key)]
    if len(matches) == 1:
        return matches[0]
    if positions and re.fullmatch(r"[-+]?\d+", str(key)) and -len(names) <= int(key) < len(names):
        return list(names)[int(key)]
    nearest = difflib.get_close_matches(str(key), names, n=1, cutoff=0.4)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    shown = f"The columns, counted from 0, are {listing(list(names), limit=50)}."
    raise ValueError(f"{argument} {key!r} is not a column. {hint}{shown}")


def place(column: Any, row: int) -> str:
    """Return what messages call a row: by its line in a file, or by its label in a frame."""
    return f"{column.index.name or 'row'} {column.index[row]}"


def tidy(text: str) -> str:
    """Return a name or a level on one line, with its accents stored in one way."""
    return unicodedata.normalize("NFC", text).replace("\n", " ")


def fold(name: str) -> str:
    """Return a name without the differences of letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with each repeated one numbered: "x (1)", "x (2)"."""
    totals, seen, result = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        result.append(f"{name} ({seen[name]})" if totals[name] > 1 else name)
    return result if len(set(result)) == len(result) else distinct(result)


def whole(text: str) -> str:
    """Return 3.0 as 3, so that a level or a code is the same in a column of floats."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)
