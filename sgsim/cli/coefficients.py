"""coefficients.csv: fitted models in the table's own units. `compare` and `tune` share the file."""

import csv
from pathlib import Path

import numpy as np

from sgsim import Estimator
from sgsim.checks import Array
from sgsim.study.storage import replacing

FILE = "coefficients.csv"
#: The names of `tune`'s columns start with this.
OF_TUNE = "batch_size="
_LEADING = ("feature", "(intercept)")
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = tuple("=+-@\t\r")
# With the byte-order mark, Excel reads UTF-8 as such.
_ENCODING = "utf-8-sig"


def expected(estimator: Estimator, time: float) -> Array:
    """Return the intercept and the coefficients of a bound filter, averaged over its batches."""
    design = estimator.design
    gains = estimator.filter_table(design.eigenvalues, np.array([time]))[0]
    coef, intercept = design.original_units(design.from_basis(gains * design.least_squares))
    return np.append(intercept, coef)


def write(folder: Path, features: tuple[str, ...], columns: dict[str, Array], tuned: bool) -> None:
    """Write one command's columns, and keep the other's if they are for the same features."""
    names = [*_LEADING, *(_as_text(name) for name in features)]
    table: list[list[str | float]] = [list(names)]
    table += [[label, *values.tolist()] for label, values in columns.items()]
    old = _read(folder / FILE)
    if old and list(old[0]) == names:
        table += [list(one) for one in old[1:] if str(one[0]).startswith(OF_TUNE) != tuned]
    with (
        replacing(folder / FILE) as draft,
        open(draft, "w", encoding=_ENCODING, newline="") as file,
    ):
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(zip(*table, strict=True))


def is_ours(path: Path) -> bool:
    """Whether the file has the form that `write` gives it."""
    columns = _read(path)
    return bool(columns) and columns[0][:2] == _LEADING


def _as_text(name: str) -> str:
    return f"'{name}" if name.startswith(_FORMULA) else name


def _read(path: Path) -> list[tuple[str | float, ...]]:
    """Return the columns of a file that `write` wrote, or none."""
    try:
        with path.open(encoding=_ENCODING, newline="") as file:
            return list(zip(*csv.reader(file, quoting=csv.QUOTE_NONNUMERIC), strict=True))
    except (FileNotFoundError, ValueError, csv.Error):
        return []
