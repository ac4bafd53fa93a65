"""From a frame to features and a response: which columns and rows are kept, and why."""

import math
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sgsim.checks import MOST_EXPANDED, Array, LimitError
from sgsim.wording import count, listing, quote

from .cells import BOOLEAN, NO_LEVEL, Reader
from .frame import Frame, distinct, find, fold, place, whole

Variables = dict[str, Any]  # by name, an array of numbers or a pandas.Categorical of levels
MOST_LEVELS = 100
_DATE = re.compile(
    r"""( \d{4}([-/.])\d\d?\2\d\d? | \d\d?([-/.])\d\d?\3\d{2,4}  # 2004-03-10, 10/03/04, 18.00.00
    | \d\d?[- ][a-z]{3,9}[- ]\d{2,4} | [a-z]{3,9}[ ]\d\d?,[ ]\d{4}  # 10 Mar 04, March 10, 2004
    ) ([ t]\d\d?:.*)?
    | (-?\d+[ ]days?,?[ ]\+?)? \d\d?:\d\d:\d\d[.\d]*  # 18:00:00, 2 days 01:30:00""",
    re.IGNORECASE | re.VERBOSE,
)
_READ_AS = {BOOLEAN: "1 for true and 0 for false", "%": "fractions, so that 5% is 0.05"}
_REMEDY = (
    "Correct or drop {}. If a cell means 'missing', pass it in missing= (--missing). If a column "
    "holds levels, name it in categorical= (--categorical)."
)
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|median|average):?\s*", re.IGNORECASE)
_ENDINGS = ("", "7", "8", ".9", ".99", ".25")
_NINES = [float("9" * digits + ending) for digits in range(1, 11) for ending in _ENDINGS]
# How many ranges of the other values a code lies beyond them. A cap on a long tail can be two or
# three away, and further if few values are not zero. Hardly any real column has a floor of -999.
_NEAR, _FAR, _FAR_AMONG_ZEROS, _VERY_FAR = 1, 3, 10, 30
# Among fewer distinct values, such as doses of 1, 2 and 100, any gap is ordinary.
_MANY = 10


class Table(NamedTuple):
    """The complete rows in their own units, how they were read, and what to tell the user."""

    variables: Variables  # the target comes first
    reader: Reader
    notes: list[str]
    warnings: list[str]


def read_table(frame: Frame, target: Any, drop: Any, categorical: Any, missing: Any) -> Table:
    """Read a frame. The last three arguments are those of `Design.from_csv`."""
    dropped = {find(frame.columns, key, "drop") for key in _list(drop)}
    forced = {find(frame.columns, key, "categorical") for key in _list(categorical)}
    if target.name in dropped | forced:
        raise ValueError(f"{quote(target.name)} is the target. Take it out of drop or categorical.")
    columns = {target.name: target} | frame.columns
    reader, faults, notes = Reader(frame, _marks(missing, list(columns))), {}, list(frame.notes)
    kept: Variables = {}
    left_out: dict[str, list[str]] = {}
    for name, column in columns.items():
        try:
            if name in dropped:
                result: Any = "it is in drop"
            elif name in forced:
                result = reader.levels(column)
            elif name == target.name:
                result = reader.numbers(column)
            elif name in frame.indexes:
                result = "it is an unnamed index"
            else:
                result = _read_feature(column, reader)
        except ValueError as error:
            faults[name] = str(error)
            continue
        if result is None:
            raise ValueError(f"{quote(name)} cannot be the target, because it holds no numbers.")
        if isinstance(result, str):
            left_out.setdefault(result, []).append(name)
        else:
            kept[name] = result
    numbers = {name: values for name, values in kept.items() if isinstance(values, np.ndarray)}
    codes = _code_faults({name: x for name, x in numbers.items() if name not in reader.marks})
    if faults or codes:
        remedy = [_REMEDY.format(listing(list(faults), limit=50))] if faults else []
        raise ValueError("\n".join(list(faults.values())[:10] + remedy + codes[:10]))
    for reason, names in left_out.items():
        notes.append(f"Left out {listing(names)},{' each' if names[1:] else ''} because {reason}.")
    if len(kept) == 1:
        raise ValueError(" ".join(["no feature is left beside the target.", *notes]))
    _refuse_totals(columns, numbers)
    kept, warnings = complete_rows(kept)
    for name, values in kept.items():
        if isinstance(values, pd.Categorical):
            kept[name] = values.remove_unused_categories()  # they went with the incomplete rows
            levels = list(kept[name].categories)
            size = count(len(levels), "column")
            notes.append(f"One-hot encoded {quote(name)} as {size}: {listing(levels)}.")
            spellings = Counter(map(fold, levels))  # not merged, since genotypes AA and Aa are two
            if alike := listing([level for level in levels if spellings[fold(level)] > 1]):
                warnings.append(f"{alike} count as different levels of {quote(name)}.")
        elif unit := reader.units.get(name):
            notes.append(f"Read {quote(name)} as {_READ_AS.get(unit, f'numbers in {unit}')}.")
    return Table(kept, reader, notes, warnings)


def _list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if pd.api.types.is_list_like(value) else [value]


def _marks(missing: Any, names: list[str]) -> dict[str | None, set[str]]:
    """Return the marks of single columns, as in "age=99", by name, and the others under None."""
    if isinstance(missing, dict):
        raise ValueError("missing must be a list of numbers, or of text like 'age=99', not a dict")
    marks: dict[str | None, set[str]] = {None: set()}
    for entry in _list(missing):
        key, equals, mark = str(entry).rpartition("=")
        name = find(names, key, "in missing, the name", positions=False) if equals else None
        marks.setdefault(name, set()).add(whole(mark.strip().lower()))
    return marks


def _read_feature(column: Any, reader: Reader) -> Any:
    """Return a column's numbers or levels, or the reason to leave it out."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return "it holds dates or times"
    is_category = str(column.dtype).startswith(("category", "dictionary"))
    if not is_category and (values := reader.numbers(column)) is not None:
        gaps = np.count_nonzero(np.isnan(values))
        if not gaps or reader.units.get(column.name) != BOOLEAN:
            return "more than half of it is missing" if 2 * gaps > len(values) else values
    levels = reader.levels(column)
    words = [level for level in levels.categories if level != NO_LEVEL]
    if len(levels.categories) == 1:
        return f"its only level is {quote(levels[0])}"
    if not is_category and all(map(_DATE.fullmatch, words)):
        return "it holds dates or times"
    if not is_category and 2 * len(set(map(fold, words))) > np.sum(levels.codes < len(words)):
        return "its text mostly differs from row to row, as labels do"
    if len(words) > MOST_LEVELS:
        return f"it has over {MOST_LEVELS} levels, and is not in categorical"
    return levels


def complete_rows(variables: Variables, noun: str = "row") -> tuple[Variables, list[str]]:
    """Return the rows that have no missing number, and a warning if there are others."""
    gaps = {name: np.isnan(v) for name, v in variables.items() if isinstance(v, np.ndarray)}
    lost = np.any(list(gaps.values()), axis=0)
    if not lost.any():
        return variables, []
    totals = Counter({name: gap.sum() for name, gap in gaps.items() if gap.any()})
    where = listing([f"{quote(name)} ({n:,})" for name, n in totals.most_common()], quoted=False)
    if lost.all():
        raise ValueError(f"every {noun} has a missing value, in {where}. Drop the emptiest.")
    warning = f"Left out {lost.sum():,} of {count(len(lost), noun)} for missing values in {where}."
    return {name: values[~lost] for name, values in variables.items()}, [warning]


def features(variables: Variables) -> tuple[Array, tuple[str, ...]]:
    """Return a matrix with a column for each number and each level, and the columns' names."""
    levels = {n: v.categories for n, v in variables.items() if isinstance(v, pd.Categorical)}
    if (size := sum(len(variables[name]) * len(levels[name]) for name in levels)) > MOST_EXPANDED:
        widest = sorted(levels, key=lambda name: -len(levels[name]))
        raise LimitError(
            f"the {sum(map(len, levels.values())):,} levels of {listing(widest, limit=50)} would "
            f"make {size:.2g} numbers, past the limit of {MOST_EXPANDED:.0e} that keeps a design "
            "in memory. Drop columns or rows."
        )
    columns, names = [], []
    for name, values in variables.items():
        if name in levels:
            columns += [values.codes == k for k in range(len(levels[name]))]
            names += [f"{name}={level}" for level in levels[name]]
        else:
            columns.append(values)
            names.append(name)
    return np.array(columns, dtype=float).T, tuple(distinct(names))


def _code_faults(numbers: dict[str, Array]) -> list[str]:
    """Return a message for each code for "missing" that ends the range of some columns."""
    found: dict[str, list[str]] = {}
    for name, values in numbers.items():
        for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
            if abs(end) >= 9 and np.count_nonzero(values == end) > 1 and _is_code(end, values):
                found.setdefault(whole(str(end)), []).append(name)
    return [
        f"{code} repeats far outside the other values of {listing(names)}. If it is a code for "
        f"'missing', pass missing=[{code}] (--missing={code}). If it is a real value, say of each "
        f"column that it has no code, as in missing=['{names[0]}='] (--missing '{names[0]}=')."
        for code, names in found.items()
    ]


def _is_code(end: float, values: Array) -> bool:
    values = values[(values != end) & ~np.isnan(values)]
    rest = np.unique(values[~np.isin(np.abs(values), _NINES)])  # or else 98 would hide 99
    if len(rest) < 2:
        return len(rest) == 1 and -end in _NINES and end <= -99 and rest[0] >= 0
    gap, spread = max(rest[0] - end, end - rest[-1]), rest[-1] - rest[0]
    if gap < abs(end) / 2:
        return False
    many, mostly_zero = len(rest) >= _MANY, 2 * np.count_nonzero(values) < len(values)
    is_low = end <= -99 and (many or end % 100 == 0)
    if end < 0 <= rest[0] and (is_low or -end in _NINES):
        # Where nothing else is negative, -200 stands out even below a range of thousands.
        return bool(gap > _FAR * np.median(np.diff(rest)))
    if abs(end) in _NINES:
        ranges = _NEAR if end <= -99 else _FAR_AMONG_ZEROS if mostly_zero else _FAR
        return bool(gap > ranges * spread)
    ranges = _FAR if is_low else _VERY_FAR
    return bool((is_low or many) and not mostly_zero and gap > ranges * spread)


def _refuse_totals(columns: dict[str, Any], numbers: dict[str, Array]) -> None:
    """Refuse a row of totals, known by its label in one of the `columns` or by the sums."""
    for column in [column for name, column in columns.items() if name not in numbers]:
        ends = [0, *range(len(column))[-8:]]
        for row in [row for row in ends if _SUMMARY.fullmatch(str(column.iloc[row]))]:
            is_label = row == ends[-1] or 2 * column.nunique() > len(column)  # and not a rare level
            if is_label and np.sum(column == column.iloc[row]) == 1:
                raise ValueError(f"{place(column, row)} looks like a total or mean. Delete it.")
    adds_up = all(math.isclose(x[-1], np.nansum(x[:-1])) for x in numbers.values())
    # In a few rows, or in columns that are mostly zero, sums agree by chance.
    if adds_up and sum(np.count_nonzero(x) >= 5 and x[-1] != 0 for x in numbers.values()) >= 2:
        raise ValueError(
            f"{place(columns[next(iter(numbers))], -1)} looks like a total. Delete it."
        )
