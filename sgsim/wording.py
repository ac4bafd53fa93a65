"""Quoting, listing and counting things in messages."""

from collections.abc import Sequence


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
