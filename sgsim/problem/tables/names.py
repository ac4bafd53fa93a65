"""Column names: making them distinct, and finding the one a user means."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from .wording import listing, quote


def fold(name: str) -> str:
    """A name without the differences of letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spelling(level: str) -> str:
    """What is left of a category's level without the usual slips of typing."""
    return fold(level).rstrip(".")


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with each repeated one numbered: "x (1)", "x (2)"."""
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


class Names:
    """A table's distinct column names, looked up by name or by position."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._folded.setdefault(fold(name), []).append(position)

    def position(self, key: str | int, argument: str) -> int:
        """The position of the column `key`. `argument` says in messages where it was given."""
        if isinstance(key, bool) or not (isinstance(key, str) or hasattr(key, "__index__")):
            raise ValueError(f"{argument} must be a column's name or position, not {key!r}.")
        if isinstance(key, str):
            matches = self._folded.get(fold(key), [])
            matches = [j for j in matches if self._names[j] == key.strip()] or matches
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise ValueError(
                    f"{argument} {key!r} could be any of "
                    f"{listing([quote(self._names[j]) for j in matches])}. Give the exact name."
                )
            if not re.fullmatch(r"[-+]?\d+", key.strip()):
                raise ValueError(f"{argument} {key!r} is not a column. {self._advice(key)}")
        width = len(self._names)
        if not -width <= int(key) < width:
            raise ValueError(
                f"{argument} {key!r} is not a column: positions run from 0 to {width - 1}. "
                f"{self._advice('')}"
            )
        return int(key) % width

    def _advice(self, key: str) -> str:
        valid = f"The columns are {listing([quote(name) for name in self._names], limit=50)}."
        if nearest := difflib.get_close_matches(fold(key), self._folded, n=1, cutoff=0.4):
            return f"Did you mean {quote(self._names[self._folded[nearest[0]][0]])}? {valid}"
        return valid
