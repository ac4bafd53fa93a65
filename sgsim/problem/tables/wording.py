"""Pieces of messages, short however large the table is."""

from collections.abc import Sequence


def quote(text: str) -> str:
    """Text in quotes, cut to fit on a line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Sequence[str], limit: int = 10) -> str:
    """Items joined by commas. A list over the limit keeps its start and its last item."""
    if len(items) <= limit:
        return ", ".join(items)
    return f"{', '.join(items[:8])}, ..., {items[-1]} ({len(items):,} in all)"


def count(number: int, noun: str) -> str:
    """A number and its noun, as in "1 field" or "3 fields"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
