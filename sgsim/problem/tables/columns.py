"""What a column holds: numbers, categories, or nothing that can be a feature."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import attrs
import numpy as np
from numpy.typing import NDArray

from .cells import MISSING_NUMBER, MISSING_TEXT, NUMBER, QUANTITY, to_float
from .names import spelling
from .wording import quote

MAX_LEVELS = 100

_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


@attrs.frozen(eq=False)
class Column:
    """One value for each row, NaN where it is missing. With `levels`, the values index them."""

    name: str
    values: NDArray[np.float64]
    levels: list[str] | None = None


@attrs.frozen
class Unusable:
    """A column that is no feature. The reason follows "because"."""

    reason: str


class ColumnReader:
    """Reads the columns of one table, which share its lines and its decimal mark."""

    def __init__(self, columns: Sequence[Sequence[str]], lines: Sequence[int]) -> None:
        self._columns = columns
        self._lines = lines

    def read(self, position: int, name: str) -> Column | Unusable:
        """Read a column, or raise a ValueError that names its first faulty cell."""
        cells = self._columns[position]
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            pass
        else:
            # float() also takes 2024_01, which is no number.
            if np.isfinite(values).all() and "_" not in "".join(cells):
                self._check_marks(name, cells)
                return Column(name, values)
        counts = Counter(cell for cell in cells if cell.lower() not in MISSING_NUMBER)
        if not counts:
            return Unusable("it has no values")
        words = [cell for cell in counts if not NUMBER.fullmatch(cell)]
        if not words:
            return self._numbers(name, cells)
        text = self._text(name, cells)
        numeric = [cell for cell in counts if NUMBER.fullmatch(cell) or QUANTITY.fullmatch(cell)]
        # A few numbers may turn up among labels, but none among categories.
        if (
            2 * len(numeric) >= len(counts)
            or 2 * sum(counts[cell] for cell in numeric) > counts.total()
            or (isinstance(text, Column) and len(words) < len(counts))
        ):
            self._refuse_word(name, cells, words[0])
        return text

    def _numbers(self, name: str, cells: Sequence[str]) -> Column:
        self._check_marks(name, cells)
        values = np.array(
            [math.nan if cell.lower() in MISSING_NUMBER else to_float(cell) for cell in cells]
        )
        if (infinite := np.isinf(values)).any():
            problem = "is not finite. Correct it, or write NA to leave the row out"
            self._refuse(name, cells, cells[infinite.argmax()], problem)
        return Column(name, values)

    @staticmethod
    def _text(name: str, cells: Sequence[str]) -> Column | Unusable:
        present = [cell for cell in cells if cell.lower() not in MISSING_TEXT]
        levels = sorted(set(present))
        if 2 * len(set(map(spelling, levels))) > len(present):
            return Unusable("its text mostly differs from row to row, as labels do")
        if len(levels) > MAX_LEVELS:
            return Unusable(f"its text has {len(levels):,} levels, and the limit is {MAX_LEVELS}")
        if len(levels) == 1:
            return Unusable(f"its only text is {quote(levels[0])}")
        codes = {level: float(code) for code, level in enumerate(levels)}
        return Column(name, np.array([codes.get(cell, math.nan) for cell in cells]), levels)

    def _check_marks(self, name: str, cells: Sequence[str]) -> None:
        """Refuse a point or comma that may separate thousands, as in 1,234."""
        if not self._has_commas:
            return
        marked = {
            mark: [cell for cell in cells if mark in cell and NUMBER.fullmatch(cell)]
            for mark in ".,"
        }
        if all(marked.values()):
            rarer, usual = sorted([marked[","], marked["."]], key=len)
            problem = (
                f"is in a column that also has {quote(usual[0])}. Use one decimal mark and no "
                "thousands separators"
            )
            self._refuse(name, cells, rarer[0], problem)
        for mark, found in marked.items():
            if found and mark != self._decimal_mark and all(map(_THOUSANDS.fullmatch, found)):
                problem = (
                    "could have a decimal mark or a thousands separator. Save the table with "
                    "decimal points and no thousands separators"
                )
                self._refuse(name, cells, found[0], problem)

    @cached_property
    def _has_commas(self) -> bool:
        return any("," in "".join(cells) for cells in self._columns)

    @cached_property
    def _decimal_mark(self) -> str:
        """A comma if some number proves it and none proves a point, otherwise a point."""
        for mark in ".,":
            for cells in self._columns:
                if any(
                    mark in cell and NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell)
                    for cell in cells
                ):
                    return mark
        return "."

    def _refuse_word(self, name: str, cells: Sequence[str], word: str) -> NoReturn:
        if QUANTITY.fullmatch(word):
            fix = (
                "Remove words, units, brackets, thousands separators and signs such as % or $; "
                "or if these are categories, start them with a letter"
            )
        else:
            fix = "Correct it, write NA if it is missing"
        self._refuse(name, cells, word, f"is not a plain number. {fix}, or drop the column")

    def _refuse(self, name: str, cells: Sequence[str], cell: str, problem: str) -> NoReturn:
        line = self._lines[cells.index(cell)]
        raise ValueError(f"line {line}, column {quote(name)}: {quote(cell)} {problem}.")
