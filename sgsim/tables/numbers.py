"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Marks of a missing value, in lower case. In a column of text, "none" and "-" are ordinary levels.
MISSING_TEXT = {"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", r"\n"}
MISSING_NUMBER = MISSING_TEXT | {"-nan", "none", "missing", ".", "..", "-", "--", "–", "—"}

BOOLEAN = "true/false"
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
_ACCOUNTING_ZERO = re.compile(r"[$€£]\s*-|-\s*[$€£]")
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}((,\d\d)*,\d{3}|([,'’\s]\d{3})+))(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d*)?"),
}


class Number(NamedTuple):
    """A cell's unit, and its value under each decimal mark that it could be written with."""

    unit: str
    values: dict[str, float]


def parse(cell: str) -> Number | None:
    """Read 1.5, 1,5, -1,888.598, (1.5), $155,123, 5%, 12 kg or True. Return None for a word."""
    if cell.lower() in ("true", "false"):
        return Number(BOOLEAN, dict.fromkeys(_DIGITS, float(cell.lower() == "true")))
    if _ACCOUNTING_ZERO.fullmatch(cell):
        cell = " ".join(cell.replace("-", "0").split())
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


def evidence(cells: Iterable[str]) -> frozenset[str]:
    """Return what these cells prove: the decimal marks in use, and "1.000,0" if points group."""
    found = set()
    for cell in cells:
        if (number := parse(cell)) and len(number.values) == 1:
            found |= {*number.values, *(["1.000,0"] if re.search(r"\d\.\d{3}[.,]", cell) else [])}
    return frozenset(found)


def decimal_mark(cells: list[str], proven: frozenset[str], separator: str) -> str:
    """Return the mark of a column like 1.200, 950 or 1,200, 950, or "" if it is ambiguous."""
    says_comma = "," in proven and "." not in proven
    if any("," in cell for cell in cells):
        is_money = any("$" in cell or "£" in cell for cell in cells)  # as English writes it
        if says_comma:
            return "" if is_money else ","
        return "." if "," not in proven and ("." in proven or separator == "," or is_money) else ""
    if says_comma:
        return "," if "1.000,0" in proven else ""
    # Semicolons come from countries where 1.200 is a little more than 950.
    beside_hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
    return "." if separator != ";" or (proven == {"."} and not beside_hundreds) else ""


def whole(text: str) -> str:
    """Return 3.0 as 3, so that a level or a code is the same in a column of floats."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)
