"""What a column holds: levels, or numbers as people and spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from sgsim.checks import Array
from sgsim.wording import quote

from .frame import Frame, place, tidy, whole

# Marks of a missing value, in lower case. In a column of text, "none" and "-" are ordinary levels.
MISSING_TEXT = {"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", r"\n"}
MISSING_NUMBER = MISSING_TEXT | {"-nan", "none", "missing", ".", "..", "-", "--", "–", "—"}
NO_LEVEL, BOOLEAN = "(missing)", "true/false"
# Words can be levels beside this many distinct numbers, if they fill this share of the cells.
_FEW_NUMBERS, _LEAST_WORDS = 12, 0.05
SAMPLE = 5000  # the cells that are looked at to find a header or a decimal mark
_TO_ASCII = str.maketrans("−－０１２３４５６７８９．，", "--0123456789.,")
_CELL = re.compile(
    r"""([-+(]?) ([a-z]{0,2}\$|[€£¥₹₩₽₺]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud)? \s* ([-(]?)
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
_PLAINLY = "Save the table with commas between fields, decimal points and no thousands separators"


class Number(NamedTuple):
    """A cell's unit, and its value under each decimal mark that it could be written with."""

    unit: str
    values: dict[str, float]


def parse(cell: str) -> Number | None:
    """Read 1.5, 1,5, -1,888.598, (1.5), $155,123, 5%, 12 kg or True. Return None for a word."""
    if cell.lower() in ("true", "false"):
        return Number(BOOLEAN, dict.fromkeys(_DIGITS, float(cell.lower() == "true")))
    cell = re.sub(r"^([$€£])\s*-$", r"\g<1>0", cell)  # zero, in the accounting format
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


class Reader:
    """Reads the columns of a frame. `marks` mean "missing" in one column, or under None in all."""

    def __init__(self, frame: Frame, marks: dict[str | None, set[str]]) -> None:
        rows = max(3, SAMPLE // len(frame.columns))
        texts = [column for column in frame.columns.values() if column.dtype.kind not in "iuf"]
        sample = {str(cell) for text in texts for cell in text.array[:rows]}
        self.proven = _decimal_marks(sample)
        self.points_group = any(re.search(r"\d\.\d{3}(,|\.\d{3})", cell) for cell in sample)
        self.separator, self.marks = frame.separator, marks
        self.units: dict[str, str] = {}

    def levels(self, column: Any) -> Any:
        """Read a column as a Categorical. Missing cells have the last of its levels."""
        gaps = MISSING_TEXT.union(self.marks[None], self.marks.get(column.name, ()))
        codes, cells = pd.factorize(column.astype(pd.StringDtype("pyarrow")).fillna(""))
        names = [whole(tidy(cell.strip())) for cell in cells]
        names = [NO_LEVEL if name.lower() in gaps else name for name in names]
        return pd.Categorical(names, sorted(set(names), key=lambda n: (n == NO_LEVEL, n)))[codes]

    def numbers(self, column: Any, *, must: bool = False) -> Array | None:
        """Read a column as numbers. Unless it `must` hold them, return None if it holds text."""
        marks = self.marks[None].union(self.marks.get(column.name, ()))
        if column.dtype.kind in "iuf":
            values = column.to_numpy(float, na_value=np.nan)
        elif (values := self._plain(text := column.astype(pd.StringDtype("pyarrow")))) is None:
            text = text.str.strip()
            text = text.mask(text.str.lower().isin(MISSING_NUMBER | marks))
            if (values := self._plain(text)) is None:
                values = self._dressed(text, must)
        if values is None:
            return None
        for mark in marks:
            with suppress(ValueError):
                values = np.where(values == float(mark.replace(",", ".")), np.nan, values)
        if np.isinf(values).any():
            raise _fault(column, np.isinf(values), "is not finite")
        return np.asarray(values)

    def _plain(self, text: Any) -> Array | None:
        """Let Arrow convert a column of plain numbers whose decimal mark is beyond doubt."""
        if self.separator == ";" or "," in self.proven:
            if not text.str.contains(".", regex=False).any():
                text = text.str.replace(",", ".") if self.proven == {","} else text
            elif "." not in _decimal_marks(text.array[:20]):
                return None
        with suppress(pa.ArrowInvalid):
            return np.asarray(pa.array(text).cast(pa.float64()))
        return None

    def _dressed(self, text: Any, must: bool) -> Array | None:
        """Read each distinct cell, with its unit, brackets and separators."""
        counts = Counter(text.dropna().tolist())
        numbers = {cell: number for cell in counts if (number := parse(cell))}
        unit = mode([number.unit for number in numbers.values()] or [""])
        alike = {cell: number.values for cell, number in numbers.items() if number.unit == unit}
        votes = {mark: sum(mark in values for values in alike.values()) for mark in ".,"}
        mark = "." if votes["."] >= votes[","] else ","
        if odd := [cell for cell in counts if mark not in alike.get(cell, ())]:
            if not must and _is_text(counts, numbers, unit):
                return None
            like = f" like {quote(next(iter(alike)))}" if alike else ""
            raise _fault(text, text.isin(odd), f"is not a number{like}")
        doubtful = [cell for cell, values in alike.items() if len(set(values.values())) > 1]
        if doubtful and votes["."] == votes[","] and not (mark := self._settle(doubtful[0], alike)):
            cause = "is ambiguous: it could hold a decimal mark or a thousands separator"
            raise _fault(text, text.isin(doubtful), f"{cause}. {_PLAINLY}")
        self.units[text.name] = unit
        return np.array(text.map({cell: values[mark] for cell, values in alike.items()}), float)

    def _settle(self, doubtful: str, cells: Iterable[str]) -> str:
        """Return the decimal mark of a column like 1.200, 950 or 1,200, 950, or "" if in doubt."""
        is_money = "$" in doubtful or "£" in doubtful  # as English writes it
        if "," in self.proven:
            is_settled = not is_money if "," in doubtful else self.points_group
            return "," if is_settled and "." not in self.proven else ""
        if "," in doubtful:
            return "." if self.proven or self.separator == "," or is_money else ""
        # Semicolons come from countries where 1.200 is a little more than 950.
        beside_hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
        return "." if self.separator != ";" or (self.proven and not beside_hundreds) else ""


def _decimal_marks(cells: Iterable[object]) -> frozenset[str]:
    """Return the decimal marks that these cells prove to be in use."""
    numbers = filter(None, (parse(str(cell).strip()) for cell in cells))
    return frozenset(mark for _, values in numbers if len(values) == 1 for mark in values)


def _is_text(counts: Counter[str], numbers: dict[str, Number], unit: str) -> bool:
    """Whether cells, of which some are `numbers`, are levels or labels and not faulty numbers."""
    total, in_numbers = counts.total(), sum(counts[cell] for cell in numbers)
    is_mostly_words = 2 * len(numbers) <= len(counts) and 2 * in_numbers <= total
    if is_mostly_words or (unit and len({n.unit for n in numbers.values()}) > 3):  # as 12 Elm St
        return True
    words = [cell for cell in counts if cell not in numbers or numbers[cell].unit != unit]
    has_error = any(re.fullmatch(r"#[A-Z/0]+[!?]", word) for word in words)  # such as #DIV/0!
    if has_error or len(numbers) > _FEW_NUMBERS or 2 * len(counts) > total:
        return False
    # 2, 3, 4, 5more are levels, and so are 1Fam and 2fmCon however rare the second is.
    is_open_end = all(re.fullmatch(r"\d+ ?(\+|(or )?more)", word) for word in words)
    least = 2 if is_open_end else max(2, _LEAST_WORDS * total)
    return unit[:1].isalpha() or sum(counts[word] for word in words) >= least


def _fault(column: Any, is_faulty: Any, problem: str) -> ValueError:
    row = int(np.argmax(is_faulty))
    cell = quote(str(column.iloc[row]))
    return ValueError(f"{place(column, row)}, column {quote(column.name)}: {cell} {problem}.")
