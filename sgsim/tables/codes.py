"""What passes for data and is not: codes for "missing", and rows of totals."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from sgsim.checks import Array

from .frame import Column

_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|median|average):?\s*", re.IGNORECASE)
# "Far" is this many times the range, or the usual spacing, of the other values.
_FAR = 3


def find_codes(values: Array) -> list[float]:
    """Return the least and the greatest value, if they repeat far outside all the others."""
    ends = {np.fmin.reduce(values), np.fmax.reduce(values)}
    ends = {end for end in ends if abs(end) >= 9 and np.count_nonzero(values == end) > 1}
    rest = np.setdiff1d(values[~np.isnan(values)], list(ends)) if ends else values[:0]
    codes = []
    for end in sorted(ends) if len(rest) > 1 else []:
        gap = np.abs(rest - end).min()
        # Among a few values, such as doses of 1, 10 and 100, a code must also look like one.
        plausible = len(rest) >= 10 or end <= -99 or re.fullmatch(r"-?9[9.]*", f"{end:g}")
        # Where nothing else is negative, -200 stands out even below a range of thousands.
        lone_negative = rest[0] >= 0 and (end <= -99 or end == -9)
        scale = np.median(np.diff(rest)) if lone_negative else np.ptp(rest)
        if plausible and gap > _FAR * scale:
            codes.append(float(end))
    return codes


def find_total(numbers: Sequence[Array], others: Iterable[Column]) -> int | None:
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
