"""Comparing the names in a table, and quoting them in messages."""

import unicodedata
from collections import Counter
from collections.abc import Sequence


def fold(name: str) -> str:
    """Return a name without the differences of letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with each repeated one numbered: "x (1)", "x (2)"."""
    totals = Counter(names)
    last: Counter[str] = Counter()
    result = []
    for name in names:
        candidate = name
        while totals[name] > 1 and candidate in totals:
            last[name] += 1
            candidate = f"{name} ({last[name]})"
        result.append(candidate)
    return result


def quote(text: str) -> str:
    """Return text in quotes, cut to fit on a line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Sequence[str], limit: int = 10, *, quoted: bool = True) -> str:
    """Join items by commas. A list over the limit keeps its start and its last item."""
    shown = [quote(item) if quoted else item for item in items]
    if len(shown) <= limit:
        return ", ".join(shown)
    return f"{', '.join(shown[:8])}, ..., {shown[-1]} ({len(shown):,} in all)"


def count(number: int, noun: str) -> str:
    """Return a number and its noun, as in "1 field" or "3 fields"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
