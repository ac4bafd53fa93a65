"""What a column holds: numbers or levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgsim.checks import Array

from .frame import Column, Frame
from .numbers import (
    BOOLEAN,
    MISSING_NUMBER,
    MISSING_TEXT,
    SAMPLE,
    decimal_mark,
    evidence,
    parse,
    whole,
)
from .wording import count, fold, listing, quote

NO_LEVEL = "(missing)"
# Words can be levels beside this many distinct numbers, if they fill this share of the cells.
_FEW_NUMBERS, _LEAST_WORDS = 12, 0.05
_OPEN_END = re.compile(r"\d+ ?(\+|(or )?more)")  # a last level, however rare
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


class Variable(NamedTuple):
    """A column in use: its unit or its levels, and the user's marks of a missing value."""

    name: str
    unit: str = ""
    levels: tuple[str, ...] = ()
    marks: frozenset[str] = frozenset()

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def notes(self) -> Iterator[str]:
        """Say what became of the column, unless it held plain numbers."""
        if self.levels:
            size = count(len(self.levels), "column")
            yield f"One-hot encoded {quote(self.name)} as {size}: {listing(self.levels)}."
        elif self.unit:
            ways = {BOOLEAN: "1 for true and 0 for false", "%": "fractions, so that 5% is 0.05"}
            yield f"Read {quote(self.name)} as {ways.get(self.unit, f'numbers in {self.unit}')}."

    def doubts(self) -> Iterator[str]:
        """Name levels that may be one. They are not merged: genotypes AA and Aa are two."""
        spellings: dict[str, str] = {}
        for level in self.levels:
            if (other := spellings.setdefault(fold(level).rstrip("."), level)) != level:
                yield (
                    f"{quote(other)} and {quote(level)} count as different levels of "
                    f"{quote(self.name)}; spell them alike if they are the same."
                )


class Cells(NamedTuple):
    """A float for each row: a number, NaN if it is missing, or the index of a level."""

    variable: Variable
    values: Array


class Reader:
    """Reads the columns of one frame, which share a decimal mark."""

    def __init__(self, frame: Frame, proven: frozenset[str] = frozenset()) -> None:
        self.frame = frame
        rows = max(3, SAMPLE // max(len(frame.columns), 1))
        texts = [c.cells[:rows] for c in frame.columns if not isinstance(c.cells, np.ndarray)]
        sample = {cell.strip() for cells in texts for cell in cells.to_pylist() if cell}
        self.proven = proven | evidence(sample)

    def levels(self, column: Column, marks: frozenset[str]) -> Cells:
        """Read a column as levels. Missing cells have the last of them."""
        texts, codes = _distinct(column.cells)
        names = [whole(unicodedata.normalize("NFC", text)) for text in texts]
        names = [name.title() if name.lower() in ("true", "false") else name for name in names]
        gaps = MISSING_TEXT | marks
        names = [NO_LEVEL if name.lower() in gaps else name.replace("\n", " ") for name in names]
        levels = sorted(set(names), key=lambda name: (name == NO_LEVEL, name))
        positions = {level: float(position) for position, level in enumerate(levels)}
        values = np.array([positions[name] for name in names])[codes]
        return Cells(Variable(column.name, "", tuple(levels), marks), values)

    def numbers(self, column: Column, marks: frozenset[str], *, must: bool = False) -> Cells | None:
        """Read a column as numbers. Unless it `must` hold them, return None if it holds text."""
        if (values := self._plain(column.cells)) is not None:
            variable = Variable(column.name, "", (), marks)
        elif cells := self._dressed(column, marks, must):
            variable, values = cells
        else:
            return None
        for mark in marks:
            if code := parse(mark):
                values = np.where(values == next(iter(code.values.values())), np.nan, values)
        if np.count_nonzero(infinite := np.isinf(values)):
            if "inf" not in marks:
                raise self._fault(column, int(infinite.argmax()), "is not finite")
            values = np.where(infinite, np.nan, values)
        return Cells(variable, values)

    def _plain(self, cells: Any) -> Array | None:
        """Let Arrow convert a column of plain numbers whose decimal mark is beyond doubt."""
        if isinstance(cells, np.ndarray):
            return cells
        if self.frame.separator == ";" or "," in self.proven:
            marks = evidence(cells[:20].drop_null().to_pylist())
            doubt = r"^\s*\d{3}\s*$" if self.proven == {"."} else r"\."  # see decimal_mark
            if (marks or self.proven) & {".", ","} == {","}:
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
            elif marks != {"."} and pc.any(pc.match_substring_regex(cells, doubt)).as_py():
                return None
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64()))
        with suppress(pa.ArrowInvalid):
            cells = pc.utf8_trim_whitespace(cells)
            gaps = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_NUMBER))
            return np.asarray(pc.if_else(gaps, None, cells).cast(pa.float64()))
        return None

    def _dressed(self, column: Column, marks: frozenset[str], must: bool) -> Cells | None:
        """Read each distinct cell, with its unit, brackets and separators."""
        texts, codes = _distinct(column.cells)
        counts, gaps = np.bincount(codes).tolist(), MISSING_NUMBER | marks
        present = [k for k, text in enumerate(texts) if text.lower() not in gaps]
        numbers = {k: number for k in present if (number := parse(texts[k]))}
        votes: Counter[tuple[str, str]] = Counter()
        for k, number in numbers.items():
            for mark in number.values:
                votes[number.unit, mark] += counts[k]
        unit, mark = max(votes, key=votes.__getitem__, default=("", "."))
        fitting = {k for k, n in numbers.items() if n.unit == unit and mark in n.values}
        if odd := [k for k in present if k not in fitting]:
            total = sum(counts[k] for k in present)
            words = sum(counts[k] for k in odd if k not in numbers or numbers[k].unit != unit)
            mostly = 2 * len(numbers) > len(present) or 2 * sum(counts[k] for k in numbers) > total
            # 2, 3, 4, 5more are levels, and so are 1Fam and 2fmCon however rare the second is.
            few = len(numbers) <= _FEW_NUMBERS and 2 * len(present) <= total
            is_open_end = all(_OPEN_END.fullmatch(texts[k]) for k in odd)
            least = 2 if is_open_end else max(2, _LEAST_WORDS * total)
            has_error = any(_SHEET_ERROR.fullmatch(texts[k]) for k in odd)
            are_levels = few and not has_error and (unit[:1].isalpha() or words >= least)
            are_labels = unit and len({n.unit for n in numbers.values()}) > 3  # 2002 Feb, 12 Elm St
            if not must and (are_levels or are_labels or not mostly):
                return None
            like = f" like {quote(texts[min(fitting)])}" if fitting else ""
            raise self._fault(column, int(np.argmax(codes == odd[0])), f"is not a number{like}")
        doubtful = [k for k, number in numbers.items() if len(set(number.values.values())) > 1]
        if doubtful and votes[unit, "."] == votes[unit, ","]:
            mark = decimal_mark([texts[k] for k in present], self.proven, self.frame.separator)
            if not mark:
                problem = (
                    "is ambiguous: it could have a decimal mark or a thousands separator. Save the "
                    "table with commas between fields, decimal points and no thousands separators"
                )
                raise self._fault(column, int(np.argmax(codes == doubtful[0])), problem)
        values = np.full(len(texts), np.nan)
        values[present] = [numbers[k].values[mark] for k in present]
        return Cells(Variable(column.name, unit, (), marks), values[codes])

    def _fault(self, column: Column, row: int, problem: str) -> ValueError:
        place = f"{self.frame.row} {self.frame.labels[row]}, column {quote(column.name)}"
        return ValueError(f"{place}: {quote(str(column.cells[row]))} {problem}.")


def _distinct(cells: Any) -> tuple[list[str], Any]:
    """Return the distinct cells as text, in order of appearance, and each row's index to them."""
    cells = pa.array(cells) if isinstance(cells, np.ndarray) else cells
    unique = cells.unique()
    texts = ["" if cell is None else str(cell).strip() for cell in unique.to_pylist()]
    return texts, np.asarray(pc.index_in(cells, unique))
