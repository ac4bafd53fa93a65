"""What a column holds: numbers, levels, or nothing that can be a feature."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgsim.checks import Array
from sgsim.text import quote

from .frame import Column, Frame

# Marks of a missing value, in lower case. In a column of text, "none" and "-" are ordinary levels.
MISSING_TEXT = {"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", r"\n"}
MISSING_NUMBER = MISSING_TEXT | {"-nan", "none", "missing", ".", "..", "-", "--", "–", "—"}

NO_LEVEL = "(missing)"
BOOLEAN = "true/false"
SAMPLE = 5000  # the cells that are looked at to find a header or a decimal mark
_TO_ASCII = str.maketrans("−－０１２３４５６７８９．，", "--0123456789.,")
_CELL = re.compile(
    r"""([-+(]?) ([a-z]{0,2}\$|[€£¥₹₩₽₺]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud)? \s? ([-(]?)
    ([.,]?\d (?:[\d.,'’\s]*[\d.])?) (?:e([-+]?\d+))? (\)?)
    # A unit, as in 12 kg, 5% or 3 m2. It does not make a number of 2nd, 18-24, 3+ or 1. Male.
    (?:(?<!\.) \s? (?!(?:st|nd|rd|th)$) ((?:[^\W\d_]|[%°℃$€£¥₹₩₽₺㎡]) \D{0,15}? [23]?))??
    ([-)]?)""",
    re.IGNORECASE | re.VERBOSE,
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}((,\d\d)*,\d{3}|([,'’\s]\d{3})+))(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d*)?"),
}
# Words can be levels beside this many distinct numbers, if they fill this share of the cells.
_FEW_NUMBERS, _LEAST_WORDS = 12, 0.05


class Number(NamedTuple):
    """A cell's unit, and its value under each decimal mark that it could be written with."""

    unit: str
    values: dict[str, float]


def parse(cell: str) -> Number | None:
    """Read 1.5, 1,5, -1,888.598, (1.5), $155,123, 5%, 12 kg or True. Return None for a word."""
    if cell.lower() in ("true", "false"):
        return Number(BOOLEAN, dict.fromkeys(_DIGITS, float(cell.lower() == "true")))
    if not (match := _CELL.fullmatch(cell.translate(_TO_ASCII))):
        return None
    first, currency, second, digits, exponent, third, unit, fourth = match.groups("")
    sign = {"": "", "+": "", "-": "-", "()": "-"}.get(first + second + third + fourth)
    # Shifting the exponent keeps percentages correctly rounded.
    power = int(exponent or 0) - (2 if unit == "%" else 0)
    values = {}
    for mark, pattern in _DIGITS.items():
        if sign is not None and pattern.fullmatch(digits):
            plain = re.sub(rf"[^\d{mark}]", "", digits).replace(mark, ".")
            values[mark] = float(f"{sign}{plain}e{power}")
    return Number(currency + unit, values) if values else None


def _evidence(cells: Iterable[str]) -> frozenset[str]:
    """Return what these cells prove: the decimal marks in use, and "1.000,0" if points group."""
    found = set()
    for cell in cells:
        if (number := parse(cell)) and len(number.values) == 1:
            found |= {*number.values, *(["1.000,0"] if re.search(r"\d\.\d{3}[.,]", cell) else [])}
    return frozenset(found)


def _decimal_mark(cells: list[str], proven: frozenset[str], separator: str) -> str:
    """Return the mark of a column like 1.200, 950 or 1,200, 950, or "" if it is ambiguous."""
    has_commas = any("," in cell for cell in cells)
    if "," in proven and "." not in proven:
        return "," if has_commas or "1.000,0" in proven else ""
    if has_commas:
        is_english = "." in proven or separator == "," or cells[0].startswith(("$", "£"))
        return "." if is_english and "," not in proven else ""
    # Semicolons come from countries where 1.200 is a little more than 950.
    beside_hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
    return "." if separator != ";" or (proven == {"."} and not beside_hundreds) else ""


class Cells(NamedTuple):
    """A float for each row, NaN where it is missing. With `levels`, the floats index them."""

    values: Array
    unit: str = ""
    levels: tuple[str, ...] = ()
    marks: frozenset[str] = frozenset()


class Reader:
    """Reads the columns of one frame, which share a decimal mark."""

    def __init__(self, frame: Frame, proven: frozenset[str] = frozenset()) -> None:
        self.frame = frame
        rows = max(3, SAMPLE // max(len(frame.columns), 1))
        texts = [column.cells[:rows] for column in frame.columns if column.cells.type == "string"]
        sample = {cell.strip() for cells in texts for cell in cells.to_pylist() if cell}
        self.proven = proven | _evidence(sample)

    def levels(self, column: Column, marks: frozenset[str]) -> Cells:
        """Read a column as levels. Missing cells have the last of them."""
        texts, codes = _distinct(column.cells)
        names = [re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", t)) for t in texts]
        names = [name.title() if name.lower() in ("true", "false") else name for name in names]
        gaps = MISSING_TEXT | marks
        names = [NO_LEVEL if name.lower() in gaps else name.replace("\n", " ") for name in names]
        levels = sorted(set(names), key=lambda name: (name == NO_LEVEL, name))
        positions = {level: float(position) for position, level in enumerate(levels)}
        return Cells(np.array([positions[name] for name in names])[codes], "", tuple(levels), marks)

    def numbers(self, column: Column, marks: frozenset[str], *, must: bool = False) -> Cells | None:
        """Read a column as numbers. Unless it `must` hold them, return None if it holds text."""
        if not (cells := self._plain(column.cells) or self._dressed(column, marks, must)):
            return None
        codes = [next(iter(code.values.values())) for mark in marks if (code := parse(mark))]
        values = np.where(np.isin(cells.values, codes), np.nan, cells.values)
        if (infinite := np.isinf(values)).any() and "inf" not in marks:
            raise self._fault(column, int(infinite.argmax()), "is not finite")
        return Cells(np.where(infinite, np.nan, values), cells.unit, (), marks)

    def _plain(self, cells: Any) -> Cells | None:
        """Let Arrow convert a column of plain numbers whose decimal mark is beyond doubt."""
        if cells.type == "string" and (self.frame.separator == ";" or "," in self.proven):
            marks = _evidence(cells[:20].drop_null().to_pylist())
            doubt = r"^\s*\d{3}\s*$" if self.proven == {"."} else r"\."  # see _decimal_mark
            if (marks or self.proven) & {".", ","} == {","}:
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
            elif marks != {"."} and pc.any(pc.match_substring_regex(cells, doubt)).as_py():
                return None
        with suppress(pa.ArrowInvalid):
            return Cells(np.asarray(cells.cast(pa.float64())))
        with suppress(pa.ArrowInvalid):
            cells = pc.utf8_trim_whitespace(cells)
            gaps = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_NUMBER))
            return Cells(np.asarray(pc.if_else(gaps, None, cells).cast(pa.float64())))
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
            are_levels = few and (unit[:1].isalpha() or words >= max(2, _LEAST_WORDS * total))
            are_labels = unit and len({n.unit for n in numbers.values()}) > 3  # 2002 Feb, 12 Elm St
            if not must and (are_levels or are_labels or not mostly):
                return None
            like = f" like {quote(texts[min(fitting)])}" if fitting else ""
            raise self._fault(column, int(np.argmax(codes == odd[0])), f"is not a number{like}")
        doubtful = [k for k, number in numbers.items() if len(set(number.values.values())) > 1]
        if doubtful and votes[unit, "."] == votes[unit, ","]:
            mark = _decimal_mark([texts[k] for k in present], self.proven, self.frame.separator)
            if not mark:
                problem = (
                    "is ambiguous: it could have a decimal mark or a thousands separator. Save the "
                    "table with commas between fields, decimal points and no thousands separators"
                )
                raise self._fault(column, int(np.argmax(codes == doubtful[0])), problem)
        values = np.full(len(texts), np.nan)
        values[present] = [numbers[k].values[mark] for k in present]
        return Cells(values[codes], unit)

    def _fault(self, column: Column, row: int, problem: str) -> ValueError:
        place = f"{self.frame.row} {self.frame.labels[row]}, column {quote(column.name)}"
        return ValueError(f"{place}: {quote(str(column.cells[row]))} {problem}.")


def _distinct(cells: Any) -> tuple[list[str], Any]:
    """Return the distinct cells as text, in order of appearance, and each row's index to them."""
    unique = cells.unique()
    texts = ["" if cell is None else str(cell).strip() for cell in unique.to_pylist()]
    return texts, np.asarray(pc.index_in(cells, unique))
