"""Numbers that only pass for data: codes for a missing value, and rows of totals."""

import re

import numpy as np

from sgsim.checks import Array

from .frame import Column

_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|median|average):?\s*", re.IGNORECASE)
_NINES = frozenset(
    float(sign + "9" * digits + last)
    for sign in "+-"
    for digits in range(1, 11)
    for last in ("", "7", "8", ".9", ".99", ".25")
)
# How many ranges of the other values a code lies beyond them. A cap on a long tail can be two or
# three away, and further if few values are not zero. Hardly any real column has a floor of -999.
_NEAR, _FAR, _FAR_AMONG_ZEROS, _VERY_FAR = 1, 3, 10, 30
# Among fewer distinct values, such as doses of 1, 2 and 100, any gap is ordinary.
_MANY = 10


def find_codes(values: Array) -> list[tuple[int, float]]:
    """Return each code for "missing" that ends the range of a row of `values`, with that row."""
    found = []
    for ends in (np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)):
        repeats = np.count_nonzero(values == ends[:, None], axis=1) > 1
        suspects = np.flatnonzero(repeats & (np.abs(ends) >= 9))
        found += [(int(j), float(ends[j])) for j in suspects if _is_code(ends[j], values[j])]
    return found


def _is_code(end: float, values: Array) -> bool:
    values = values[(values != end) & ~np.isnan(values)]
    # One code must not hide another, as 98 would hide 99.
    rest = np.array([value for value in np.unique(values).tolist() if value not in _NINES])
    if len(rest) < 2:
        return len(rest) == 1 and end in _NINES and end <= -99 and rest[0] >= 0
    gap, spread = max(rest[0] - end, end - rest[-1]), rest[-1] - rest[0]
    if gap < abs(end) / 2:
        return False
    many, mostly_zero = len(rest) >= _MANY, 2 * np.count_nonzero(values) < len(values)
    is_low = end <= -99 and (many or end % 100 == 0)
    if end < 0 <= rest[0] and (is_low or end in _NINES):
        # Where nothing else is negative, -200 stands out even below a range of thousands.
        return bool(gap > _FAR * np.median(np.diff(rest)))
    if end in _NINES:
        ranges = _NEAR if end <= -99 else _FAR_AMONG_ZEROS if mostly_zero else _FAR
        return bool(gap > ranges * spread)
    if mostly_zero:
        return False
    return bool(gap > _FAR * spread if is_low else many and gap > _VERY_FAR * spread)


def find_total(numbers: Array, others: list[Column]) -> int | None:
    """Return the position of a row of totals, known by its label or by the sums of `numbers`."""
    rows = len(numbers[0])
    for column in others:
        for row in [0, *range(max(rows - 8, 0), rows)]:
            if _SUMMARY.fullmatch(label := str(column.cells[row])):
                cells = column.cells.to_pylist()
                # Away from the end, it must also stand among labels and not among levels.
                if cells.count(label) == 1 and (row == rows - 1 or 2 * len(set(cells)) > rows):
                    return row
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.sum(numbers[:, :-1], axis=1, where=~np.isnan(numbers[:, :-1]))
        adds_up = np.isclose(numbers[:, -1], sums, rtol=1e-9, atol=0).all()
    # In a few rows, or in columns that are mostly zero, sums agree by chance.
    if adds_up and np.sum((np.count_nonzero(numbers, axis=1) >= 5) & (numbers[:, -1] != 0)) >= 2:
        return rows - 1
    return None
