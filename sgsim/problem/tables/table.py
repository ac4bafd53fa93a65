"""Assembling a feature matrix and a response from a table's columns."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from .columns import Column, ColumnReader, Unusable
from .layout import Layout, find_layout
from .names import Names, distinct, spelling
from .records import read_records
from .wording import count, listing, quote

_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|median|average):?", re.IGNORECASE)


@attrs.frozen(eq=False)
class Table:
    """The complete rows of a text table, in the file's own units.

    Attributes
    ----------
    X, y
        The features, of shape (n, p), and the response, of shape (n,).
    features, target
        The distinct names of the columns of X, and the name of y.
    notes
        Sentences on what was left out or encoded.
    missing
        A sentence on the rows left out for missing values, or None if there are none.
    doubts
        Sentences on levels that may be misspellings of one another.
    """

    X: NDArray[np.float64]
    y: NDArray[np.float64]
    features: tuple[str, ...]
    target: str
    notes: tuple[str, ...]
    missing: str | None
    doubts: tuple[str, ...]


def read_table(
    path: str | os.PathLike[str],
    target: str | int,
    *,
    drop: str | int | Iterable[str | int] = (),
) -> Table:
    """Read a text table, detecting its encoding, separator, decimal mark and header.

    Parameters
    ----------
    path
        The file.
    target
        The response: a column's name, or its position in the file, from 0. A string such as "-1"
        is a position unless a column has that name.
    drop
        Columns to leave out, given in the same way.

    Raises
    ------
    ValueError
        If the table is faulty or ambiguous. The message names the cause and the fix.
    """
    data = Path(path).expanduser().read_bytes()
    keys = [drop] if isinstance(drop, str) or not isinstance(drop, Iterable) else list(drop)
    try:
        return _assemble(find_layout(read_records(data), str(target)), target, keys)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def _assemble(layout: Layout, target: str | int, drop: list[str | int]) -> Table:
    header = layout.header or [""] * len(layout.columns)
    names = distinct([name or f"column_{j}" for j, name in enumerate(header)])
    lookup = Names(names)
    response = lookup.position(target, "target")
    dropped = {lookup.position(key, "drop") for key in drop}
    if response in dropped:
        raise ValueError(f"{quote(names[response])} is the target. Take it out of drop.")
    has_index = layout.header is not None and _INDEX_NAME.fullmatch(header[0])
    if response == 0 and has_index and names[0] != target:
        raise ValueError(
            f"target {target!r} is the unnamed first column, which labels the rows. Give the "
            f"target by name, or count that column: position 1 is {quote(names[1])}."
        )

    reader = ColumnReader(layout.columns, layout.lines)
    y = reader.read(response, names[response])
    if isinstance(y, Unusable) or y.levels:
        reason = y.reason if isinstance(y, Unusable) else "it holds text"
        raise ValueError(
            f"{quote(names[response])} cannot be the target, because {reason}. Choose a column of "
            "numbers, or code this one as numbers."
        )
    columns: list[Column] = []
    left_out: dict[str, list[str]] = {}
    for j, name in enumerate(names):
        if j == response:
            continue
        if j in dropped:
            column: Column | Unusable = Unusable("it is in drop")
        elif has_index and (j == 0 or (header[j] and _INDEX_NAME.fullmatch(header[j]))):
            column = Unusable("it is an unnamed index")
        else:
            column = reader.read(j, name)
        if isinstance(column, Unusable):
            left_out.setdefault(column.reason, []).append(quote(name))
        else:
            columns.append(column)
    notes = [
        f"Left out {listing(group)}{',' if len(group) == 1 else ', each'} because {reason}."
        for reason, group in left_out.items()
    ]
    if not columns:
        raise ValueError(
            " ".join(["no feature is left. Keep a column besides the target.", *notes])
        )

    _check_summary_rows(layout, [y, *columns])
    complete, missing = _complete_rows([y, *columns])
    X, features, encoded = _encode(columns, complete)
    notes = [*layout.notes, *notes, *encoded]
    return Table(X, y.values[complete], features, y.name, (*notes,), missing, (*_doubts(columns),))


def _check_summary_rows(layout: Layout, columns: list[Column]) -> None:
    """Refuse a row of totals, known by its label or by its sums."""
    rows = len(layout.lines)
    suspects = [
        row
        for cells in layout.columns
        for row in dict.fromkeys([0, *range(max(rows - 8, 0), rows)])
        if _SUMMARY.fullmatch(cells[row]) and cells.count(cells[row]) == 1
        # Away from the end, it must also stand among labels and not among categories.
        if row == rows - 1 or 2 * len(set(cells)) > rows
    ]
    numbers = np.array([column.values for column in columns if not column.levels])
    with np.errstate(over="ignore", invalid="ignore"):
        last, sums = numbers[:, -1], np.nansum(numbers[:, :-1], axis=1)
        adds_up = np.isclose(last, sums, rtol=1e-9, atol=0).all()
    # In a few rows, or in columns that are mostly zero, sums agree by chance.
    telling = (np.count_nonzero(numbers, axis=1) >= 5) & (last != 0)
    if suspects or (adds_up and telling.sum() >= 2):
        raise ValueError(
            f"line {layout.lines[min(suspects, default=-1)]} looks like a total or an average of "
            "other rows, not an observation. Delete it, and any like it."
        )


def _complete_rows(columns: list[Column]) -> tuple[NDArray[np.bool_], str | None]:
    """Which rows have no missing value, and a sentence on the others."""
    gaps = np.isnan([column.values for column in columns])
    complete, totals = np.asarray(~gaps.any(axis=0)), gaps.sum(axis=1)
    if complete.all():
        return complete, None
    worst = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    where = listing([f"{quote(columns[j].name)} ({totals[j]:,})" for j in worst])
    if not complete.any():
        raise ValueError(f"every row has a missing value, in {where}. Drop the emptiest columns.")
    return complete, (
        f"Left out {np.count_nonzero(~complete):,} of {count(complete.size, 'row')} for missing "
        f"values in {where}."
    )


def _encode(
    columns: list[Column], rows: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], tuple[str, ...], list[str]]:
    """The feature matrix on these rows, its column names, and notes on the one-hot columns."""
    blocks, features, notes = [], [], []
    for column in columns:
        values = column.values[rows]
        if not column.levels:
            blocks.append(values)
            features.append(column.name)
            continue
        codes = np.unique(values)
        levels = [column.levels[int(code)] for code in codes]
        blocks.extend(values == code for code in codes)
        features.extend(f"{column.name}={level}" for level in levels)
        notes.append(
            f"One-hot encoded {quote(column.name)} as {count(len(levels), 'column')}: "
            f"{listing([quote(level) for level in levels])}."
        )
    X = np.ascontiguousarray(np.array(blocks, dtype=np.float64).T)
    return X, tuple(distinct(features)), notes


def _doubts(columns: list[Column]) -> Iterator[str]:
    """Sentences on levels that may be one. They are not merged: genotypes AA and Aa are two."""
    for column in columns:
        spellings: dict[str, str] = {}
        for level in column.levels or ():
            if (other := spellings.setdefault(spelling(level), level)) != level:
                yield (
                    f"{quote(other)} and {quote(level)} count as different levels of "
                    f"{quote(column.name)}; spell them alike if they are the same."
                )
