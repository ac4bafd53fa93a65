"""From a frame to features and a response: which columns and rows are kept, and why."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sgsim.checks import Array

from .columns import NO_LEVEL, Cells, Reader, Variable
from .encoding import Encoding, complete_rows
from .frame import Column, Frame
from .numbers import BOOLEAN, whole
from .suspects import find_codes, find_total
from .wording import fold, listing, quote

MOST_LEVELS = 100
_DATE = re.compile(
    r"""( \d{4}([-/.])\d\d?\2\d\d? | \d\d?([-/.])\d\d?\3\d{2,4}  # 2004-03-10, 10/03/04, 18.00.00
    | \d\d?[- ][a-z]{3,9}[- ]\d{2,4} | [a-z]{3,9}[ ]\d\d?,[ ]\d{4}  # 10 Mar 04, March 10, 2004
    ) ([ t]\d\d?:.*)?
    | (-?\d+[ ]days?,?[ ]\+?)? \d\d?:\d\d:\d\d[.\d]*  # 18:00:00, 2 days 01:30:00""",
    re.IGNORECASE | re.VERBOSE,
)


class Table(NamedTuple):
    """The complete rows in their own units, how they were encoded, and what to tell the user."""

    X: Array
    y: Array
    encoding: Encoding
    response: Variable
    notes: list[str]
    warnings: list[str]


def read_table(frame: Frame, target: Column, drop: Any, categorical: Any, missing: Any) -> Table:
    """Read a frame. The last three arguments are those of `Design.from_csv`."""
    reader = Reader(frame)
    variables, values, notes = _read_columns(reader, target, drop, categorical, missing)
    rows, warnings = complete_rows([variable.name for variable in variables], values)
    if not rows.all():
        values = values.compress(rows, axis=1)
    for j, variable in enumerate(variables):
        if variable.levels:  # some may have gone with the incomplete rows
            used, values[j] = np.unique(values[j], return_inverse=True)
            variables[j] = variable._replace(levels=tuple(variable.levels[int(k)] for k in used))
        notes += variables[j].notes()
        warnings += variables[j].doubts()
    encoding = Encoding(tuple(variables[1:]), reader.proven)
    X, y = encoding.matrix(values[1:]), values[0].copy()
    return Table(X, y, encoding, variables[0], notes, warnings)


def _read_columns(
    reader: Reader, target: Column, drop: Any, categorical: Any, missing: Any
) -> tuple[list[Variable], Array, list[str]]:
    """Return the target and the usable columns, a row of values for each, and notes on the rest."""
    frame = reader.frame
    dropped = {frame.find(key, "drop") for key in _list(drop)}
    forced = {frame.find(key, "categorical") for key in _list(categorical)}
    if target in dropped | forced:
        raise ValueError(f"{quote(target.name)} is the target. Take it out of drop or categorical.")
    columns = [target, *(column for column in frame.columns if column is not target)]
    marks, settled = _marks(_entries(missing), columns)
    kept: dict[Column, Cells] = {}
    left_out: dict[str, list[str]] = {}
    faults: dict[str, str] = {}
    observed = np.arange(len(frame.labels))  # the rows that have a target
    for column in columns:
        try:
            if column in dropped:
                result: Cells | str = "it is in drop"
            elif column in forced:
                result = reader.levels(column, marks[column])
            elif column is target:
                result = _read_target(column, reader, marks[column])
                observed = np.flatnonzero(~np.isnan(result.values))
            else:
                result = _read_feature(column, reader, marks[column], observed)
        except ValueError as error:
            faults[column.name] = str(error)
            continue
        if isinstance(result, str):
            left_out.setdefault(result, []).append(column.name)
        else:
            kept[column] = result
    numeric = [column for column, cells in kept.items() if not cells.variable.levels]
    numbers = np.array([kept[column].values for column in numeric]).reshape(-1, len(frame.labels))
    codes = [
        (numeric[j].name, code) for j, code in find_codes(numbers) if numeric[j] not in settled
    ]
    _refuse(faults, codes)
    notes = list(frame.notes)
    for reason, names in left_out.items():
        notes.append(f"Left out {listing(names)},{' each' if names[1:] else ''} because {reason}.")
    if len(kept) == 1:
        raise ValueError(" ".join(["no feature is left beside the target.", *notes]))
    others = [column for column in columns if column not in kept or kept[column].variable.levels]
    if (row := find_total(numbers, others)) is not None:
        raise ValueError(f"{frame.row} {frame.labels[row]} looks like a total or mean. Delete it.")
    variables, values = zip(*kept.values(), strict=True)
    return list(variables), numbers if len(numeric) == len(kept) else np.array(values), notes


def _list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _entries(missing: Any) -> list[str]:
    """Return marks and codes as text. Those of one column are written like "age=99"."""
    for entry in (entries := [missing] if isinstance(missing, Mapping) else _list(missing)):
        if not isinstance(entry, str | Real):
            raise ValueError(f"missing must hold numbers, or text like 'age=99', not {entry!r}")
    return [whole(str(entry).strip()) for entry in entries]


def _marks(missing: list[str], columns: list[Column]) -> tuple[dict[Column, Any], set[Column]]:
    """Return each column's marks, and the columns that have their own, as in "age=99"."""
    shared = frozenset(mark.lower() for mark in missing if "=" not in mark)
    marks, settled = dict.fromkeys(columns, shared), set()
    for name, _, mark in (entry.rpartition("=") for entry in missing if "=" in entry):
        column = Frame(columns, ()).find(name, "in missing, the name", positions=False)
        marks[column] |= {mark.strip().lower()}
        settled.add(column)
    return marks, settled


def _read_target(column: Column, reader: Reader, marks: frozenset[str]) -> Cells:
    cells = None if column.kind == "date" else reader.numbers(column, marks)
    if cells is None or np.isnan(cells.values).all():
        raise ValueError(f"{quote(column.name)} cannot be the target, because it holds no numbers.")
    return cells


def _read_feature(
    column: Column, reader: Reader, marks: frozenset[str], observed: Any
) -> Cells | str:
    """Return a column's numbers or levels, or the reason to leave it out."""
    if column.kind in ("index", "date"):
        return "it is an unnamed index" if column.kind == "index" else "it holds dates or times"
    if column.kind != "category" and (cells := reader.numbers(column, marks)):
        gaps = np.count_nonzero(np.isnan(cells.values)[observed])
        if cells.variable.unit != BOOLEAN or not gaps:
            reason = (
                "it has no values" if gaps == len(observed) else "more than half of it is missing"
            )
            return reason if 2 * gaps > len(observed) else cells
    cells = reader.levels(column, marks)
    words = [level for level in cells.variable.levels if level != NO_LEVEL]
    if len(cells.variable.levels) == 1:
        return f"its only text is {quote(words[0])}" if words else "it has no values"
    if column.kind != "category" and all(map(_DATE.fullmatch, words)):
        return "it holds dates or times"
    present = np.count_nonzero(cells.values < len(words))
    if column.kind != "category" and 2 * len(set(map(fold, words))) > present:
        return "its text mostly differs from row to row, as labels do"
    if len(words) > MOST_LEVELS:
        return f"it has over {MOST_LEVELS} levels, and is not in categorical"
    return cells


def _refuse(faults: dict[str, str], codes: list[tuple[str, float]]) -> None:
    """Raise one error for all the faulty columns, and all the codes that may mean "missing"."""
    lines = list(faults.values())[:10]
    if len(faults) > len(lines):
        lines.append(f"Also at fault: {listing(list(faults)[len(lines) :], limit=50)}.")
    if any(" is not " in line for line in lines):
        lines.append(
            "Correct the cells, or drop the column. If a cell means 'missing', pass it in missing= "
            "(--missing). If the column holds levels, name it in categorical= (--categorical)."
        )
    for code in sorted({code for _, code in codes})[:10]:
        names, text = [name for name, found in codes if found == code], whole(repr(code))
        real = [f"{name}=" for name in names[:10]]
        options = " ".join(f"--missing {entry!r}" for entry in real)
        lines.append(
            f"{text} repeats far outside the other values of {listing(names)}. If it is a code for "
            f"'missing', pass missing=[{text}] (--missing={text}). If it is a real value, pass "
            f"missing={real} ({options}), which says that the column has no code."
        )
    if lines:
        raise ValueError("\n".join(lines))
