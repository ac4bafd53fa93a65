"""What a single cell can be: a number, a number in disguise, or a missing value."""

import re

_DIGITS = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_GROUPED = r"\d{1,3}(?:,\d\d)*(?:[.,'’_\s]\d{3})+(?:[.,]\d*)?"
_AMOUNT = rf"(?:{_GROUPED}|{_DIGITS}(?:[ed][-+−]?\d+)?)"
_PREFIX = r"(?:[^\w#]{1,4}|[a-z]{1,2}\$ ?|(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|kr|rs\.?)\s?-?)"
_UNIT = r"[^\d\s.,][^\d\s]{0,11}\d?"

NUMBER = re.compile(rf"[-+−]?(?:{_DIGITS}(?:e[-+−]?\d+)?|inf|infinity|∞)", re.IGNORECASE)
"""A plain number, with a decimal point or a decimal comma."""

QUANTITY = re.compile(
    rf"{_PREFIX}?{_AMOUNT}(?!(?:st|nd|rd|th)\b|[-/:_]\w)(?:{_UNIT}|(?:\s{_UNIT}){{1,3}})?"
    rf"|[a-z]+\s-?(?:{_GROUPED}|\d+[.,]\d+)",
    re.IGNORECASE,
)
"""A number with something added: 12 kg, $1,200, 5%, (3.5), pH 7.1. Not 2nd, 18-24 or a date."""

MISSING_TEXT = frozenset(
    {"", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", r"\n"}
)
"""Marks of a missing value in any column, in lower case."""

MISSING_NUMBER = MISSING_TEXT | {"-nan", "none", "missing", ".", "..", "-", "--", "–", "—"}
"""The same among numbers. In a column of text, "none" and "-" are ordinary levels."""


def is_word(cell: str) -> bool:
    """Whether a cell is neither a plain number nor a missing one."""
    return not NUMBER.fullmatch(cell) and cell.lower() not in MISSING_NUMBER


def to_float(cell: str) -> float:
    """The value of a cell that matches `NUMBER`, correctly rounded."""
    return float(cell.replace(",", ".").replace("−", "-").replace("∞", "inf"))
