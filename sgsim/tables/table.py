"""Choosing a frame's features, and refusing what passes for data: codes and rows of totals."""

import re
from typing import Any

import numpy as np

from sgsim.checks import Array
from sgsim.text import fold, listing, quote

from .columns import BOOLEAN, NO_LEVEL, Cells, Reader
from .frame import Column, Frame

MOST_LEVELS = 100
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})"
    r"([ t]\d\d?:.*)?|\d\d?:\d\d:\d\d[.\d]*",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|median|average):?\s*", re.IGNORECASE)
# A code is this many ranges from the other values. A cap can be a few, so it must be more if the
# value does not look like a code.
_FAR, _VERY_FAR = 3, 30


def read_columns(
    reader: Reader, target: Column, drop: list[Any], categorical: list[Any], missing: list[str]
) -> tuple[dict[Column, Cells], list[str]]:
    """Return the target and each column that can be a feature, and notes on the others."""
    frame = reader.frame
    dropped = {frame.find(key, "drop") for key in drop}
    forced = {frame.find(key, "categorical") for key in categorical}
    if target in dropped | forced:
        raise ValueError(f"{quote(target.name)} is the target. Take it out of drop or categorical.")
    columns = [target, *(column for column in frame.columns if column is not target)]
    marks, settled = _marks(missing, columns)
    kept: dict[Column, Cells] = {}
    left_out: dict[str, list[str]] = {}
    faults: dict[str, str] = {}
    for column in columns:
        try:
            if column in dropped:
                result: Cells | str = "it is in drop"
            elif column in forced:
                result = reader.levels(column, marks[column])
            elif column is target:
                result = _read_target(column, reader, marks[column])
            else:
                result = _read_feature(column, reader, marks[column], kept.get(target))
        except ValueError as error:
            faults[column.name] = str(error)
            continue
        if isinstance(result, str):
            left_out.setdefault(result, []).append(column.name)
        else:
            kept[column] = result
    numbers = {column: cells.values for column, cells in kept.items() if not cells.levels}
    _refuse(faults, {c.name: _find_codes(v) for c, v in numbers.items() if c not in settled})
    notes = list(frame.notes)
    for reason, names in left_out.items():
        notes.append(f"Left out {listing(names)},{' each' if names[1:] else ''} because {reason}.")
    if len(kept) == 1:
        raise ValueError(" ".join(["no feature is left beside the target.", *notes]))
    row = _find_total(list(numbers.values()), [c for c in columns if c not in numbers])
    if row is not None:
        raise ValueError(f"{frame.row} {frame.labels[row]} looks like a total or mean. Delete it.")
    return kept, notes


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
    column: Column, reader: Reader, marks: frozenset[str], target: Cells | None
) -> Cells | str:
    """Return a column's numbers or levels, or the reason to leave it out."""
    if column.kind in ("index", "date"):
        return "it is an unnamed index" if column.kind == "index" else "it holds dates or times"
    if column.kind != "category" and (cells := reader.numbers(column, marks)):
        gaps = np.isnan(cells.values if target is None else cells.values[~np.isnan(target.values)])
        if cells.unit != BOOLEAN or not gaps.any():
            reason = "it has no values" if gaps.all() else "more than half of it is missing"
            return reason if gaps.mean() > 0.5 else cells
    cells = reader.levels(column, marks)
    words = [level for level in cells.levels if level != NO_LEVEL]
    if len(cells.levels) == 1:
        return f"its only text is {quote(words[0])}" if words else "it has no values"
    if column.kind != "category" and all(map(_DATE.fullmatch, words)):
        return "it holds dates or times"
    present = np.count_nonzero(cells.values < len(words))
    if column.kind != "category" and 2 * len(set(map(fold, words))) > present:
        return "its text mostly differs from row to row, as labels do"
    if len(words) > MOST_LEVELS:
        return f"it has over {MOST_LEVELS} levels, and is not in categorical"
    return cells


def _refuse(faults: dict[str, str], codes: dict[str, list[float]]) -> None:
    """Raise one error for all the faulty columns, and all the codes that may mean "missing"."""
    lines = list(faults.values())[:10]
    if len(faults) > len(lines):
        lines.append(f"Also at fault: {listing(list(faults)[len(lines) :], limit=50)}.")
    if any(" is not " in line for line in lines):
        lines.append(
            "Correct the cells, or drop the column. If a cell means 'missing', pass it in missing= "
            "(--missing). If the column holds levels, name it in categorical= (--categorical)."
        )
    for code in sorted({code for found in codes.values() for code in found})[:10]:
        names, text = [name for name in codes if code in codes[name]], repr(code).removesuffix(".0")
        real = [f"{name}=" for name in names[:10]]
        lines.append(
            f"{text} repeats far outside the other values of {listing(names)}. If it is a code for "
            f"'missing', pass missing=[{text}] (--missing={text}). If it is a real value, pass "
            f"missing={real} (--missing {real[0]!r}), which says that the column has no code."
        )
    if lines:
        raise ValueError("\n".join(lines))


def _find_codes(values: Array) -> list[float]:
    """Return the least and the greatest value, if they repeat far outside all the others."""
    ends = {np.fmin.reduce(values), np.fmax.reduce(values)}
    ends = {end for end in ends if abs(end) >= 9 and np.count_nonzero(values == end) > 1}
    rest = np.setdiff1d(values[~np.isnan(values)], list(ends)) if ends else values[:0]
    codes = []
    for end in sorted(ends) if len(rest) > 1 else []:
        usual = end <= -99 or re.fullmatch(r"-?9+[78]?(\.\d+)?", f"{end:.15g}")
        # Where nothing else is negative, -200 stands out even below a range of thousands.
        scale = np.median(np.diff(rest)) if usual and end < 0 <= rest[0] else np.ptp(rest)
        far = np.abs(rest - end).min() > (_FAR if usual else _VERY_FAR) * scale
        # Among a few values, such as doses of 1, 2 and 100, any gap is ordinary.
        if far and (usual or len(rest) >= 10):
            codes.append(float(end))
    return codes


def _find_total(numbers: list[Array], others: list[Column]) -> int | None:
    """Return the position of a row of totals, known by its label or by its sums."""
    rows = len(numbers[0])
    for column in others:
        for row in [0, *range(max(rows - 8, 0), rows)]:
            if _SUMMARY.fullmatch(label := str(column.cells[row])):
                cells = column.cells.to_pylist()
                # Away from the end, it must also stand among labels and not among levels.
                if cells.count(label) == 1 and (row == rows - 1 or 2 * len(set(cells)) > rows):
                    return row
    with np.errstate(over="ignore", invalid="ignore"):
        adds_up = all(np.isclose(v[-1], np.nansum(v[:-1]), rtol=1e-9, atol=0) for v in numbers)
    # In a few rows, or in columns that are mostly zero, sums agree by chance.
    if adds_up and sum(np.count_nonzero(v) >= 5 and v[-1] != 0 for v in numbers) >= 2:
        return rows - 1
    return None
